// A tile's part of a tensor in shared memory. The block moves it in the order that it has in the
// tensor, and threads then take their elements in any other. Callers place the barriers.
#pragma once

#include "memory.cuh"

// Room for a span of `Capacity` elements and for the rest of the vectors at its ends.
template <class T, int Capacity> struct alignas(16) SpanRoom {
    T elements[Capacity + 32 / sizeof(T)];
};

// Consecutive elements, as of many short rows.
template <class T, class Index, int Threads> struct Span {
    static constexpr int LANES = 16 / sizeof(T);
    T *elements;
    Index first;
    Index last;

    DEVICE T &operator[](Index index) const
    {
        return elements[(uint32)(index - origin())];
    }

    DEVICE void begin_load(const T *buffer) const
    {
        ROLLED
        for (Index at = origin() + threadIdx.x * LANES; at <= last; at += Threads * LANES)
            begin_copy(&(*this)[at], buffer + at);
    }

    DEVICE void store(T *buffer) const
    {
        ROLLED
        for (Index at = origin() + threadIdx.x * LANES; at <= last; at += Threads * LANES)
            store_vector(buffer + at, load_vector<LANES>(&(*this)[at]),
                         LaneSet<LANES>::within((Index)(at - first), (Index)(last + 1 - first)));
    }

  private:
    DEVICE Index origin() const
    {
        return first - first % LANES;
    }
};

enum FillOrder {
    FILL_ALONG_LINES,
    FILL_ACROSS_LINES,
};

// A rectangle. The padding puts the elements that a warp wants at once in different banks.
template <class T, int Lines, int Width, int Padding> struct alignas(16) Panel {
    T elements[Lines][Width + Padding];

    // `locate(line, column)` gives an index in the buffer, from which `Unit` columns follow. What
    // lies outside the ranges becomes zero.
    template <int Threads, FillOrder Order, int Unit, class Index, class Locate>
    DEVICE void fill(const T *buffer, Range<Index> lines, Range<Index> columns, Locate locate)
    {
        constexpr int UNITS = Lines * Width / Unit;
        constexpr int TURNS = (UNITS + Threads - 1) / Threads;
        Shifted<T, Unit> units[TURNS];
        UNROLLED(turn, TURNS) {
            const uint32 n = turn * Threads + threadIdx.x;
            const Index line = lines.first + line_of<Order, Unit>(n);
            const Index column = columns.first + column_of<Order, Unit>(n);
            if ((UNITS % Threads == 0 || n < UNITS) && line < lines.end && column < columns.end)
                units[turn].load(buffer, locate(line, column),
                                 LaneSet<Unit>::within(column, columns.end));
        }
        UNROLLED(turn, TURNS) {
            const uint32 n = turn * Threads + threadIdx.x;
            if (UNITS % Threads == 0 || n < UNITS)
                store_vector(&elements[line_of<Order, Unit>(n)][column_of<Order, Unit>(n)],
                             units[turn].vector());
        }
    }

  private:
    template <FillOrder Order, int Unit> static DEVICE uint32 line_of(uint32 n)
    {
        return Order == FILL_ALONG_LINES ? n / (Width / Unit) : n % Lines;
    }

    template <FillOrder Order, int Unit> static DEVICE uint32 column_of(uint32 n)
    {
        return (Order == FILL_ALONG_LINES ? n % (Width / Unit) : n / Lines) * Unit;
    }
};
