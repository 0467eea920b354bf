// Combines reducers across the blocks that share a row. Each leaves its totals in memory, and the
// last to arrive collects them, in an order that does not depend on which that is.
#pragma once

#include "team.cuh"

// A thread has `Count` rows, and a state takes at most `StateWords`.
template <class Threads, int Count, int StateWords> struct Meeting {
    uint32 *words;
    uint32 *counter;
    uint32 splits;

    // For the blocks that share the rows of tile number `tile`.
    static DEVICE Meeting of(uint32 *words, uint32 *counters, uint32 tile, uint32 splits,
                             uint32 reductions)
    {
        const uint64 totals = (uint64)tile * reductions * splits * Threads::teams * Count;
        return {words + totals * StateWords, counters + tile, splits};
    }

    template <class R> DEVICE void publish(const R *reducers, int reduction, uint32 split) const
    {
        using Packed = Words<typename R::State>;
        UNROLLED(i, Count) {
            const Packed packed = Packed::of(reducers[i].total);
            UNROLLED(w, Packed::count)
                slot<Packed>(reduction, split)[i * Packed::count + w] = packed.words[w];
        }
    }

    // True in the block that arrives last, which can then read what all have published.
    DEVICE bool arrives_last() const
    {
        sync_block();
        bool is_last = false;
        if (threadIdx.x == 0) {
            fence_device();
            is_last = arrive(counter, splits);
            fence_device();
        }
        return sync_block_any(is_last);
    }

    // Replaces each member's totals with its share of those published.
    template <class R> DEVICE void collect(R *reducers, int reduction) const
    {
        using Packed = Words<typename R::State>;
        constexpr int IN_FLIGHT = (8 + Count * Packed::count - 1) / (Count * Packed::count);
        UNROLLED(i, Count)
            reducers[i] = R();
        ROLLED
        for (uint32 first = Threads::member(); first < splits;
             first += IN_FLIGHT * Threads::members) {
            Packed parts[IN_FLIGHT][Count];
            UNROLLED(n, IN_FLIGHT) {
                const uint32 split = first + n * Threads::members;
                const uint32 *from = slot<Packed>(reduction, split < splits ? split : first);
                UNROLLED(i, Count)
                    UNROLLED(w, Packed::count)
                        parts[n][i].words[w] = load_coherent(from + i * Packed::count + w);
            }
            UNROLLED(n, IN_FLIGHT)
                UNROLLED(i, Count)
                    reducers[i].absorb(first + n * Threads::members < splits ? parts[n][i].state
                                                                             : R::identity());
        }
    }

  private:
    template <class Packed> DEVICE uint32 *slot(int reduction, uint32 split) const
    {
        static_assert(Packed::count <= StateWords);
        return words + (uint64)reduction * splits * Threads::teams * Count * StateWords +
               ((uint64)split * Threads::teams + Threads::team()) * Count * Packed::count;
    }
};
