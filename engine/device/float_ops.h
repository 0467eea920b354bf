/* Scalar operations on a floating type T. This file compiles as C for the host and as C++ for the
 * GPU: its includer defines OPERATION to declare a function, and OP to name one. */

#define UNARY(name) OPERATION(T, name)(T a)
#define BINARY(name) OPERATION(T, name)(T a, T b)

/* clang-format off */
OPERATION(T, highest)(void) { return float_from_bits(0x7f800000); }
OPERATION(T, lowest)(void) { return float_from_bits(0xff800000); }
OPERATION(bool, signbit)(T a) { return signbit(a); }

BINARY(add) { return a + b; }
BINARY(subtract) { return a - b; }
BINARY(multiply) { return a * b; }
BINARY(divide) { return a / b; }
BINARY(pow) { return pow(a, b); }
BINARY(copysign) { return copysign(a, b); }
BINARY(nextafter) { return nextafter(a, b); }
BINARY(atan2) { return atan2(a, b); }

UNARY(negative) { return -a; }
UNARY(abs) { return fabs(a); }
UNARY(sign) { return a != a ? a : (T)((a > 0) - (a < 0)); }
UNARY(floor) { return floor(a); }
UNARY(ceil) { return ceil(a); }
UNARY(trunc) { return trunc(a); }
UNARY(rint) { return rint(a); }
UNARY(sqrt) { return sqrt(a); }
UNARY(cbrt) { return cbrt(a); }
UNARY(exp2) { return exp2(a); }
UNARY(exp) { return exp(a); }
UNARY(expm1) { return expm1(a); }
UNARY(log) { return log(a); }
UNARY(log1p) { return log1p(a); }
UNARY(log2) { return log2(a); }
UNARY(log10) { return log10(a); }
UNARY(sin) { return sin(a); }
UNARY(cos) { return cos(a); }
UNARY(tan) { return tan(a); }
UNARY(asin) { return asin(a); }
UNARY(acos) { return acos(a); }
UNARY(atan) { return atan(a); }
UNARY(sinh) { return sinh(a); }
UNARY(cosh) { return cosh(a); }
UNARY(tanh) { return tanh(a); }
UNARY(asinh) { return asinh(a); }
UNARY(acosh) { return acosh(a); }
UNARY(atanh) { return atanh(a); }
UNARY(erf) { return erf(a); }
UNARY(erfc) { return erfc(a); }
UNARY(erfinv) { return erfinv(a); }
UNARY(erfcinv) { return erfcinv(a); }
UNARY(lgamma) { return lgamma(a); }
/* clang-format on */

/* Where one side is negligible the other is exact. CUDA's hypot overflows there at the very top. */
BINARY(hypot)
{
    const T sum = fabs(a) + fabs(b);
    return sum == fabs(a) || sum == fabs(b) ? sum : hypot(a, b);
}

/* `b` is a whole number. Beyond these bounds every result is the same. */
BINARY(ldexp)
{
    return ldexp(a, (int)fmin(fmax(b, (T)-4096), (T)4096));
}

/* NaN wins, and -0 is below +0, so that the order of a reduction cannot change its result. */
BINARY(minimum)
{
    return (a < b) | (a != a) | ((a == b) & (copysign((T)1, a) < 0)) ? a : b;
}

BINARY(maximum)
{
    return (a > b) | (a != a) | ((a == b) & (copysign((T)1, a) > 0)) ? a : b;
}

/* The result has the divisor's sign, as in Python. */
BINARY(remainder)
{
    const T rest = fmod(a, b);
    if (rest == 0)
        return copysign(rest, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Built on the exact remainder: floor(a / b) is one too high when the quotient rounds up. */
BINARY(floor_divide)
{
    if (b == 0)
        return a / b;
    const T rest = fmod(a, b);
    const T quotient = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0)
        return copysign(quotient, a / b);
    const T below = floor(quotient);
    return quotient - below > (T)0.5 ? below + 1 : below;
}

/* Rounds to float32, to the odd neighbour when inexact. Rounding that again to 16 bits gives what
 * one rounding would have. */
OPERATION(float, round_to_odd)(T a)
{
    const float nearest = (float)a;
    if (fabs((T)nearest) > fabs(a))
        return float_from_bits((float_to_bits(nearest) - 1) | 1);
    if (fabs((T)nearest) < fabs(a))
        return float_from_bits(float_to_bits(nearest) | 1);
    return nearest;
}

UNARY(round_to_float16)
{
    return float16_widen(float16_narrow(OP(round_to_odd)(a)));
}

UNARY(round_to_bfloat16)
{
    return bfloat16_widen(bfloat16_narrow(OP(round_to_odd)(a)));
}

/* Kahan's step, which keeps a long sum's error from growing with its length. The excess is dropped
 * once it is not finite, or an infinite sum would turn into NaN. */
OPERATION(void, accumulate)(T *sum, T *excess, T term)
{
    const T corrected = term - *excess;
    const T total = *sum + corrected;
    const T lost = (total - *sum) - corrected;
    *excess = lost - lost == 0 ? lost : 0;
    *sum = total;
}

#undef UNARY
#undef BINARY
