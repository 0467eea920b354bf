// Moving several elements in one instruction.
#pragma once

#include "positions.cuh"

// Adjacent elements, 16 bytes at most. Small ones stay packed in words until they are used: that
// saves registers, and nothing has to wait for a load before the next is issued.
template <class T, int Lanes> struct alignas(sizeof(T) * Lanes) Vector {
    static constexpr bool is_packed = sizeof(T) < 4 && sizeof(T) * Lanes >= 4;
    using Word = typename Choice<is_packed, uint32, T>::Type;
    static constexpr int per_word = sizeof(Word) / sizeof(T);

    Word words[Lanes / per_word];

    DEVICE T operator[](int lane) const
    {
        if constexpr (is_packed)
            return (T)(words[lane / per_word] >> lane % per_word * 8 * sizeof(T));
        else
            return words[lane];
    }

    // The lane must still be zero.
    DEVICE void set(int lane, T value)
    {
        if constexpr (is_packed)
            words[lane / per_word] |= ((uint32)value & ((1U << 8 * sizeof(T)) - 1))
                                      << lane % per_word * 8 * sizeof(T);
        else
            words[lane] = value;
    }
};

template <int Lanes, class T> DEVICE Vector<T, Lanes> load_vector(const T *first)
{
    return *(const Vector<T, Lanes> *)first;
}

template <int Lanes, class T> DEVICE void store_vector(T *first, Vector<T, Lanes> vector)
{
    *(Vector<T, Lanes> *)first = vector;
}

template <int Lanes, class T>
DEVICE void store_vector(T *first, Vector<T, Lanes> vector, LaneSet<Lanes> lanes)
{
    if (lanes.is_whole()) {
        store_vector(first, vector);
        return;
    }
    UNROLLED(lane, Lanes)
        if (lanes.has(lane))
            first[lane] = vector[lane];
}

// A vector that starts anywhere, as the aligned pieces that it lies across. Halves take one more
// load than wholes would, but fewer registers and moves. Loading it and taking it out are apart, so
// that other loads can be issued between them.
template <class T, int Lanes> struct Shifted {
    static constexpr int PIECE_LANES = sizeof(T) * Lanes > 8 ? Lanes / 2 : Lanes;
    static constexpr int PIECES = Lanes / PIECE_LANES + 1;
    using Whole = Vector<T, Lanes>;
    Vector<T, PIECE_LANES> pieces[PIECES] = {};
    uint32 shift = 0;

    // Touches no piece unless one of the `lanes` lies in it.
    template <class Index> DEVICE void load(const T *buffer, Index first, LaneSet<Lanes> lanes = {})
    {
        shift = first % PIECE_LANES;
        UNROLLED(p, PIECES)
            if (lanes.bits << shift & LaneSet<PIECE_LANES>::ALL << p * PIECE_LANES)
                pieces[p] =
                    load_vector<PIECE_LANES>(buffer + (Index)(first - shift + p * PIECE_LANES));
    }

    DEVICE Whole vector() const
    {
        constexpr int PIECE_WORDS = PIECE_LANES / Whole::per_word;
        constexpr int WORDS = Lanes / Whole::per_word;
        static_assert(PIECE_WORDS <= 2);
        typename Whole::Word words[WORDS + PIECE_WORDS];
        UNROLLED(w, WORDS + PIECE_WORDS)
            words[w] = pieces[w / PIECE_WORDS].words[w % PIECE_WORDS];
        if constexpr (PIECE_WORDS == 2)
            UNROLLED(w, WORDS + 1)
                words[w] = shift >= Whole::per_word ? words[w + 1] : words[w];

        Whole whole;
        UNROLLED(w, WORDS) {
            if constexpr (Whole::is_packed)
                whole.words[w] = shift_pair(words[w], words[w + 1], shift * 8 * sizeof(T) % 32);
            else
                whole.words[w] = words[w];
        }
        return whole;
    }
};

// The host fills it in. Each block asks the cache for one share of the bytes in a range.
struct Prefetch {
    uint64 first;
    uint64 end;
    uint64 share_in_256ths;

    DEVICE void from(const void *buffer, uint32 block) const
    {
        if (threadIdx.x != 0)
            return;
        const uint64 start = start_of(block);
        const uint64 stop = start_of(block + 1);
        if (start < stop && stop <= end)
            prefetch((const char *)buffer + start, (uint32)(stop - start));
    }

  private:
    DEVICE uint64 start_of(uint32 block) const
    {
        return (first + block * share_in_256ths / 256) / 16 * 16;
    }
};

// One check of a kernel. A thread reports the last index that failed it as it ends, and with one
// store, so that the number and the index belong together whichever thread is last.
struct Check {
    int64 *fault;
    int64 number;
    int64 bad_index = 0;
    bool has_failed = false;

    // A position that is safe to use.
    DEVICE int64 operator()(int64 position, int64 index, bool matters)
    {
        const bool fails = (position < 0) & matters;
        bad_index = fails ? index : bad_index;
        has_failed |= fails;
        return position < 0 ? 0 : position;
    }

    DEVICE ~Check()
    {
        if (has_failed)
            store_vector(fault, Vector<int64, 2>{{number, bad_index}});
    }
};
