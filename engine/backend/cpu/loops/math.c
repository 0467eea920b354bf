/* Functions on whole vectors, most of them from glibc's libmvec.
 *
 * The compiler could call those by itself, but it would leave the end of a loop to the scalar ones,
 * and a result's last bit would then depend on its place in the tensor. */
#include <float.h>
#include <string.h>
#include <tgmath.h>

#include "engine/backend/cpu/loops/loops.h"

#if VECTOR_BYTES > 16

/* Columns: operation, name, operands, and whether it is taken for float64 too. The others would
 * exceed the tolerances of docs/accuracy.md. Its log10 and cbrt miss results that are exact. */
#define MATH_TABLE(ROW)         \
    ROW(EXP, exp, v, false)     \
    ROW(EXP2, exp2, v, true)    \
    ROW(EXPM1, expm1, v, true)  \
    ROW(LOG, log, v, true)      \
    ROW(LOG1P, log1p, v, true)  \
    ROW(LOG2, log2, v, true)    \
    ROW(SIN, sin, v, false)     \
    ROW(COS, cos, v, false)     \
    ROW(TAN, tan, v, false)     \
    ROW(ASIN, asin, v, false)   \
    ROW(ACOS, acos, v, true)    \
    ROW(ATAN, atan, v, true)    \
    ROW(SINH, sinh, v, false)   \
    ROW(COSH, cosh, v, true)    \
    ROW(TANH, tanh, v, true)    \
    ROW(ASINH, asinh, v, true)  \
    ROW(ACOSH, acosh, v, false) \
    ROW(ATANH, atanh, v, false) \
    ROW(ERF, erf, v, true)      \
    ROW(ERFC, erfc, v, true)    \
    ROW(ATAN2, atan2, vv, true) \
    ROW(POW, pow, vv, true)

/* The names that x86-64's vector ABI gives them. */
#if VECTOR_BYTES == 64
#define SYMBOL_float(operands, name) _ZGVeN16##operands##_##name##f
#define SYMBOL_double(operands, name) _ZGVeN8##operands##_##name
#else
#define SYMBOL_float(operands, name) _ZGVdN8##operands##_##name##f
#define SYMBOL_double(operands, name) _ZGVdN4##operands##_##name
#endif

typedef float float_vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef double double_vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

#define OPERANDS_v(a, b) a
#define OPERANDS_vv(a, b) a, b

/* The last vector is filled up with a value that no function takes its slow way for. */
#define DEFINE_LOOP(T, name, operands)                                                  \
    T##_vector SYMBOL_##T(operands, name)(OPERANDS_##operands(T##_vector, T##_vector)); \
    static void name##_##T(void *out, const void *a, const void *b, size_t count)       \
    {                                                                                   \
        const T##_vector *x = a;                                                        \
        const T##_vector *y = b ? b : a;                                                \
        T##_vector *results = out;                                                      \
        size_t left_bytes = count * sizeof(T);                                          \
        for (; left_bytes >= VECTOR_BYTES; left_bytes -= VECTOR_BYTES, x++, y++)        \
            *results++ = SYMBOL_##T(operands, name)(OPERANDS_##operands(*x, *y));       \
        if (left_bytes == 0)                                                            \
            return;                                                                     \
        T##_vector last[2] = {(T##_vector){0} + (T)0.5, (T##_vector){0} + (T)0.5};      \
        memcpy(&last[0], x, left_bytes);                                                \
        memcpy(&last[1], y, left_bytes);                                                \
        last[0] = SYMBOL_##T(operands, name)(OPERANDS_##operands(last[0], last[1]));    \
        memcpy(results, last, left_bytes);                                              \
    }

/* libmvec has no ldexp, on which sums by key rely. Where the power of two is a normal number,
 * multiplying by it is the same. */
static void ldexp_double(void *out, const void *a, const void *b, size_t count)
{
    double *results = out;
    const double *exponents = b;
    const int bias = DBL_MAX_EXP - 1;
    int64_t abnormal = 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_normal = fabs(exponents[i]) < bias;
        const int exponent = (int)(is_normal ? exponents[i] : 0);
        const int64_t bits = (int64_t)(exponent + bias) << (DBL_MANT_DIG - 1);
        double power;
        memcpy(&power, &bits, sizeof power);
        results[i] = ((const double *)a)[i] * power;
        abnormal += !is_normal;
    }
    const struct element_functions *scalars = EXPORTED(elements_of)(FW_FLOAT64);
    for (size_t i = 0; abnormal > 0 && i < count; i++)
        if (!(fabs(exponents[i]) < bias))
            scalars->apply(OP_LDEXP, &results[i], &results[i], &exponents[i], 1);
}

/* No vector instruction divides integers, but in a float with spare digits a quotient never rounds
 * to the next integer. Columns: dtype, type, its largest value, and that float. */
#define DIVISION_TABLE(ROW)                     \
    ROW(FW_INT8, int8_t, INT8_MAX, float)       \
    ROW(FW_INT16, int16_t, INT16_MAX, float)    \
    ROW(FW_INT32, int32_t, INT32_MAX, double)   \
    ROW(FW_UINT8, uint8_t, UINT8_MAX, float)    \
    ROW(FW_UINT16, uint16_t, UINT16_MAX, float) \
    ROW(FW_UINT32, uint32_t, UINT32_MAX, double)

/* Only the least value over -1 is too large, and it wraps to itself. */
#define DEFINE_DIVISION(name, T, largest, F, result)                              \
    static void name##_##T(void *out, const void *a, const void *b, size_t count) \
    {                                                                             \
        for (size_t i = 0; i < count; i++) {                                      \
            const T x = ((const T *)a)[i];                                        \
            const T y = ((const T *)b)[i];                                        \
            const F exact = floor((F)x / (F)(y + (y == 0)));                      \
            const T quotient = (T)(exact > largest ? -exact : exact);             \
            ((T *)out)[i] = (T)((uint32_t)(result) & -(uint32_t)(y != 0));        \
        }                                                                         \
    }

#define ROW(dtype, T, largest, F)                          \
    DEFINE_DIVISION(floor_divide, T, largest, F, quotient) \
    DEFINE_DIVISION(remainder, T, largest, F, (uint32_t)x - (uint32_t)quotient * (uint32_t)y)
DIVISION_TABLE(ROW)
#undef ROW

#define ROW(id, name, operands, for_float64) \
    DEFINE_LOOP(float, name, operands) DEFINE_LOOP(double, name, operands)
MATH_TABLE(ROW)
#undef ROW

math_loop *EXPORTED(math_of)(enum op op, fw_dtype dtype)
{
    static math_loop *const loops[OP_COUNT][DTYPE_COUNT] = {
#define ROW(id, name, operands, for_float64) \
    [OP_##id] = {[FW_FLOAT32] = name##_float, [FW_FLOAT64] = for_float64 ? name##_double : NULL},
        [OP_LDEXP] = {[FW_FLOAT64] = ldexp_double},
        MATH_TABLE(ROW)
#undef ROW
#define ROW(dtype, T, largest, F) \
    [OP_FLOOR_DIVIDE][dtype] = floor_divide_##T, [OP_REMAINDER][dtype] = remainder_##T,
            DIVISION_TABLE(ROW)
#undef ROW
    };
    return loops[op][dtype];
}

#else

math_loop *EXPORTED(math_of)(enum op op, fw_dtype dtype)
{
    (void)op;
    (void)dtype;
    return NULL;
}

#endif
