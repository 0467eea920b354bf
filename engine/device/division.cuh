// Division of many numbers by one, with the same bits as `/` in half the instructions.
#pragma once

#include "operations.cuh"

template <class T> SELDOM_CALLED T divide_plainly(T a, T b)
{
    return a / b;
}

// Given the correctly rounded reciprocal, one correction makes a product the correctly rounded
// quotient (Brisebarre, Muller and Raina, 2004), as long as the remainder does not underflow.
template <class T> struct Denominator {
    static constexpr T WIDEST = sizeof(T) == 4 ? (T)0x1p40 : (T)0x1p300;
    static constexpr T SMALLEST_QUOTIENT = sizeof(T) == 4 ? (T)0x1p-60 : (T)0x1p-600;

    T value;
    T reciprocal; // Out of range, only what it takes to divide zero.
    T smallest;   // Of the quotients that can be trusted; NaN if none can.

    static DEVICE Denominator of(T b)
    {
        const bool is_in_range = fabs(b) <= WIDEST && fabs(b) >= 1 / WIDEST;
        const T nan = float_from_bits(0x7fc00000);
        return {b, 1 / (is_in_range ? b : op_sign(b)), is_in_range ? SMALLEST_QUOTIENT : nan};
    }

    DEVICE T divide(T a) const
    {
        divide_each<1, 1>(&a, this);
        return a;
    }

    // In place, and with one branch for them all. There is one denominator, or one for each.
    template <int Count, int Denominators>
    static DEVICE void divide_each(T *numerators, const Denominator *by)
    {
        T quotients[Count];
        bool are_trusted = true;
        UNROLLED(i, Count) {
            const Denominator &b = by[i % Denominators];
            const T a = numerators[i];
            const T rough = a * b.reciprocal;
            quotients[i] = a == 0 ? rough : fma(fma(-b.value, rough, a), b.reciprocal, rough);
            are_trusted &= (a == 0) | (fabs(quotients[i]) >= b.smallest);
        }
        if (__builtin_expect(!are_trusted, false))
            UNROLLED(i, Count)
                quotients[i] = divide_plainly(numerators[i], by[i % Denominators].value);
        UNROLLED(i, Count)
            numerators[i] = quotients[i];
    }
};
