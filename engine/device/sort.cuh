// Sorts a tile of unsigned keys with a bitonic network, or makes it of two longer runs that are
// sorted already. Meanwhile each thread has consecutive ranks, so most comparisons need no other.
#pragma once

#include "reducers.cuh"
#include "team.cuh"

// In each of `Steps`, a thread has `Run` consecutive places of its row. The whole block must call.
template <class Threads, int Steps, int Run, class Widest> class Sort
{
    static constexpr int KEYS = Steps * Run;
    static constexpr int THREADS = Threads::teams * Threads::members;
    static constexpr uint32 TILE = KEYS * Threads::members;

  public:
    template <class Key> static DEVICE void tile(Key *keys)
    {
        sort_own<KEYS>(keys);
        if constexpr (Threads::members > 1) {
            ROLLED
            for (int size = 2; size <= Threads::members; size *= 2) {
                trade<true>(keys, size - 1, size / 2);
                ROLLED
                for (int distance = size / 4; distance > 0; distance /= 2)
                    trade<false>(keys, distance, distance);
                order_halves<KEYS / 2>(keys);
            }
            deal(keys);
        }
    }

    // Takes the tile at `start` of a row, once the halves of each `run` keys have been merged. The
    // block is one team, and `run` is a power of two and at least a tile.
    template <class Key, class Index>
    static DEVICE void merge(Key *keys, const Key *row, Index start, Index run, Index size)
    {
        const Index first = start & ~(run - 1);
        const Index a_count = op_minimum<Index>(run / 2, size - first);
        const Index b_count = op_minimum<Index>(run / 2, size - first - a_count);
        const Key *const a = row + first;
        const Key *const b = a + a_count;
        const Index before = start - first;
        const uint32 count = (uint32)op_minimum<Index>(TILE, a_count + b_count - before);

        BLOCK_SHARED Index bounds[2];
        const uint32 warp = threadIdx.x / WARP_THREADS;
        sync_block();
        if (warp < 2) {
            const Index bound =
                search_as_warp<Index>(a, a_count, b, b_count, before + warp * count);
            if (threadIdx.x % WARP_THREADS == 0)
                bounds[warp] = bound;
        }
        sync_block();

        const uint32 from_a = (uint32)(bounds[1] - bounds[0]);
        UNROLLED(i, KEYS) {
            const uint32 place = op_minimum<uint32>(i * THREADS + threadIdx.x, count - 1);
            keys[i] = *(place < from_a ? a + (bounds[0] + place)
                                       : b + (before - bounds[0] + (place - from_a)));
        }
        UNROLLED(i, KEYS)
            by_place<Key>(i * THREADS + threadIdx.x) = keys[i];
        sync_block();
        merge_own(keys, from_a, count);
        deal(keys);
    }

  private:
    template <class Key> static DEVICE void order(Key &low, Key &high)
    {
        const Key lower = op_minimum(low, high);
        high = op_maximum(low, high);
        low = lower;
    }

    template <int Mask, class Key> static DEVICE void order_pairs(Key *keys)
    {
        UNROLLED(i, KEYS)
            if (i < (i ^ Mask))
                order(keys[i], keys[i ^ Mask]);
    }

    template <int Distance, class Key> static DEVICE void order_halves(Key *keys)
    {
        if constexpr (Distance > 0) {
            order_pairs<Distance>(keys);
            order_halves<Distance / 2>(keys);
        }
    }

    template <int Size, class Key> static DEVICE void sort_own(Key *keys)
    {
        if constexpr (Size > 1) {
            sort_own<Size / 2>(keys);
            order_pairs<Size - 1>(keys);
            order_halves<Size / 4>(keys);
        }
    }

    // One array serves every sort in the kernel, in two layouts that both spread over the banks.
    static DEVICE void *room()
    {
        BLOCK_SHARED Widest keys[(KEYS + 1) * (THREADS + 1)];
        return keys;
    }

    template <class Key> static DEVICE Key &by_thread(uint32 thread, uint32 i)
    {
        return ((Key *)room())[i * (THREADS + 1) + thread];
    }

    template <class Key> static DEVICE Key &by_place(uint32 place)
    {
        return ((Key *)room())[place + place / KEYS];
    }

    template <class Key> static DEVICE void share(const Key *keys)
    {
        sync_block();
        UNROLLED(i, KEYS)
            by_thread<Key>(threadIdx.x, i) = keys[i];
        sync_block();
    }

    // Compares each key with one of the member whose number differs by `mask`.
    template <bool Mirrored, class Key> static DEVICE void trade(Key *keys, int mask, int upper_bit)
    {
        Key others[KEYS];
        if (Threads::warps == 1 || mask < Threads::members_in_warp) {
            UNROLLED(i, KEYS)
                others[i] = Threads::exchange(keys[i], mask);
        } else {
            share(keys);
            UNROLLED(i, KEYS)
                others[i] = by_thread<Key>(threadIdx.x ^ mask * Threads::member_stride, i);
        }
        const bool is_upper = Threads::member() & upper_bit;
        UNROLLED(i, KEYS) {
            const Key other = others[Mirrored ? KEYS - 1 - i : i];
            keys[i] = (other < keys[i]) != is_upper ? other : keys[i];
        }
    }

    // Gives each thread the keys whose ranks are its places.
    template <class Key> static DEVICE void deal(Key *keys)
    {
        share(keys);
        const uint32 first_thread = threadIdx.x - Threads::member() * Threads::member_stride;
        UNROLLED(i, KEYS) {
            const uint32 rank = (i / Run * Threads::members + Threads::member()) * Run + i % Run;
            keys[i] =
                by_thread<Key>(first_thread + rank / KEYS * Threads::member_stride, rank % KEYS);
        }
    }

    // How many of the first `count` merged keys are from `a`. Each round waits for memory, so the
    // warp's threads all look at once.
    template <class Index, class Key>
    static DEVICE Index search_as_warp(const Key *a, Index a_count, const Key *b, Index b_count,
                                       Index count)
    {
        Index low = count > b_count ? count - b_count : 0;
        Index high = op_minimum(count, a_count);
        while (low < high) {
            const Index step = (high - low + WARP_THREADS - 1) / WARP_THREADS;
            const Index at = low + (threadIdx.x % WARP_THREADS + 1) * step - 1;
            Sum<uint32> taken;
            taken.add(at < high && a[at] <= b[count - 1 - at]);
            Block<1, WARP_THREADS, NEIGHBOURS_SHARE_A_ROW>::combine<1>(&taken);
            low += taken.total * step;
            high = op_minimum<Index>(high, low + step - 1);
        }
        return low;
    }

    // The first `middle` of the `end` keys in shared memory are one run, and the rest the other.
    template <class Key> static DEVICE void merge_own(Key *keys, uint32 middle, uint32 end)
    {
        const uint32 before = op_minimum<uint32>(threadIdx.x * KEYS, end);
        uint32 in_a = before > end - middle ? before - (end - middle) : 0;
        for (uint32 high = op_minimum(before, middle); in_a < high;) {
            const uint32 at = (in_a + high) / 2;
            const bool is_taken = by_place<Key>(at) <= by_place<Key>(middle + before - 1 - at);
            in_a = is_taken ? at + 1 : in_a;
            high = is_taken ? high : at;
        }
        uint32 in_b = middle + before - in_a;
        Key a = by_place<Key>(op_minimum(in_a, TILE - 1));
        Key b = by_place<Key>(op_minimum(in_b, TILE - 1));
        UNROLLED(i, KEYS) {
            const bool takes_b = (in_b < end) & ((in_a >= middle) | (b < a));
            keys[i] = takes_b ? b : a;
            in_a += !takes_b;
            in_b += takes_b;
            const Key next = by_place<Key>(op_minimum(takes_b ? in_b : in_a, TILE - 1));
            a = takes_b ? a : next;
            b = takes_b ? next : b;
        }
    }
};
