/* Splits a float into signed digits of fixed worths. Integers add up the same in any order, so sums
 * of digits can be atomic and still have the same bits in every run. They are also exact.
 *
 * This file compiles as C for the host and as C++ for the GPU. */
#pragma once

#ifndef DEVICE
#include <stdbool.h>
#define DEVICE static inline
#endif

/* A float32 has two digits and a float64 three. */
#define DIGIT_BITS 26
#define DIGITS_MOST_IN_A_WORD 32
#define DIGITS_OF_FLOAT(bytes) ((bytes) == 4 ? 2 : 3)

/* A sum has an entry for every digit that its terms can have, the lowest first, and then two that
 * are not 0 if it has met -inf or +inf. NaN counts as both. Entry i is worth 2 to the power of
 * DIGITS_LOWEST_EXPONENT + DIGIT_BITS * i. */
#define DIGITS_FOR_INFINITIES 2
#define DIGITS_ENTRIES(bytes) (((bytes) == 4 ? 12 : 81) + DIGITS_FOR_INFINITIES)
#define DIGITS_SKIPPED(bytes) ((bytes) == 4 ? 35 : 0)
#define DIGITS_LOWEST_EXPONENT(bytes) (DIGITS_SKIPPED(bytes) * DIGIT_BITS - 1074)

struct digits {
    int first;
    int at[3]; /* For entry `first` and the next two. */
};

/* Of significand * 2 ** (position - 1074), for a sum of floats of `bytes`. */
DEVICE struct digits digits_of_finite(bool is_negative, unsigned long long significand,
                                      unsigned position, int bytes)
{
    const int sign = is_negative ? -1 : 1;
    const unsigned mask = (1U << DIGIT_BITS) - 1;
    const unsigned lowest = position * (0x10000 / DIGIT_BITS + 1) >> 16; /* Divides, up to 2045. */
    const unsigned shift = position - lowest * DIGIT_BITS;
    const unsigned long long upper = significand >> (DIGIT_BITS - shift);
    const struct digits digits = {(int)lowest - DIGITS_SKIPPED(bytes),
                                  {sign * (int)((unsigned)significand << shift & mask),
                                   sign * (int)(upper & mask), sign * (int)(upper >> DIGIT_BITS)}};
    return digits;
}

DEVICE struct digits digits_of_infinite(bool is_negative, bool is_nan, int bytes)
{
    const struct digits digits = {DIGITS_ENTRIES(bytes) - DIGITS_FOR_INFINITIES,
                                  {-(is_nan || is_negative), is_nan || !is_negative, 0}};
    return digits;
}

DEVICE struct digits digits_of_float32(unsigned bits)
{
    const unsigned exponent = bits >> 23 & 0xff;
    const unsigned above_least = exponent > 0 ? exponent - 1 : 0;
    if (exponent == 0xff)
        return digits_of_infinite(bits >> 31, bits << 9 != 0, 4);
    return digits_of_finite(bits >> 31, (bits - (above_least << 23)) & 0xffffff,
                            above_least + 1074 - 149, 4);
}

DEVICE struct digits digits_of_float64(unsigned long long bits)
{
    const unsigned exponent = (unsigned)(bits >> 52) & 0x7ff;
    const unsigned above_least = exponent > 0 ? exponent - 1 : 0;
    if (exponent == 0x7ff)
        return digits_of_infinite(bits >> 63, bits << 12 != 0, 8);
    return digits_of_finite(bits >> 63,
                            (bits - ((unsigned long long)above_least << 52)) & ((1ULL << 53) - 1),
                            above_least, 8);
}
