/* The fold loops for one type T. arithmetic.c includes this once for each. */

/* Expands `CASE(id, operation)` for each fold of the type. */
#define ANY_FOLDS(CASE) \
    CASE(ADD, add) CASE(MULTIPLY, multiply) CASE(MINIMUM, minimum) CASE(MAXIMUM, maximum)
#ifdef FOLDS_FLOATS
#define FOLDS(CASE) ANY_FOLDS(CASE)
#else
#define FOLDS(CASE) \
    ANY_FOLDS(CASE) \
    CASE(BITWISE_AND, bitwise_and) CASE(BITWISE_OR, bitwise_or) CASE(BITWISE_XOR, bitwise_xor)
#endif

static void TYPED(start, T)(enum op fold, void *total)
{
    if (fold == OP_ADD) /* NumPy's sums start from +0. */
        *(T *)total = 0;
    else
        TYPED(identity, T)(fold, total);
}

SPECIALIZED T TYPED(fold_row, T)(T (*join)(T, T), T start, const T *terms, size_t count)
{
    if (count < FEWEST_FOR_STRANDS) {
        EACH(i, count)
            start = join(start, terms[i]);
        return start;
    }

    /* The odd end goes first, by a masked load. */
    T strands[STRANDS];
    const size_t whole = count - count % STRANDS;
    const int rest = (int)(count - whole);

    AS_VECTORS for (int i = 0; i < STRANDS; i++)
        strands[i] = i < rest ? terms[whole + i] : start;
    for (size_t at = 0; at < whole; at += STRANDS)
        AS_VECTORS EACH(i, STRANDS)
            strands[i] = join(strands[i], terms[at + i]);
#pragma GCC unroll 8
    for (size_t half = STRANDS / 2; half > 0; half /= 2)
        AS_VECTORS EACH(i, half)
            strands[i] = join(strands[i], strands[i + half]);
    return strands[0];
}

static void TYPED(fold_rows, T)(enum op fold, void *totals, const void *terms,
                                const struct patch *patch)
{
    const T *row = (const T *)terms + patch->first;
    T start;
    TYPED(start, T)(fold, &start);
#define CASE(id, name)                                                                       \
    case OP_##id:                                                                            \
        EACH(i, patch->rows)                                                                 \
            ((T *)totals)[i] = TYPED(fold_row, T)(TYPED(op_##name, T), start,                \
                                                  row + i * patch->pitch, patch->width);     \
        break;
    switch (fold) {
        FOLDS(CASE)
    default:
        assert(!"the operation is no fold");
    }
#undef CASE
}

/* Where there is a NaN, that is the extreme. */
static size_t TYPED(find, T)(const void *extreme, const void *terms, size_t count)
{
    const T wanted = *(const T *)extreme;
    int first = (int)count;
    for (int i = 0; i < (int)count; i++) {
        const T term = ((const T *)terms)[i];
        const int found = (term == wanted) | OP(not_equal)(term, term) ? i : (int)count;
        first = MIN(first, found);
    }
    return (size_t)first;
}

static bool TYPED(rivals, T)(enum op fold, const void *extreme, const void *best)
{
    return OP(outranks)(fold == OP_MAXIMUM, *(const T *)extreme, *(const T *)best, true);
}

#ifdef FOLDS_FLOATS
/* In Kahan's step, each term waits for four additions. Here the plain sum and the sum of its exact
 * rounding errors each wait for one, and they are joined only at the end of the block. */
static void TYPED(scan_sum, T)(T *out, T *total, T *excess, const T *terms, size_t count)
{
    T sum = *total;
    T surplus = *excess;
    EACH(i, count) {
        const T next = sum + terms[i];
        const T taken = next - sum;
        surplus += ((next - taken) - sum) + (taken - terms[i]);
        sum = next;
        out[i] = surplus == surplus ? sum - surplus : sum;
    }
    *total = out[count - 1];
    const T left = (*total - sum) + surplus;
    *excess = isfinite(left) ? left : 0;
}
#endif

static void TYPED(scan_row, T)(enum op fold, void *out, void *total, void *excess,
                               const void *terms, size_t count)
{
#ifdef FOLDS_FLOATS
    if (fold == OP_ADD) {
        TYPED(scan_sum, T)(out, total, excess, terms, count);
        return;
    }
#endif
    TYPED(scan, T)(fold, out, total, excess, terms, count);
}

static const struct fold_loops TYPED(folds, T) = {
    TYPED(start, T), TYPED(fold_rows, T), TYPED(find, T), TYPED(rivals, T), TYPED(scan_row, T),
};

#undef FOLDS
#undef T
