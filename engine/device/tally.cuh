// Folds terms into a table by their keys. A thread first joins terms that follow each other with
// one key. What it has then goes to a cell in shared memory if there is one for it, and otherwise
// straight to the table. The folds are exact, so neither that nor their order shows in the result.
#pragma once

#include "digits.h"
#include "operations.cuh"

template <class Term, int Lowest, int Count> struct KeyedSum {
    using Entry = int64;
    using Cell = int32;
    using Run = typename Choice<is_float<Term>, float64,
                                typename Choice<Count == 1, int32, int64>::Type>::Type;
    static constexpr uint32 ENTRIES = Count;

    template <class T> static DEVICE T merge(T a, T b)
    {
        return op_add(a, b);
    }

    template <class Take> static DEVICE void split(Run run, Take take)
    {
        if constexpr (Count == 1) {
            take(0, run);
        } else {
            const digits parts = is_float<Term>
                                     ? digits_of_float(reinterpret<uint64>(run), {Lowest, Count})
                                     : digits_of_integer(reinterpret<int64>(run));
            UNROLLED(i, DIGITS_OF_A_TERM)
                if ((uint32)(parts.top - i) < Count)
                    take(parts.top - i, parts.at[i]);
        }
    }

    static DEVICE void to_entry(Entry *entry, Entry part)
    {
        atomic_add((uint64 *)entry, (uint64)part);
    }

    // Shared memory adds only words in hardware. Returns what overflowed.
    static DEVICE Entry to_cell(Cell *cell, Cell part)
    {
        const Cell old = (Cell)atomic_add((uint32 *)cell, (uint32)part);
        const Cell sum = op_add(old, part);
        return ((sum ^ old) & (sum ^ part)) < 0 ? (Entry)old + part - sum : 0;
    }
};

template <class T> struct KeyedMaximum {
    using Entry = T;
    using Cell = T;
    using Run = T;
    static constexpr uint32 ENTRIES = 1;

    static DEVICE T merge(T a, T b)
    {
        return op_maximum(a, b);
    }

    template <class Take> static DEVICE void split(Run run, Take take)
    {
        take(0, run);
    }

    static DEVICE void to_entry(T *entry, T part)
    {
        atomic_maximum(entry, part);
    }

    // Few terms are the largest so far, and looking costs less than an atomic does.
    static DEVICE T to_cell(T *cell, T part)
    {
        if (part > peek(cell))
            atomic_maximum(cell, part);
        return 0;
    }
};

// A tag says what its cells stand for. It goes to the first that asks, and 0 means nobody's.
template <class Tag> DEVICE bool holds_tag(Tag *tag, Tag wanted)
{
    const Tag holder = peek(tag);
    return holder == wanted || (holder == 0 && claim(tag, wanted));
}

template <class Fold, class Index> struct Table {
    typename Fold::Entry *entries;
    Index first; // Of this thread's row.
    Index stride;
    Index keys;

    DEVICE Index locate(Index key, uint32 entry) const
    {
        return first + (key * Fold::ENTRIES + entry) * stride;
    }
};

// Cells for every key, for `Window` of its entries: the terms of a block are mostly of like size.
// There are `Columns` sets of them, at least one for each team, so that neighbours seldom collide.
template <class Threads, class Fold, int Window, int Columns> struct CellsForAll {
    using Cell = typename Fold::Cell;
    static constexpr uint32 TAGS = 8;
    static constexpr bool has_tags = Window < Fold::ENTRIES;
    uint32 *words;

    template <class Table> DEVICE uint32 word_count(const Table &table) const
    {
        return TAGS + (uint32)table.keys * (Window * Columns * (uint32)sizeof(Cell) / 4);
    }

    template <class Table, class Index>
    DEVICE Cell *find(const Table &, Index key, uint32 entry) const
    {
        const uint32 slot = has_tags ? entry % Window : entry;
        if (has_tags && !holds_tag(words + slot, entry + 1))
            return nullptr;
        return cells() + ((uint32)key * Window + slot) * Columns + threadIdx.x % Columns;
    }

    template <class Table> DEVICE void empty_into(const Table &table) const
    {
        constexpr uint32 COPIES = Columns / Threads::teams;
        ROLLED
        for (uint32 n = Threads::member(); n < (uint32)table.keys * Window; n += Threads::members) {
            typename Fold::Entry total = 0;
            UNROLLED(copy, (int)COPIES)
                total = Fold::merge(
                    total, (typename Fold::Entry)cells()[n * Columns + Threads::team() +
                                                         (n + copy) % COPIES * Threads::teams]);
            const uint32 entry = has_tags ? words[n % Window] - 1 : n % Window;
            if (total != 0)
                Fold::to_entry(table.entries + table.locate(n / Window, entry), total);
        }
    }

  private:
    DEVICE Cell *cells() const
    {
        return (Cell *)(words + TAGS);
    }
};

// Where there are too many keys for that, frequent ones come early enough to get a cell.
template <class Threads, class Fold, class Index, int Count> struct CellsForSome {
    using Cell = typename Fold::Cell;
    uint32 *words;

    DEVICE uint32 word_count(const Table<Fold, Index> &) const
    {
        return Count * (uint32)(sizeof(Index) + sizeof(Cell)) / 4;
    }

    DEVICE Cell *find(const Table<Fold, Index> &table, Index key, uint32 entry) const
    {
        const Index at = table.locate(key, entry);
        const uint32 slot = (uint32)(at ^ at / Count) % Count;
        return holds_tag(tags() + slot, (Index)(at + 1)) ? cells() + slot : nullptr;
    }

    DEVICE void empty_into(const Table<Fold, Index> &table) const
    {
        ROLLED
        for (uint32 slot = threadIdx.x; slot < Count; slot += Threads::teams * Threads::members)
            if (cells()[slot] != 0)
                Fold::to_entry(table.entries + (tags()[slot] - 1), cells()[slot]);
    }

  private:
    DEVICE Index *tags() const
    {
        return (Index *)words;
    }

    DEVICE Cell *cells() const
    {
        return (Cell *)(tags() + Count);
    }
};

// The whole block must construct it, and must call `finish` after its last tile.
template <class Threads, class Fold, class Index, class Cells> class Tally
{
    const Table<Fold, Index> table;
    const Cells cells;
    Index run_key = 0;
    typename Fold::Run run = 0;

  public:
    DEVICE Tally(Table<Fold, Index> table, Index first_word)
        : table(table), cells{sized_shared() + first_word}
    {
        for (uint32 word = threadIdx.x; word < cells.word_count(table);
             word += Threads::teams * Threads::members)
            cells.words[word] = 0;
        sync_block();
    }

    template <class Term, class Key> DEVICE void add(Term term, Key key)
    {
        using Unsigned = typename Choice<sizeof(Key) == 8, uint64, Index>::Type;
        if ((Unsigned)key >= table.keys)
            return;
        if ((Index)key != run_key)
            end_tile();
        run_key = (Index)key;
        run = Fold::merge(run, (typename Fold::Run)term);
    }

    DEVICE void end_tile()
    {
        Fold::split(run, [&](uint32 entry, typename Fold::Cell part) {
            if (part == 0)
                return;
            auto *const cell = cells.find(table, run_key, entry);
            const typename Fold::Entry rest = cell ? Fold::to_cell(cell, part) : part;
            if (rest != 0)
                Fold::to_entry(table.entries + table.locate(run_key, entry), rest);
        });
        run = 0;
    }

    DEVICE void finish() const
    {
        sync_block();
        cells.empty_into(table);
    }
};
