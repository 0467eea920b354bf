// Combines reducers across a warp, a block and a cluster. The order is fixed at each level, so a
// result has the same bits on every run.
#pragma once

#include "types.cuh"

// A reducer's state in the form that moves between threads.
template <class State> union Words {
    static constexpr int count = (sizeof(State) + 3) / 4;
    uint32 words[count];
    State state;

    static DEVICE Words of(State state)
    {
        Words packed = {};
        packed.state = state;
        return packed;
    }
};

enum Neighbours {
    NEIGHBOURS_SHARE_A_ROW,
    NEIGHBOURS_HAVE_ADJACENT_ROWS,
};

enum Audience {
    TO_ALL_MEMBERS,
    TO_FIRST_MEMBER,
};

// A block of `Teams` teams, each with `Members` threads that share a row. Both are powers of two,
// unless each member is to count as a warp of its own. A thread has up to `Room` words to combine
// at a time.
template <int Teams, int Members, Neighbours Layout, int Room = 1> struct Block {
    static constexpr int teams = Teams;
    static constexpr int members = Members;
    static constexpr int member_stride = Layout == NEIGHBOURS_SHARE_A_ROW ? 1 : Teams;
    static constexpr int warp_room =
        WARP_THREADS % member_stride == 0 ? WARP_THREADS / member_stride : 1;
    static constexpr int members_in_warp = Members < warp_room ? Members : warp_room;
    static constexpr int warps = Members / members_in_warp;

    // Where all warps may as well combine, the kernel needs no code for shuffles under a branch.
    template <int Count, class R>
    static constexpr bool is_quick =
        R::is_symmetric &&members_in_warp > 1 && Count *warps <= 2 * members_in_warp;

    static DEVICE uint32 team()
    {
        return Layout == NEIGHBOURS_SHARE_A_ROW ? threadIdx.x / Members : threadIdx.x % Teams;
    }

    static DEVICE uint32 member()
    {
        return threadIdx.x / member_stride % Members;
    }

    // Leaves the team's totals of `Count` rows in every member, or only in the first. The whole
    // block must call it.
    template <int Count, Audience To = TO_ALL_MEMBERS, class R>
    static DEVICE void combine(R *reducers)
    {
        typename R::State totals[Count];
        UNROLLED(i, Count)
            totals[i] = across_warp<R>(reducers[i].total);
        if constexpr (warps > 1) {
            share<Count>(totals);
            if (To == TO_ALL_MEMBERS || is_quick<Count, R> || member() < members_in_warp)
                UNROLLED(i, Count)
                    totals[i] = across_warp<R>(take_turns<R>(i));
        }
        UNROLLED(i, Count)
            reducers[i].total = totals[i];
    }

    // The state of the member of this warp that is `ahead` of this one.
    template <class State> static DEVICE State take(State state, int ahead)
    {
        auto other = Words<State>::of(state);
        UNROLLED(w, other.count)
            other.words[w] = take_in_warp(other.words[w], threadIdx.x + ahead * member_stride);
        return other.state;
    }

    // The state of the member of this warp whose number differs by the bits of `distance`.
    template <class State> static DEVICE State exchange(State state, int distance)
    {
        auto other = Words<State>::of(state);
        UNROLLED(w, other.count)
            other.words[w] = exchange_in_warp(other.words[w], distance * member_stride);
        return other.state;
    }

    // Makes each warp's totals known to the others of the team, until the next call.
    template <int Count, class State> static DEVICE void share(const State *totals)
    {
        static_assert(Count * Words<State>::count <= Room);
        sync_block(); // The words shared before these have been read.
        UNROLLED(i, Count) {
            const auto packed = Words<State>::of(totals[i]);
            if (member() % members_in_warp == 0)
                UNROLLED(w, packed.count)
                    shared_word(i * packed.count + w, member() / members_in_warp) = packed.words[w];
        }
        sync_block();
    }

    template <class State> static DEVICE State shared_by(int warp, int i)
    {
        Words<State> packed;
        UNROLLED(w, packed.count)
            packed.words[w] = shared_word(i * packed.count + w, warp);
        return packed.state;
    }

  private:
    // Both of a pair merge in the same order, or members could differ in their last bits.
    template <class R> static DEVICE typename R::State across_warp(typename R::State state)
    {
        if constexpr (R::is_symmetric) {
            UNROLL
            for (int distance = 1; distance < members_in_warp; distance *= 2)
                state = R::merge(state, exchange(state, distance));
        } else {
            ROLLED
            for (int distance = 1; distance < members_in_warp; distance *= 2) {
                const auto other = exchange(state, distance);
                const bool is_upper = member() & distance;
                state = R::merge(is_upper ? other : state, is_upper ? state : other);
            }
        }
        return state;
    }

    // One array serves every reducer in the kernel.
    static DEVICE uint32 &shared_word(int word, int warp)
    {
        BLOCK_SHARED uint32 words[Room][warps][Teams];
        return words[word][warp][team()];
    }

    // Gives the members of each warp, between them, what all the team's warps have shared.
    template <class R> static DEVICE typename R::State take_turns(int i)
    {
        using State = typename R::State;
        const int first = member() % members_in_warp;
        State state = first < warps ? shared_by<State>(first, i) : R::identity();
        if constexpr (R::is_symmetric) {
            UNROLLED(turn, warps / members_in_warp - 1)
                state = R::merge(state, shared_by<State>(first + (turn + 1) * members_in_warp, i));
        } else {
            ROLLED
            for (int warp = first + members_in_warp; warp < warps; warp += members_in_warp)
                state = R::merge(state, shared_by<State>(warp, i));
        }
        return state;
    }
};

// One team of `Members` threads that spans a cluster of blocks, and holds one row.
template <int Blocks, int Members, int Room> struct Cluster : Courier<Blocks, Room> {
    static DEVICE uint32 team()
    {
        return 0;
    }

    static DEVICE uint32 member()
    {
        return blockIdx.x % Blocks * (Members / Blocks) + threadIdx.x;
    }

    // `turn` counts the calls before this one.
    template <class R> static DEVICE void combine(R *reducer, int turn)
    {
        static_assert(Members / Blocks > WARP_THREADS, "a trade needs the block's barrier");
        Block<1, Members / Blocks, NEIGHBOURS_SHARE_A_ROW, Room>::template combine<1>(reducer);
        auto packed = Words<typename R::State>::of(reducer->total);
        Courier<Blocks, Room>::trade(turn, packed.words);

        // Each run of `Blocks` threads now has every block's total.
        reducer->total = packed.state;
        Block<WARP_THREADS / Blocks, Blocks, NEIGHBOURS_SHARE_A_ROW>::template combine<1>(reducer);
    }
};
