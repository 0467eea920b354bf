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
    AS_VECTORS
    for (int i = 0; i < STRANDS; i++)
        strands[i] = (T)(i < rest ? terms[whole + i] : start);
    for (size_t at = 0; at < whole; at += STRANDS) {
        AS_VECTORS
        EACH(i, STRANDS)
            strands[i] = join(strands[i], terms[at + i]);
    }
#pragma GCC unroll 8
    for (size_t half = STRANDS / 2; half > 0; half /= 2) {
        AS_VECTORS
        EACH(i, half)
            strands[i] = join(strands[i], strands[i + half]);
    }
    return strands[0];
}

#ifdef FOLDS_FLOATS
/* Taken as signed and as unsigned integers, the bits of floats compare in one quick step. A row's
 * minimum, its maximum and one of its NaNs are all among these three extremes of its bits. */
static T TYPED(find_extreme, T)(bool largest, const T *terms, size_t count)
{
    typedef __typeof__(_Generic((T)0, float : (int32_t)0, default : (int64_t)0)) signed_bits;
    typedef __typeof__(_Generic((T)0, float : (uint32_t)0, default : (uint64_t)0)) unsigned_bits;
    signed_bits top;
    memcpy(&top, terms, sizeof top);
    unsigned_bits least = (unsigned_bits)top;
    unsigned_bits most = least;
    EACH(i, count) {
        unsigned_bits bits;
        memcpy(&bits, &terms[i], sizeof bits);
        top = MAX(top, (signed_bits)bits);
        least = MIN(least, bits);
        most = MAX(most, bits);
    }
    T three[3];
    memcpy(three, (unsigned_bits[]){(unsigned_bits)top, least, most}, sizeof three);
    return largest ? OP(maximum)(OP(maximum)(three[0], three[1]), three[2])
                   : OP(minimum)(OP(minimum)(three[0], three[1]), three[2]);
}
#else
static void TYPED(add_widely, T)(uint64_t *totals, const void *terms, const struct lattice *lattice)
{
    EACH(row, lattice->rows) {
        const T *start = (const T *)terms + lattice->first + row * lattice->pitch;
        int32_t narrow = 0; /* It holds FOLD_MOST_WIDTH small terms. */
        uint64_t wide = 0;
        EACH(i, lattice->width) {
            if (sizeof(T) < sizeof narrow)
                narrow += (int32_t)start[i];
            else
                wide += (uint64_t)start[i];
        }
        totals[row] = wide + (uint64_t)narrow;
    }
}
#endif

static void TYPED(fold_rows, T)(enum op fold, void *totals, const void *terms,
                                const struct lattice *lattice)
{
    const T *row = (const T *)terms + lattice->first;
#ifdef FOLDS_FLOATS
    if ((fold == OP_MINIMUM || fold == OP_MAXIMUM) && lattice->width >= FEWEST_FOR_BITS) {
        EACH(i, lattice->rows)
            ((T *)totals)[i] = TYPED(find_extreme, T)(fold == OP_MAXIMUM, row + i * lattice->pitch,
                                                      lattice->width);
        return;
    }
#endif
    T start;
    TYPED(start, T)(fold, &start);
#define CASE(id, name)                                                                       \
    case OP_##id:                                                                            \
        EACH(i, lattice->rows)                                                               \
            ((T *)totals)[i] = TYPED(fold_row, T)(TYPED(op_##name, T), start,                \
                                                  row + i * lattice->pitch, lattice->width); \
        break;
    switch (fold) {
        FOLDS(CASE)
    default:
        assert(!"the operation is no fold");
    }
#undef CASE
}

/* Where there is a NaN, that is the extreme. Shared memory may no longer hold it at all. */
static size_t TYPED(find, T)(const void *extreme, const void *terms, size_t count)
{
    const T wanted = *(const T *)extreme;
    const int last = (int)count - 1;
    int first = last;
    for (int i = 0; i < (int)count; i++) {
        const T term = ((const T *)terms)[i];
        const int found = ((term == wanted) | OP(not_equal)(term, term)) ? i : last;
        first = MIN(first, found);
    }
    return (size_t)first;
}

static bool TYPED(rivals, T)(enum op fold, const void *extreme, const void *best, bool wins_ties)
{
    return OP(outranks)(fold == OP_MAXIMUM, *(const T *)extreme, *(const T *)best, wins_ties);
}

SPECIALIZED void TYPED(choose_each, T)(bool largest, T *restrict best,
                                       int64_t *restrict best_positions, const T *values,
                                       const int64_t *positions, size_t count)
{
    EACH(i, count) {
        /* Loading all first, and choosing by numbers, lets the loop vectorize. */
        const T value = values[i];
        const T other = best[i];
        const int64_t position = positions[i];
        const int64_t other_position = best_positions[i];
        const int wins = OP(outranks)(largest, value, other, false);
        const int loses = OP(outranks)(largest, other, value, false);
        const bool is_chosen = wins + (position < other_position) > loses;
        best[i] = (T)(is_chosen ? value : other);
        best_positions[i] = is_chosen ? position : other_position;
    }
}

static void TYPED(choose_best, T)(enum op fold, void *best, int64_t *best_positions,
                                  const void *values, const int64_t *positions, size_t count)
{
    if (fold == OP_MAXIMUM)
        TYPED(choose_each, T)(true, best, best_positions, values, positions, count);
    else
        TYPED(choose_each, T)(false, best, best_positions, values, positions, count);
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
    .start = TYPED(start, T),
    .fold_rows = TYPED(fold_rows, T),
#ifndef FOLDS_FLOATS
    .add_widely = TYPED(add_widely, T),
#endif
    .find = TYPED(find, T),
    .rivals = TYPED(rivals, T),
    .choose = TYPED(choose_best, T),
    .scan = TYPED(scan_row, T),
};

#undef FOLDS
#undef T
