// One pass of a radix sort. A block puts its tile in the order of one digit, and writes each
// digit's keys after those of earlier tiles, which it learns of through a ledger.
#pragma once

#include "memory.cuh"
#include "reducers.cuh"
#include "scan.cuh"

// The block is one team, with a thread for each digit. Its keys lie as a scan's terms do, and those
// past the end of the row are the highest of all.
template <class Threads, int Steps, class Key, class Index> struct Spread {
    Key *row;
    Index row_size;
    const int64 *digit_counts; // Of the whole row.
    uint64 *ledger;            // For each tile and digit. It starts as zeros.
    uint32 shift;

    DEVICE void tile(const Key *keys, Index tile) const
    {
        BLOCK_SHARED uint32 counts[WARPS][RADIX];
        BLOCK_SHARED Index distances[RADIX]; // From the place in the tile to that in the row.
        BLOCK_SHARED Key ordered[Steps * RADIX];
        const uint32 digit = threadIdx.x;
        uint32 *const own_counts = counts[threadIdx.x / WARP_THREADS];

        UNROLLED(warp, WARPS)
            counts[warp][digit] = 0;
        sync_block();
        Vector<uint16, 2> ranks[Steps / 2] = {};
        UNROLLED(u, Steps)
            ranks[u / 2].set(u % 2, count_in_warp(own_counts, digit_of(keys[u])));
        sync_block();

        uint32 count = 0;
        UNROLLED(warp, WARPS)
            count += counts[warp][digit];
        if (tile > 0)
            post(entry(tile), OWN | count);
        const uint32 first = sum_before(count);
        for (uint32 warp = 0, next = first; warp < WARPS; warp++) {
            next += counts[warp][digit];
            counts[warp][digit] = next - counts[warp][digit];
        }
        sync_block();
        UNROLLED(u, Steps)
            ordered[own_counts[digit_of(keys[u])] + ranks[u / 2][u % 2]] = keys[u];

        const Index before = tile > 0 ? look_back(tile) : sum_before((Index)digit_counts[digit]);
        post(entry(tile), THROUGH | ((uint64)before + count));
        distances[digit] = before - first;
        sync_block();
        UNROLLED(u, Steps) {
            const uint32 place = u * RADIX + threadIdx.x;
            const Index target = distances[digit_of(ordered[place])] + place;
            if (target < row_size) // Keys past the end of the row come after all others.
                row[target] = ordered[place];
        }
    }

    static constexpr int RADIX = Threads::members;
    static constexpr int WARPS = Threads::warps;

    // An entry counts the tile's own keys with the digit, or else all that go before the next
    // tile's.
    static constexpr uint64 OWN = 1ULL << 62;
    static constexpr uint64 THROUGH = 1ULL << 63;
    static constexpr int TILES_AT_A_LOOK = 4;

    DEVICE uint32 digit_of(Key key) const
    {
        return (uint32)(key >> shift) % RADIX;
    }

    DEVICE uint64 *entry(Index tile) const
    {
        return ledger + (uint64)tile * RADIX + threadIdx.x;
    }

    // Counts the digit, and returns how many of its kind the warp had before.
    static DEVICE uint32 count_in_warp(uint32 *counts, uint32 digit)
    {
        uint32 alike = ~0U;
        UNROLL
        for (uint32 bit = 1; bit < RADIX; bit *= 2)
            alike &= lanes_that_agree(digit & bit);
        const uint32 earlier = count_bits(alike & ((1U << threadIdx.x % WARP_THREADS) - 1));
        const uint32 before =
            earlier == 0 ? atomic_add(counts + digit, (uint32)count_bits(alike)) : 0;
        return take_in_warp(before, count_bits((alike - 1) & ~alike)) + earlier;
    }

    template <class T> static DEVICE T sum_before(T own)
    {
        Sum<T> carry;
        T through = own;
        Scan<Block<1, RADIX, NEIGHBOURS_SHARE_A_ROW, 2>, 1, 1, 1>::tile(&carry, &through);
        return through - own;
    }

    DEVICE Index look_back(Index tile) const
    {
        for (uint64 total = 0;;) {
            uint64 entries[TILES_AT_A_LOOK];
            UNROLLED(n, TILES_AT_A_LOOK)
                entries[n] = load_posted(entry(tile > (Index)n ? tile - n - 1 : 0));
            UNROLLED(n, TILES_AT_A_LOOK) {
                if (entries[n] == 0)
                    break;
                total += entries[n] % OWN;
                tile--;
                if (entries[n] >= THROUGH)
                    return (Index)total;
            }
            if (entries[0] == 0)
                keep_waiting();
        }
    }
};
