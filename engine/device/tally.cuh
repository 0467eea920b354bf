// Folds terms into a table by their keys, with atomics on integers.
#pragma once

#include "cells.cuh"
#include "digits.h"
#include "operations.cuh"

// A fold's `to_cell` returns what the cell had no room for. Shared memory has fast atomics only for
// words, and serves one thread at a time where they collide.

struct AddsToEntries {
    using Entry = int64;
    static constexpr uint32 ENTRIES = 1;

    static DEVICE Entry merge(Entry a, Entry b)
    {
        return op_add(a, b);
    }

    static DEVICE void to_entry(Entry *entry, Entry part)
    {
        atomic_add((uint64 *)entry, (uint64)part);
    }
};

// A block has fewer than 2^32 terms. Adding a constant 1 is the one atomic that does not collide.
struct KeyedCount : AddsToEntries {
    using Cell = uint32;

    static DEVICE Entry to_cell(Cell *cell, Cell)
    {
        atomic_add(cell, 1U);
        return 0;
    }
};

struct KeyedIntegers : AddsToEntries {
    using Cell = int64;

    static DEVICE Entry to_cell(Cell *cell, Cell part)
    {
        const uint32 low = (uint32)part;
        const uint32 high = (uint32)(part >> 32) + (atomic_add((uint32 *)cell, low) + low < low);
        if (high != 0)
            atomic_add((uint32 *)cell + 1, high);
        return 0;
    }
};

template <class T> struct KeyedDigits : AddsToEntries {
    using Cell = int32;
    static constexpr uint32 ENTRIES = DIGITS_ENTRIES(sizeof(T));

    // Adds the part. The result is negative if that wrapped.
    static DEVICE Cell overflow(Cell *cell, Cell part)
    {
        const Cell old = (Cell)atomic_add((uint32 *)cell, (uint32)part);
        const Cell sum = op_add(old, part);
        return (sum ^ old) & (sum ^ part);
    }

    static DEVICE Entry carry(Cell overflow, Cell part)
    {
        return overflow >= 0 ? 0 : part < 0 ? -(1LL << 32) : 1LL << 32;
    }

    static DEVICE Entry to_cell(Cell *cell, Cell part)
    {
        return carry(overflow(cell, part), part);
    }
};

template <class T> struct KeyedMaximum {
    using Entry = T;
    using Cell = T;
    static constexpr uint32 ENTRIES = 1;

    static DEVICE T merge(T a, T b)
    {
        return op_maximum(a, b);
    }

    static DEVICE void to_entry(T *entry, T part)
    {
        atomic_maximum(entry, part);
    }

    // Few terms are the largest so far, and looking does not collide.
    static DEVICE T to_cell(T *cell, T part)
    {
        if (part > peek(cell))
            atomic_maximum(cell, part);
        return 0;
    }
};

// Takes each term as it comes. The whole block must construct it, and call `finish` at the end.
template <class Threads, class Fold, class Index, class Cells> class Tally
{
  protected:
    const Table<Fold, Index> table;
    const Cells cells;

    template <class Key> DEVICE bool is_in_table(Key key) const
    {
        return (typename Choice<sizeof(Key) == 8, uint64, Index>::Type) key < table.keys;
    }

  public:
    DEVICE Tally(Table<Fold, Index> table, Index first_word)
        : table(table), cells{(uint32)first_word}
    {
        for (uint32 word = threadIdx.x; word < cells.word_count(table);
             word += Threads::teams * Threads::members)
            sized_shared()[first_word + word] = 0;
        sync_block();
    }

    template <class Term, class Key> DEVICE void add(int, Term term, Key key, bool exists)
    {
        if (exists & is_in_table(key) & (term != 0))
            cells.put(table, (Index)key, 0, term);
    }

    DEVICE void end_tile()
    {
    }

    DEVICE void finish() const
    {
        sync_block();
        cells.empty_into(table);
    }
};

// Keeps a tile's terms, each in its slot, and adds them up first if all have one key.
template <class Threads, class Fold, class Index, class Cells, class Term, int Slots>
class TallyOfSums : public Tally<Threads, Fold, Index, Cells>
{
    using Base = Tally<Threads, Fold, Index, Cells>;
    using Base::cells;
    using Base::table;
    static constexpr int DIGITS = DIGITS_OF_FLOAT(sizeof(Term));
    static_assert(Slots <= DIGITS_MOST_IN_A_WORD);

    Term terms[Slots] = {};
    Index keys[Slots] = {};

  public:
    using Base::Base;

    template <class Key> DEVICE void add(int slot, Term term, Key key, bool exists)
    {
        terms[slot] = exists & this->is_in_table(key) ? term : 0;
        keys[slot] = (Index)key;
    }

    DEVICE void end_tile()
    {
        bool has_one_key = Slots > 1;
        UNROLLED(slot, Slots)
            has_one_key &= keys[slot] == keys[0];
        if (has_one_key)
            put_total();
        else
            UNROLLED(slot, Slots)
                if (terms[slot] != 0)
                    put(keys[slot], split(terms[slot]));
        UNROLLED(slot, Slots) {
            terms[slot] = 0;
            keys[slot] = 0;
        }
    }

  private:
    static DEVICE auto split(Term term)
    {
        if constexpr (!is_float<Term>)
            return (int64)term;
        else if constexpr (sizeof(Term) == sizeof(uint32))
            return digits_of_float32(reinterpret<uint32>(term));
        else
            return digits_of_float64(reinterpret<uint64>(term));
    }

    DEVICE void put_total() const
    {
        if constexpr (is_float<Term>) {
            put_total_of_floats();
        } else {
            int64 total = 0;
            UNROLLED(slot, Slots)
                total = op_add(total, split(terms[slot]));
            if (total != 0)
                put(keys[0], total);
        }
    }

    // Most terms of a tile have the same digits as its largest.
    DEVICE void put_total_of_floats() const
    {
        Term largest = 0;
        UNROLLED(slot, Slots)
            largest = fmax(largest, fabs(terms[slot]));
        digits total = {split(largest).first, {}};
        UNROLLED(slot, Slots) {
            const digits parts = split(terms[slot]);
            if (parts.first == total.first)
                UNROLLED(i, DIGITS)
                    total.at[i] += parts.at[i];
            else if (terms[slot] != 0)
                put_slowly(table, cells, keys[0], parts);
        }
        if (largest != 0)
            put(keys[0], total);
    }

    DEVICE void put(Index key, int64 term) const
    {
        cells.put(table, key, 0, term);
    }

    DEVICE void put(Index key, digits parts) const
    {
        if (!cells.template put_quickly<DIGITS>(table, key, parts.first, parts.at))
            put_slowly(table, cells, key, parts);
    }

    // Infinities get no cells, which they would take from digits. One of them is enough.
    static SELDOM_CALLED void put_slowly(Table<Fold, Index> table, Cells cells, Index key,
                                         digits parts)
    {
        const bool is_finite = parts.first < (int)Fold::ENTRIES - DIGITS_FOR_INFINITIES;
        UNROLLED(i, DIGITS) {
            const uint32 entry = parts.first + i;
            if (parts.at[i] != 0 && is_finite)
                cells.put(table, key, entry, parts.at[i]);
            else if (parts.at[i] != 0 && peek(table.entries + table.locate(key, entry)) == 0)
                table.put(key, entry, parts.at[i]);
        }
        if (is_finite)
            cells.template open_route<DIGITS>(parts.first);
    }
};
