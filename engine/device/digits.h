/* Splits a term of a keyed sum into signed digits. Integers add up the same in any order, so sums
 * of digits can be atomic and still have the same bits in every run. They are also exact.
 *
 * This file compiles as C for the host and as C++ for the GPU. */
#pragma once

#ifndef DEVICE
#include <stdbool.h>
#define DEVICE static inline
#endif

/* A float64 has three digits at most, and a word holds dozens of them before it overflows. */
#define DIGIT_BITS 26
#define DIGITS_OF_A_TERM 3

/* Digit i of a float is worth 2 ** (DIGIT_BITS * i + DIGIT_LOWEST_EXPONENT). */
#define DIGIT_LOWEST_EXPONENT (-1074)

/* For floats, the last entries count -inf downward and +inf upward. NaN counts as both. */
#define DIGITS_FOR_INFINITIES 2

/* Terms may be added in order before they are split, up to 2 ** this at a time. */
#define DIGIT_RUN_BITS 6

/* The digits that a key has entries for. Lower ones are dropped, and no term has higher ones. */
struct digit_range {
    short lowest;
    short count;
};

struct digits {
    int top;
    int at[DIGITS_OF_A_TERM]; /* For the entries `top`, `top` - 1 and so on, if those exist. */
};

DEVICE struct digits digits_signed(int top, bool is_negative, unsigned first,
                                   unsigned long long rest)
{
    const int sign = is_negative ? -1 : 1;
    const unsigned mask = (1U << DIGIT_BITS) - 1;
    const struct digits digits = {
        top,
        {sign * (int)first, sign * (int)(rest >> DIGIT_BITS & mask), sign * (int)(rest & mask)}};
    return digits;
}

DEVICE struct digits digits_of_integer(long long term)
{
    const unsigned long long size = term < 0 ? 0ULL - term : 0ULL + term;
    return digits_signed(DIGITS_OF_A_TERM - 1, term < 0, (unsigned)(size >> 2 * DIGIT_BITS), size);
}

/* From the bits of a float64. */
DEVICE struct digits digits_of_float(unsigned long long bits, struct digit_range range)
{
    const bool is_negative = bits >> 63;
    const unsigned exponent = (unsigned)(bits >> 52) & 0x7ff;
    const unsigned long long fraction = bits & ((1ULL << 52) - 1);
    if (exponent == 0x7ff) {
        const struct digits infinite = {range.count - 1,
                                        {fraction || !is_negative, -(fraction || is_negative), 0}};
        return infinite;
    }
    const unsigned long long significand = fraction | (unsigned long long)(exponent > 0) << 52;
    const unsigned leading_bit = (exponent > 0 ? exponent : 1) + 51;
    const unsigned shift = leading_bit % DIGIT_BITS;
    return digits_signed((int)(leading_bit / DIGIT_BITS) - range.lowest, is_negative,
                         (unsigned)(significand >> (52 - shift)), significand << shift);
}
