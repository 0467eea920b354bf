// Combines reducers across the blocks that share a row. Each leaves its totals in memory, and the
// last of a group to arrive collects them and goes on for the group, until one is left. The order
// of the terms does not depend on which arrives last.
#pragma once

#include "team.cuh"

// A thread has `Count` rows, and a state takes at most `StateWords`.
template <class Threads, int Count, int StateWords> class Meeting
{
    static constexpr uint32 GROUP = Threads::members < 2 ? 16 : 8 * Threads::members;
    static constexpr uint32 BLOCK_WORDS = Threads::teams * Count * StateWords;

    uint32 *words;
    uint32 *counters;
    uint32 splits;
    uint32 left;       // How many blocks are still there,
    uint32 rank;       // which of them this is,
    uint32 stride = 1; // and how many each stands for.

  public:
    // For block number `split` of those that share the rows of `tile`. Each brings a counter.
    DEVICE Meeting(uint32 *all_words, uint32 *all_counters, uint32 tile, uint32 split,
                   uint32 splits, uint32 reductions)
        : words(all_words + (uint64)tile * reductions * splits * BLOCK_WORDS),
          counters(all_counters + tile * splits), splits(splits), left(splits), rank(split)
    {
    }

    DEVICE bool has_all() const
    {
        return left == 1;
    }

    template <class R> DEVICE void publish(const R *reducers, int reduction) const
    {
        using Packed = Words<typename R::State>;
        UNROLLED(i, Count) {
            const Packed packed = Packed::of(reducers[i].total);
            UNROLLED(w, Packed::count)
                slot<Packed>(reduction, rank)[(i * Packed::count + w) * Threads::teams] =
                    packed.words[w];
        }
    }

    // True in the block that arrives last of its group, which can then read what they published.
    DEVICE bool arrives_last() const
    {
        sync_block();
        bool is_last = false;
        if (threadIdx.x == 0) {
            fence_device();
            is_last = arrive(counters + rank / GROUP, group_end() - group_start());
            fence_device();
        }
        return sync_block_any(is_last);
    }

    // Replaces each member's totals with its share of the group's.
    template <class R> DEVICE void collect(R *reducers, int reduction) const
    {
        using Packed = Words<typename R::State>;
        constexpr int IN_FLIGHT = (4 + Count * Packed::count - 1) / (Count * Packed::count);
        UNROLLED(i, Count)
            reducers[i].total = R::identity();
        ROLLED
        for (uint32 first = group_start() + Threads::member(); first < group_end();
             first += IN_FLIGHT * Threads::members) {
            Packed parts[IN_FLIGHT][Count];
            UNROLLED(n, IN_FLIGHT) {
                const uint32 other = first + n * Threads::members;
                const uint32 *from = slot<Packed>(reduction, other < group_end() ? other : first);
                UNROLLED(i, Count)
                    UNROLLED(w, Packed::count)
                        parts[n][i].words[w] =
                            load_coherent(from + (i * Packed::count + w) * Threads::teams);
            }
            UNROLLED(n, IN_FLIGHT)
                UNROLLED(i, Count)
                    reducers[i].total =
                        R::merge(reducers[i].total, first + n * Threads::members < group_end()
                                                        ? parts[n][i].state
                                                        : R::identity());
        }
    }

    DEVICE void go_on_for_group()
    {
        left = (left + GROUP - 1) / GROUP;
        rank /= GROUP;
        stride *= GROUP;
        counters += left;
    }

  private:
    DEVICE uint32 group_start() const
    {
        return rank - rank % GROUP;
    }

    DEVICE uint32 group_end() const
    {
        return left - group_start() < GROUP ? left : group_start() + GROUP;
    }

    // A group's totals take the place of those of its first block.
    template <class Packed> DEVICE uint32 *slot(int reduction, uint32 of_rank) const
    {
        static_assert(Packed::count <= StateWords);
        return words + (uint64)reduction * splits * BLOCK_WORDS + Threads::team() +
               (uint64)(of_rank * stride) * (Threads::teams * Count * Packed::count);
    }
};
