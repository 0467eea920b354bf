/* The scalar operations that everything else is built from. Each is implemented once, under its
 * name, in the *_ops.h files of engine/device. */
#pragma once

#include "common/dtype.h"

/* Columns: id, name, operands, types it is defined on, result, cost.
 *
 * All operands have one type. INTEGER includes bool, where a result is true if it is not zero.
 * The cost is a rough count of GPU instructions; it decides where long expressions are cut, and
 * which values are kept rather than computed again. */
#define OP_TABLE(ROW)                                            \
    ROW(ADD, add, 2, ANY, SAME, 1)                               \
    ROW(SUBTRACT, subtract, 2, ANY, SAME, 1)                     \
    ROW(MULTIPLY, multiply, 2, ANY, SAME, 1)                     \
    ROW(DIVIDE, divide, 2, FLOAT, SAME, 10)                      \
    ROW(FLOOR_DIVIDE, floor_divide, 2, ANY, SAME, 60)            \
    ROW(REMAINDER, remainder, 2, ANY, SAME, 50)                  \
    ROW(POW, pow, 2, ANY, SAME, 80)                              \
    ROW(MINIMUM, minimum, 2, ANY, SAME, 2)                       \
    ROW(MAXIMUM, maximum, 2, ANY, SAME, 2)                       \
    ROW(NEGATIVE, negative, 1, ANY, SAME, 1)                     \
    ROW(ABS, abs, 1, ANY, SAME, 1)                               \
    ROW(SIGN, sign, 1, ANY, SAME, 3)                             \
    ROW(EQUAL, equal, 2, ANY, BOOL, 1)                           \
    ROW(NOT_EQUAL, not_equal, 2, ANY, BOOL, 1)                   \
    ROW(LESS, less, 2, ANY, BOOL, 1)                             \
    ROW(LESS_EQUAL, less_equal, 2, ANY, BOOL, 1)                 \
    ROW(BITWISE_AND, bitwise_and, 2, INTEGER, SAME, 1)           \
    ROW(BITWISE_OR, bitwise_or, 2, INTEGER, SAME, 1)             \
    ROW(BITWISE_XOR, bitwise_xor, 2, INTEGER, SAME, 1)           \
    ROW(LEFT_SHIFT, left_shift, 2, INTEGER, SAME, 2)             \
    ROW(RIGHT_SHIFT, right_shift, 2, INTEGER, SAME, 2)           \
    ROW(PHILOX, philox, 2, INTEGER, SAME, 45)                    \
    ROW(POSITION, position, 2, INTEGER, SAME, 6)                 \
    ROW(SIGNBIT, signbit, 1, FLOAT, BOOL, 1)                     \
    ROW(COPYSIGN, copysign, 2, FLOAT, SAME, 1)                   \
    ROW(NEXTAFTER, nextafter, 2, FLOAT, SAME, 15)                \
    ROW(LDEXP, ldexp, 2, FLOAT, SAME, 20)                        \
    ROW(FLOOR, floor, 1, FLOAT, SAME, 1)                         \
    ROW(CEIL, ceil, 1, FLOAT, SAME, 1)                           \
    ROW(TRUNC, trunc, 1, FLOAT, SAME, 1)                         \
    ROW(RINT, rint, 1, FLOAT, SAME, 1)                           \
    ROW(ROUND_TO_FLOAT16, round_to_float16, 1, FLOAT, SAME, 2)   \
    ROW(ROUND_TO_BFLOAT16, round_to_bfloat16, 1, FLOAT, SAME, 2) \
    ROW(SQRT, sqrt, 1, FLOAT, SAME, 10)                          \
    ROW(CBRT, cbrt, 1, FLOAT, SAME, 15)                          \
    ROW(HYPOT, hypot, 2, FLOAT, SAME, 25)                        \
    ROW(EXP, exp, 1, FLOAT, SAME, 10)                            \
    ROW(EXP2, exp2, 1, FLOAT, SAME, 8)                           \
    ROW(EXPM1, expm1, 1, FLOAT, SAME, 25)                        \
    ROW(LOG, log, 1, FLOAT, SAME, 25)                            \
    ROW(LOG1P, log1p, 1, FLOAT, SAME, 30)                        \
    ROW(LOG2, log2, 1, FLOAT, SAME, 25)                          \
    ROW(LOG10, log10, 1, FLOAT, SAME, 25)                        \
    ROW(SIN, sin, 1, FLOAT, SAME, 60)                            \
    ROW(COS, cos, 1, FLOAT, SAME, 60)                            \
    ROW(TAN, tan, 1, FLOAT, SAME, 60)                            \
    ROW(ASIN, asin, 1, FLOAT, SAME, 25)                          \
    ROW(ACOS, acos, 1, FLOAT, SAME, 25)                          \
    ROW(ATAN, atan, 1, FLOAT, SAME, 25)                          \
    ROW(ATAN2, atan2, 2, FLOAT, SAME, 50)                        \
    ROW(SINH, sinh, 1, FLOAT, SAME, 25)                          \
    ROW(COSH, cosh, 1, FLOAT, SAME, 20)                          \
    ROW(TANH, tanh, 1, FLOAT, SAME, 20)                          \
    ROW(ASINH, asinh, 1, FLOAT, SAME, 50)                        \
    ROW(ACOSH, acosh, 1, FLOAT, SAME, 50)                        \
    ROW(ATANH, atanh, 1, FLOAT, SAME, 40)                        \
    ROW(ERF, erf, 1, FLOAT, SAME, 25)                            \
    ROW(ERFC, erfc, 1, FLOAT, SAME, 45)                          \
    ROW(ERFINV, erfinv, 1, FLOAT, SAME, 30)                      \
    ROW(ERFCINV, erfcinv, 1, FLOAT, SAME, 40)                    \
    ROW(LGAMMA, lgamma, 1, FLOAT, SAME, 200)

enum op {
#define ROW(id, name, operands, domain, result, cost) OP_##id,
    OP_TABLE(ROW)
#undef ROW
    OP_COUNT
};

struct op_info {
    const char *name;
    int operand_count;
    enum {
        DOMAIN_ANY,
        DOMAIN_FLOAT,
        DOMAIN_INTEGER,
    } domain;
    enum {
        RESULT_SAME,
        RESULT_BOOL,
    } result;
    int cost;
};

extern const struct op_info op_table[OP_COUNT];

/* The C operator that is exactly this operation on floats, or NULL. */
const char *op_symbol(enum op op);

/* One value of a known dtype: `integer` for signed types, `natural` for bool and unsigned types,
 * `real` for floats, already rounded to the type that they are computed in. */
union scalar {
    int64_t integer;
    uint64_t natural;
    double real;
};
