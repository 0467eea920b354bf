// Element types under their dtype names, and the little template machinery that kernels need.
#pragma once

#include "intrinsics.cuh"

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

constexpr int WARP_THREADS = 32;

template <class T> constexpr bool is_float = false;
template <> constexpr bool is_float<float32> = true;
template <> constexpr bool is_float<float64> = true;

template <bool Condition, class Then, class Else> struct Choice {
    using Type = Then;
};
template <class Then, class Else> struct Choice<false, Then, Else> {
    using Type = Else;
};

// Has a `Type` only if the condition holds, which takes a template out of overloading.
template <bool Condition> struct Requirement {
};
template <> struct Requirement<true> {
    using Type = int;
};

template <class To, class From> DEVICE To reinterpret(From from)
{
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// A loop whose counter is a constant in each copy, so that arrays it indexes stay in registers.
#define UNROLLED(counter, count) UNROLL for (int counter = 0; (counter) < (count); (counter)++)
