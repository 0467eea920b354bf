// A reducer is one thread's running `total` of a reduction. Terms come through `add`, in tiles of a
// few dozen at most, and the total is current after `end_tile`. Totals combine through `merge`, or
// many of them through `absorb`. Between tiles, `progress` is all that a new reducer needs to
// `resume` from.
#pragma once

#include "operations.cuh"

template <class Rule> struct Reducer : Rule {
    using State = decltype(Rule::identity());
    State total = Rule::identity();

    // Whether merge(a, b) has the bits of merge(b, a).
    static constexpr bool is_symmetric = true;

    DEVICE void absorb(State other)
    {
        total = Rule::merge(total, other);
    }

    DEVICE void add(State term)
    {
        absorb(term);
    }

    // For float sums only.
    DEVICE void add_product(State a, State b)
    {
        total = fma(a, b, total);
    }

    DEVICE void end_tile()
    {
    }

    DEVICE State result() const
    {
        return total;
    }

    DEVICE State progress() const
    {
        return total;
    }

    DEVICE void resume(State from)
    {
        total = from;
    }
};

// Also keeps what the last rounding of a sum added to it.
template <class Plain, class T> struct WithExcess : Plain {
    T excess = 0;

    struct Progress {
        typename Plain::State total;
        T excess;
    };

    DEVICE Progress progress() const
    {
        return {this->total, excess};
    }

    DEVICE void resume(Progress from)
    {
        this->total = from.total;
        excess = from.excess;
    }
};

#define FOLD(Name, operation, neutral)     \
    template <class T> struct Name##Rule { \
        static DEVICE T identity()         \
        {                                  \
            return neutral;                \
        }                                  \
        static DEVICE T merge(T a, T b)    \
        {                                  \
            return op_##operation(a, b);   \
        }                                  \
    };                                     \
    template <class T> using Name = Reducer<Name##Rule<T>>

FOLD(Sum, add, 0);
FOLD(Product, multiply, 1);
FOLD(Minimum, minimum, op_highest<T>());
FOLD(Maximum, maximum, op_lowest<T>());
FOLD(And, bitwise_and, (T)-1);
FOLD(Or, bitwise_or, 0);
FOLD(Xor, bitwise_xor, 0);

// NumPy's sum starts from +0, but its cumulative sum leaves a leading -0 as it is.
FOLD(RunningSum, add, op_negative((T)0));

// A float sum of any length. Compensating once a tile costs next to nothing, and unlike a float64
// total it also works for float64 terms.
template <class Plain> struct Compensated : WithExcess<Plain, typename Plain::State> {
    using T = typename Plain::State;
    T tile = Plain::identity();

    DEVICE void absorb(T other)
    {
        op_accumulate(&this->total, &this->excess, other);
    }

    DEVICE void add(T term)
    {
        tile += term;
    }

    DEVICE void add_product(T a, T b)
    {
        tile = fma(a, b, tile);
    }

    DEVICE void end_tile()
    {
        absorb(tile);
        tile = Plain::identity();
    }
};

// A float sum of a few tiles, which is accurate enough without the excess and its register.
template <class T> struct SumOfTiles : Sum<T> {
    T tile = 0;

    DEVICE void add(T term)
    {
        tile += term;
    }

    DEVICE void add_product(T a, T b)
    {
        tile = fma(a, b, tile);
    }

    DEVICE void end_tile()
    {
        this->absorb(tile);
        tile = 0;
    }
};

// A 64-bit sum of terms that take 17 bits at most, so that a tile of them fits in a word.
template <class T> struct SumOfSmall : Sum<T> {
    int32 tile = 0;

    DEVICE void add(T term)
    {
        tile += (int32)term;
    }

    DEVICE void end_tile()
    {
        this->absorb((T)tile);
        tile = 0;
    }
};

template <class T, class Index, bool Largest> struct ExtremeRule {
    struct Candidate {
        T value;
        Index position;
    };

    // It survives only if every element equals it, and then position 0 is the answer.
    static DEVICE Candidate identity()
    {
        return {Largest ? op_lowest<T>() : op_highest<T>(), 0};
    }

    static DEVICE Candidate merge(Candidate a, Candidate b)
    {
        const bool takes_b = op_outranks(Largest, b.value, a.value, b.position < a.position);
        return {takes_b ? b.value : a.value, takes_b ? b.position : a.position};
    }
};

template <class T, class Index, bool Largest>
struct Extreme : Reducer<ExtremeRule<T, Index, Largest>> {
    // Half the work of `add`, for a term that comes after all so far.
    DEVICE void add_next(T value, Index position)
    {
        auto &best = this->total;
        const bool takes = !(Largest ? value <= best.value : value >= best.value) &
                           op_equal(best.value, best.value);
        best.value = takes ? value : best.value;
        best.position = takes ? position : best.position;
    }

    DEVICE Index result() const
    {
        return this->total.position;
    }
};

template <class T, class Index> using ArgMinimum = Extreme<T, Index, false>;
template <class T, class Index> using ArgMaximum = Extreme<T, Index, true>;
