// Scans a tile. What comes before it in the row is either carried along by the block, which then
// takes all the row's tiles in turn, or learned from the blocks that took them, through a ledger.
#pragma once

#include "team.cuh"

struct NoLedger {
    template <class R> DEVICE void look_back(R *, const typename R::State *) const
    {
    }
};

// Tiles form groups of RADIX, those form groups of RADIX, and so on. Each tile posts the total of
// the largest group that ends with it, so all before a tile is a few groups of each size. Unlike a
// look-back that stops at whichever prefix is ready, this always adds the same terms in the same
// order, and its error grows only with the logarithm of the length.
//
// A block waits only for blocks before it in the grid, which the GPU has started by then.
template <class Threads, int Count> struct Ledger {
    static constexpr int LEVEL_BITS = Threads::members >= 256 ? 8 : Threads::members >= 64 ? 5 : 3;
    static constexpr uint32 RADIX = 1 << LEVEL_BITS;
    static constexpr uint32 MOST_LEVELS = (31 + LEVEL_BITS - 1) / LEVEL_BITS;
    static constexpr uint64 POSTED = 1ULL << 32;

    uint64 *entries; // Each holds one word, and POSTED. They start as zeros.
    uint32 tile;

    // Number `n` of those in `all`.
    template <int StateWords>
    static DEVICE Ledger of(uint64 *all, uint64 n, uint32 tile, uint32 tiles)
    {
        return {all + n * tiles * (Threads::teams * Count * StateWords), tile};
    }

    // Sets the carries to the fold of all earlier tiles, given this one's totals.
    template <class R> DEVICE void look_back(R *carries, const typename R::State *totals) const
    {
        uint32 ended = 0;
        while (digit(ended) == RADIX - 1)
            ended++;
        uint32 levels = ended;
        while (levels < MOST_LEVELS && tile >> levels * LEVEL_BITS)
            levels++;
        // Later tiles wait for this one's entry, so it first asks only for what that takes.
        ROLLED
        for (int round = 0; round < 2; round++) {
            if (round > 0 || ended > 0)
                gather(carries, round > 0 ? ended : 0, round > 0 ? levels : ended);
            if (round == 0 && Threads::member() == 0)
                UNROLLED(i, Count)
                    post_total(i, R::merge(carries[i].total, totals[i]));
        }
    }

  private:
    DEVICE uint32 digit(uint32 level) const
    {
        return (tile >> level * LEVEL_BITS) % RADIX;
    }

    template <class State> DEVICE uint64 *entry(uint32 of_tile, int i) const
    {
        const uint64 row = ((uint64)of_tile * Threads::teams + Threads::team()) * Count + i;
        return entries + row * Words<State>::count;
    }

    template <class State> DEVICE void post_total(int i, State total) const
    {
        const auto packed = Words<State>::of(total);
        UNROLLED(w, packed.count)
            post(entry<State>(tile, i) + w, POSTED | packed.words[w]);
    }

    template <class R> DEVICE void absorb_posted(R *reducers, uint32 of_tile) const
    {
        using State = typename R::State;
        Words<State> parts[Count];
        for (;;) {
            uint64 all = POSTED;
            UNROLLED(i, Count) {
                UNROLLED(w, Words<State>::count) {
                    const uint64 posted = load_posted(entry<State>(of_tile, i) + w);
                    parts[i].words[w] = (uint32)posted;
                    all &= posted;
                }
            }
            if (all)
                break;
            keep_waiting();
        }
        UNROLLED(i, Count)
            reducers[i].total = R::merge(reducers[i].total, parts[i].state);
    }

    // Adds to the carries the earlier groups of these levels.
    template <class R> DEVICE void gather(R *carries, uint32 first_level, uint32 end_level) const
    {
        R groups[Count];
        ROLLED
        for (uint32 n = Threads::member();; n += Threads::members) {
            uint32 level = first_level;
            uint32 group = n;
            for (; level < end_level && group >= digit(level); level++)
                group -= digit(level);
            if (level == end_level)
                break;
            const uint32 shift = level * LEVEL_BITS;
            absorb_posted(groups, (((tile >> shift) - digit(level) + group + 1) << shift) - 1);
        }
        Threads::template combine<Count>(groups);
        UNROLLED(i, Count)
            carries[i].total = R::merge(groups[i].total, carries[i].total);
    }
};

// In each of `Steps`, a thread has `Run` consecutive terms of each of `Count` rows.
template <class Threads, int Steps, int Count, int Run> struct Scan {
    static constexpr int IN_WARP = Threads::members_in_warp;

    // Each warp takes one stretch of the tile, so warps need to meet only once.
    static DEVICE uint32 place(int step)
    {
        return (Threads::member() / IN_WARP * Steps + step) * IN_WARP + Threads::member() % IN_WARP;
    }

    // Turns the terms into folds of all up to them. The whole block must call it. Terms past the
    // end of the row may hold anything, since they affect only what comes after them.
    template <class R, class Earlier = NoLedger>
    static DEVICE void tile(R *carries, typename R::State *terms, Earlier earlier = {})
    {
        typename R::State totals[Count];
        typename R::State before[Count];
        UNROLLED(i, Count) {
            totals[i] = before[i] = R::identity();
            UNROLLED(step, Steps)
                scan_warp<R>(terms + (step * Count + i) * Run, totals[i]);
        }
        if constexpr (Threads::warps > 1) {
            Threads::template share<Count>(totals);
            UNROLLED(i, Count)
                totals[i] = scan_block<R>(i, before[i]);
        }
        earlier.look_back(carries, totals);
        UNROLLED(n, Steps * Count * Run) {
            const int i = n / Run % Count;
            terms[n] = R::merge(R::merge(carries[i].total, before[i]), terms[n]);
        }
        UNROLLED(i, Count)
            carries[i].absorb(totals[i]);
    }

  private:
    // One step, which continues from `so_far`.
    template <class R, class State> static DEVICE void scan_warp(State *run, State &so_far)
    {
        UNROLLED(n, Run - 1)
            run[n + 1] = R::merge(run[n], run[n + 1]);
        const int rank = Threads::member() % IN_WARP;
        State through = run[Run - 1];
        UNROLL
        for (int distance = 1; distance < IN_WARP; distance *= 2) {
            const State earlier = Threads::take(through, -distance);
            if (rank >= distance)
                through = R::merge(earlier, through);
        }
        State before = so_far;
        if constexpr (IN_WARP > 1 && Run > 1) {
            const State earlier = Threads::take(through, -1);
            if (rank > 0)
                before = R::merge(so_far, earlier);
        }
        UNROLLED(n, Run - 1)
            run[n] = R::merge(before, run[n]);
        run[Run - 1] = so_far = R::merge(so_far, through);
        if constexpr (IN_WARP > 1)
            so_far = Threads::take(so_far, IN_WARP - 1 - rank);
    }

    // Returns the fold of all warps' totals, and sets `before` to that of the earlier ones.
    template <class R, class State> static DEVICE State scan_block(int i, State &before)
    {
        State total = R::identity();
        UNROLLED(warp, Threads::warps) {
            if (warp == (int)(Threads::member() / IN_WARP))
                before = total;
            total = R::merge(total, Threads::template shared_by<State>(warp, i));
        }
        return total;
    }
};
