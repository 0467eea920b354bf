// Finding which elements are a thread's.
#pragma once

#include "types.cuh"

// Divides numbers below half of Index's range with a multiplication. The host fills it in.
template <class Index> struct Divisor {
    Index value;
    Index multiplier;
    Index shift;

    DEVICE Index quotient(Index n) const
    {
        return (multiply_high(n, multiplier) + n) >> shift;
    }

    DEVICE Index remainder(Index n) const
    {
        return n - quotient(n) * value;
    }

    // Divides `n` in place and returns the remainder.
    DEVICE Index take_digit(Index &n) const
    {
        const Index digit = remainder(n);
        n = quotient(n);
        return digit;
    }
};

// `first` may have wrapped below zero.
template <class Index> struct Range {
    Index first;
    Index end;

    // The part that lies within `count` of the start, in a range that has not wrapped.
    DEVICE Range limited_to(Index count) const
    {
        return {first, end - first < count ? end : first + count};
    }
};

// The rows from a place in the grid to the end of their bundle. Each `bundle` rows take up `room`
// places, so that they start where a tile or a vector does.
template <class Index>
DEVICE Range<Index> bundled_rows(Index place, Index size, Index bundle, const Divisor<Index> &room)
{
    const Index within = room.take_digit(place);
    const Range<Index> all = {place * bundle, size};
    return {all.first + within, all.first < size ? all.limited_to(bundle).end : 0};
}

// This thread's number in the grid, if a block's warps lie one above the other and `across` such
// stacks side by side.
template <int Threads, class Index>
DEVICE Index stacked_place(Index block, const Divisor<Index> &across)
{
    const Index column = across.take_digit(block);
    const Index line = block * (Threads / WARP_THREADS) + threadIdx.x / WARP_THREADS;
    return (line * across.value + column) * WARP_THREADS + threadIdx.x % WARP_THREADS;
}

// A bit for each of a vector's lanes that exists.
template <int Lanes> struct LaneSet {
    static constexpr uint32 ALL = (1U << Lanes) - 1;
    uint32 bits = ALL;

    // Those in [0, size) of the lanes from `first`, which may have wrapped below zero. At least one
    // must be.
    template <class Index> static DEVICE LaneSet within(Index first, Index size)
    {
        const uint32 below_end = size - first < Lanes ? (1U << (size - first)) - 1 : ALL;
        return {first < size ? below_end : below_end & ALL << (0 - first)};
    }

    // Those in the range, of lanes that lie `Step` apart from its start.
    template <int Step, class Index> static DEVICE LaneSet of(Range<Index> range)
    {
        if (range.first >= range.end)
            return {0};
        return within<Index>(0, (range.end - range.first + Step - 1) / Step);
    }

    DEVICE bool is_whole() const
    {
        return bits == ALL;
    }

    DEVICE bool has(int lane) const
    {
        return bits & 1U << lane;
    }

    DEVICE LaneSet reversed() const
    {
        return {reverse_bits(bits) >> (32 - Lanes)};
    }
};
