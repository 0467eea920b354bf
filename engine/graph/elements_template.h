/* The element functions for one type T. elements.c includes this once for each. */

#define PASTE(name, type) name##_##type
#define TYPED(name, type) PASTE(name, type)
#define OP(name) TYPED(op_##name, T)
#define OP_OF_T(name) TYPED(op_##name, T)
#define OPERATION(result, name) static inline result TYPED(op_##name, T)
#define CONVERSION(result, name) static inline result TYPED(op_##name, T)
#define EACH(i, count) for (size_t i = 0; (i) < (count); (i)++)

#define WHERE_ANY(...) __VA_ARGS__
#ifdef T_IS_FLOATING
#include "engine/device/float_ops.h"
#define WHERE_FLOAT(...) __VA_ARGS__
#define WHERE_INTEGER(...)
#define FROM_FLOATING(value) (T)(value)
#else
#define F double
#include "engine/device/integer_ops.h"
#undef F
#define WHERE_FLOAT(...)
#define WHERE_INTEGER(...) __VA_ARGS__
#define FROM_FLOATING(value) _Generic((T)0, bool : (value) != 0, default : OP(saturate)(value))
#endif
#include "engine/device/order_ops.h"

static void TYPED(apply, T)(enum op op, void *out, const void *a, const void *b, size_t count)
{
#define OUT_SAME ((T *)out)
#define OUT_BOOL ((bool *)out)
#define OPERANDS_1 (((const T *)a)[i])
#define OPERANDS_2 (((const T *)a)[i], ((const T *)b)[i])
#define ROW(id, name, operands, domain, result, cost)                                          \
    WHERE_##domain(case OP_##id                                                                \
                   : EACH(i, count) OUT_##result[i] = TYPED(op_##name, T) OPERANDS_##operands; \
                   break;)
    switch (op) {
        OP_TABLE(ROW)
    default:
        assert(!"the type is outside the operation's domain");
    }
#undef ROW
}

static void TYPED(convert, T)(void *out, fw_dtype from, const void *in, size_t count)
{
#define ROW(dtype, type, is_floating)                                                \
    case dtype:                                                                      \
        EACH(i, count) {                                                             \
            const type value = ((const type *)in)[i];                                \
            ((T *)out)[i] = (is_floating) ? FROM_FLOATING((double)value) : (T)value; \
        }                                                                            \
        break;
    switch (dtype_computed(from)) {
        COMPUTED_TYPE_TABLE(ROW)
    default:
        assert(!"the table lacks a computed type");
    }
#undef ROW
}

static void TYPED(select, T)(void *out, const bool *conditions, const void *a, const void *b,
                             size_t count)
{
    EACH(i, count) {
        /* Loading both first lets the loop vectorize. */
        const T chosen = ((const T *)a)[i];
        const T other = ((const T *)b)[i];
        ((T *)out)[i] = (T)(((const uint8_t *)conditions)[i] ? chosen : other);
    }
}

static void TYPED(identity, T)(enum op fold, void *out)
{
    if (fold == OP_MINIMUM || fold == OP_MAXIMUM)
        *(T *)out = (T)(fold == OP_MINIMUM ? OP(highest)() : OP(lowest)());
    else if (fold == OP_MULTIPLY || fold == OP_BITWISE_AND)
        *(T *)out = (T)(fold == OP_MULTIPLY ? 1 : -1);
    else
        *(T *)out = OP(negative)(0);
}

static void TYPED(fold, T)(enum op fold, void *totals, void *excesses, const void *terms,
                           size_t count)
{
    (void)excesses;
#ifdef T_IS_FLOATING
    if (fold == OP_ADD) {
        EACH(i, count)
            OP(accumulate)((T *)totals + i, (T *)excesses + i, ((const T *)terms)[i]);
        return;
    }
#endif
    TYPED(apply, T)(fold, totals, totals, terms, count);
}

static void TYPED(scan, T)(enum op fold, void *out, void *total, void *excess, const void *terms,
                           size_t count)
{
    T running = *(T *)total;
    T lost = *(T *)excess;
    EACH(i, count) {
        const T term = ((const T *)terms)[i];
        /* The usual folds stay out of the general dispatch, which costs more than they do. */
        if (fold == OP_MULTIPLY) {
            running = OP(multiply)(running, term);
        } else if (fold == OP_ADD) {
            WHERE_INTEGER(running = OP(add)(running, term));
            WHERE_FLOAT(OP(accumulate)(&running, &lost, term));
        } else {
            TYPED(apply, T)(fold, &running, &running, &term, 1);
        }
        ((T *)out)[i] = running;
    }
    *(T *)total = running;
    *(T *)excess = lost;
}

static void TYPED(choose, T)(enum op fold, void *best, int64_t *best_positions, const void *values,
                             const int64_t *positions, size_t count)
{
    EACH(i, count) {
        const T value = ((const T *)values)[i];
        const bool is_earlier = positions[i] < best_positions[i];
        if (OP(outranks)(fold == OP_MAXIMUM, value, ((T *)best)[i], is_earlier)) {
            ((T *)best)[i] = value;
            best_positions[i] = positions[i];
        }
    }
}

static const struct element_functions TYPED(functions, T) = {
    TYPED(apply, T), TYPED(convert, T), TYPED(select, T), TYPED(identity, T),
    TYPED(fold, T),  TYPED(scan, T),    TYPED(choose, T),
};

#undef T
#undef WHERE_FLOAT
#undef WHERE_INTEGER
#undef FROM_FLOATING
