// Lets a block stop in the middle of a loop, and go on in the next launch. Only its reducers are
// kept; it works all else out again. So the result has the same bits wherever it pauses.
#pragma once

#include "portion.h"
#include "positions.cuh"
#include "team.cuh"

// Each of a block's `Threads` has room for `Room` words.
template <int Threads, int Room> class Pause
{
    const portion &now;
    uint32 *next;          // Where the next pass's reducers lie,
    uint32 *own = nullptr; // and this one's.
    uint32 pass = 0;

  public:
    DEVICE Pause(const portion &now, uint32 *words)
        : now(now), next(words + (uint64)blockIdx.x * (Threads * Room) + threadIdx.x)
    {
    }

    // Begins a pass, with its reducers as the last launch left them.
    template <class... R> DEVICE void resume(uint32 in_pass, R &...reducers)
    {
        pass = in_pass;
        own = next;
        (recall(reducers), ...);
    }

    // What is due of the pass's loop.
    template <class Index> DEVICE Range<Index> part(Index size, Index stride) const
    {
        const uint64 end = pass < now.pass ? 0 : now.end_turn * stride;
        return {(Index)(now.first_turn * stride), end < size ? (Index)end : size};
    }

    // After the loop: true if the block is to leave.
    template <class... R> DEVICE bool is_due(const R &...reducers)
    {
        if (pass < now.pass || !now.pauses)
            return false;
        (keep(reducers), ...);
        return true;
    }

  private:
    template <class R> DEVICE void recall(R &reducer)
    {
        Words<decltype(reducer.progress())> packed;
        static_assert(packed.count <= 2 * Words<typename R::State>::count);
        if (pass < now.pass || now.first_turn > 0) {
            UNROLLED(w, packed.count)
                packed.words[w] = next[w * Threads];
            reducer.resume(packed.state);
        }
        next += packed.count * Threads;
    }

    template <class R> DEVICE void keep(const R &reducer)
    {
        const auto packed = Words<decltype(reducer.progress())>::of(reducer.progress());
        UNROLLED(w, packed.count)
            own[w * Threads] = packed.words[w];
        own += packed.count * Threads;
    }

    template <class R, int Count> DEVICE void recall(R (&reducers)[Count])
    {
        UNROLLED(i, Count)
            recall(reducers[i]);
    }

    template <class R, int Count> DEVICE void keep(const R (&reducers)[Count])
    {
        UNROLLED(i, Count)
            keep(reducers[i]);
    }
};
