#include "engine/language/functions/groups.h"
#include "engine/language/values/promotion.h"

/* A 16-bit float is computed in float32, whose own step is too small. Five eighths of eps, relative
 * to any value, is a move that rounds to its neighbor. */
static struct value build_nextafter(struct call *call)
{
    const fw_dtype dtype = promote_values(call->args, 2);
    if (dtype_computed(dtype) == dtype)
        return call_op(call);
    call_set(call, "half", value_of_dtype(dtype));
    return call_formula(call,
                        "x = half(x1); y = half(x2); limits = finfo(half);"
                        "step = maximum(abs(x) * (limits.eps * 5 / 8), limits.smallest_subnormal);"
                        "moved = where(isinf(x), limits.max, x + copysign(step, y - x));"
                        "moved = copysign(half(moved), where(x == 0, y, x));"
                        "where((x < y) | (x > y), moved, where(x == y, y, nan))");
}

static struct value build_ldexp(struct call *call)
{
    struct translation *t = call->t;
    const struct value x = call->args[0];
    const struct value exponent = call->args[1];
    if (value_is_float(exponent))
        return refuse(t, "the exponent must be an integer, not %s", value_describe(exponent).text);
    if (x.kind == VALUE_NUMBER && exponent.kind == VALUE_NUMBER)
        return value_binary(t, OP_LDEXP, value_binary(t, OP_MULTIPLY, x, value_of_real(1)),
                            exponent);
    const fw_dtype dtype = x.kind == VALUE_NUMBER ? FW_FLOAT64 : promote_to_float(value_dtype(x));
    return value_binary(t, OP_LDEXP, x, value_convert(t, exponent, dtype));
}

static const struct function functions[] = {
    {{"sqrt"}, "x", "The square root.", RULE_FLOAT, .op = OP_SQRT},
    {{"cbrt"}, "x", "The cube root.", RULE_FLOAT, .op = OP_CBRT},
    {{"rsqrt"}, "x", "1 / sqrt(x).", RULE_FLOAT, .formula = "1 / sqrt(x)"},
    {{"hypot"}, "x1, x2", "sqrt(x1 ** 2 + x2 ** 2), with no overflow.", RULE_FLOAT, .op = OP_HYPOT},
    {{"exp"}, "x", "e ** x.", RULE_FLOAT, .op = OP_EXP},
    {{"exp2"}, "x", "2 ** x.", RULE_FLOAT, .op = OP_EXP2},
    {{"expm1"}, "x", "exp(x) - 1, accurate near 0.", RULE_FLOAT, .op = OP_EXPM1},
    {{"log"}, "x", "The natural logarithm.", RULE_FLOAT, .op = OP_LOG},
    {{"log1p"}, "x", "log(1 + x), accurate near 0.", RULE_FLOAT, .op = OP_LOG1P},
    {{"log2"}, "x", "The logarithm to base 2.", RULE_FLOAT, .op = OP_LOG2},
    {{"log10"}, "x", "The logarithm to base 10.", RULE_FLOAT, .op = OP_LOG10},
    {{"logaddexp"},
     "x1, x2",
     "log(exp(x1) + exp(x2)), with no overflow.",
     RULE_FLOAT,
     /* Equal infinities have no difference. */
     .formula = "maximum(x1, x2) + log1p(exp(where(x1 == x2, 0, -abs(x1 - x2))))"},
    {{"sin"}, "x", "The sine, of radians.", RULE_FLOAT, .op = OP_SIN},
    {{"cos"}, "x", "The cosine, of radians.", RULE_FLOAT, .op = OP_COS},
    {{"tan"}, "x", "The tangent, of radians.", RULE_FLOAT, .op = OP_TAN},
    {{"asin", "arcsin"}, "x", "The inverse of sin.", RULE_FLOAT, .op = OP_ASIN},
    {{"acos", "arccos"}, "x", "The inverse of cos.", RULE_FLOAT, .op = OP_ACOS},
    {{"atan", "arctan"}, "x", "The inverse of tan.", RULE_FLOAT, .op = OP_ATAN},
    {{"atan2", "arctan2"},
     "x1, x2",
     "The angle of the point (x2, x1).",
     RULE_FLOAT,
     .op = OP_ATAN2},
    {{"deg2rad", "radians"}, "x", "Degrees as radians.", RULE_FLOAT, .formula = "x * (pi / 180)"},
    {{"rad2deg", "degrees"}, "x", "Radians as degrees.", RULE_FLOAT, .formula = "x * (180 / pi)"},
    {{"sinh"}, "x", "The hyperbolic sine.", RULE_FLOAT, .op = OP_SINH},
    {{"cosh"}, "x", "The hyperbolic cosine.", RULE_FLOAT, .op = OP_COSH},
    {{"tanh"}, "x", "The hyperbolic tangent.", RULE_FLOAT, .op = OP_TANH},
    {{"asinh", "arcsinh"}, "x", "The inverse of sinh.", RULE_FLOAT, .op = OP_ASINH},
    {{"acosh", "arccosh"}, "x", "The inverse of cosh.", RULE_FLOAT, .op = OP_ACOSH},
    {{"atanh", "arctanh"}, "x", "The inverse of tanh.", RULE_FLOAT, .op = OP_ATANH},
    {{"erf"}, "x", "The error function.", RULE_FLOAT, .op = OP_ERF},
    {{"erfc"}, "x", "1 - erf(x), accurate for large x.", RULE_FLOAT, .op = OP_ERFC},
    {{"erfinv"}, "x", "The inverse of erf.", RULE_FLOAT, .op = OP_ERFINV},
    {{"erfcinv"}, "x", "The inverse of erfc.", RULE_FLOAT, .op = OP_ERFCINV},
    {{"lgamma", "gammaln"}, "x", "log(abs(gamma(x))).", RULE_FLOAT, .op = OP_LGAMMA},
    {{"copysign"}, "x1, x2", "x1 with the sign of x2.", RULE_FLOAT, .op = OP_COPYSIGN},
    {{"ldexp"}, "x1, x2", "x1 * 2 ** x2, for integers x2.", RULE_NONE, .build = build_ldexp},
    {{"nextafter"},
     "x1, x2",
     "The float next to x1 toward x2.",
     RULE_FLOAT,
     build_nextafter,
     .op = OP_NEXTAFTER},
};

const struct function_group floats_group = {"Float functions", functions, COUNT_OF(functions)};
