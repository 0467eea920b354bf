// Cells in shared memory that stand in for entries of a tally's table until the block ends. A part
// that finds no cell goes straight to the table. Folds are exact, so the result shows neither.
#pragma once

#include "types.cuh"

template <class Fold, class Index> struct Table {
    typename Fold::Entry *entries;
    Index first; // Of this thread's row.
    Index stride;
    Index keys;

    DEVICE Index locate(Index key, uint32 entry) const
    {
        return first + (key * Fold::ENTRIES + entry) * stride;
    }

    DEVICE void put(Index key, uint32 entry, typename Fold::Entry part) const
    {
        if (part != 0)
            Fold::to_entry(entries + locate(key, entry), part);
    }
};

// A tag says what its cells stand for. It goes to the first that asks, and 0 means nobody's.
template <class Tag> DEVICE bool holds_tag(Tag *tag, Tag wanted)
{
    const Tag holder = peek(tag);
    return holder == wanted || (holder == 0 && claim(tag, wanted));
}

// Cells for every key, for `Window` of its entries: the terms of a block are mostly of like size.
// There are `Columns` sets of them, at least one for each team, so that neighbours seldom collide.
template <class Threads, class Fold, class Index, int Window, int Columns> class CellsForAll
{
    using Cell = typename Fold::Cell;
    using Table = ::Table<Fold, Index>;
    static constexpr bool has_tags = Window < Fold::ENTRIES;
    static constexpr uint32 TAGS = 8;
    static constexpr uint32 HEADER_WORDS = has_tags ? 96 : 0;
    static_assert(Window <= TAGS && (!has_tags || TAGS + Fold::ENTRIES <= HEADER_WORDS));

  public:
    uint32 first_word;

    DEVICE uint32 word_count(const Table &table) const
    {
        return HEADER_WORDS + (uint32)table.keys * (Window * Columns * (uint32)sizeof(Cell) / 4);
    }

    DEVICE void put(const Table &table, Index key, uint32 entry, Cell part) const
    {
        const uint32 slot = has_tags ? claim_slot(entry) : 0;
        table.put(key, entry,
                  slot < Window ? Fold::to_cell(own(key) + slot * Columns, part) : part);
    }

    // Lets put_quickly take parts for `Count` entries from this one on, if all can have cells.
    template <int Count> DEVICE void open_route(uint32 entry) const
    {
        uint32 route = 1U << 31;
        for (int i = 0; i < Count && route; i++) {
            const uint32 slot = claim_slot(entry + i);
            route = slot < Window ? route | slot << 8 * i : 0;
        }
        claim(routes() + entry, route);
    }

    template <int Count>
    DEVICE bool put_quickly(const Table &table, Index key, uint32 entry, const Cell *parts) const
    {
        const uint32 route = peek(routes() + entry);
        if (route == 0)
            return false;
        Cell *const first = own(key);
        Cell overflows[Count];
        Cell any = 0;
        UNROLLED(i, Count)
            any |= overflows[i] =
                Fold::overflow(first + (route >> 8 * i & 0xff) * Columns, parts[i]);
        if (any < 0)
            UNROLLED(i, Count)
                table.put(key, entry + i, Fold::carry(overflows[i], parts[i]));
        return true;
    }

    DEVICE void empty_into(const Table &table) const
    {
        constexpr uint32 COPIES = Columns / Threads::teams;
        ROLLED
        for (uint32 n = Threads::member(); n < (uint32)table.keys * Window; n += Threads::members) {
            const Cell *const copies = cells() + n * Columns + Threads::team();
            typename Fold::Entry total = 0;
            UNROLL_BY_FOUR
            for (uint32 copy = 0; copy < COPIES; copy++)
                total = Fold::merge(total, copies[(n + copy) % COPIES * Threads::teams]);
            table.put(n / Window, has_tags ? tags()[n % Window] - 1 : 0, total);
        }
    }

  private:
    DEVICE uint32 *tags() const
    {
        return sized_shared() + first_word;
    }

    DEVICE uint32 *routes() const
    {
        return tags() + TAGS;
    }

    DEVICE Cell *cells() const
    {
        return (Cell *)(tags() + HEADER_WORDS);
    }

    DEVICE Cell *own(Index key) const
    {
        return cells() + threadIdx.x % Columns + (uint32)key * (Window * Columns);
    }

    // `Window` if all belong to other entries.
    DEVICE uint32 claim_slot(uint32 entry) const
    {
        uint32 slot = 0;
        while (slot < Window && !holds_tag(tags() + slot, entry + 1))
            slot++;
        return slot;
    }
};

// Where there are too many keys for that, the frequent ones come early enough to get a cell.
template <class Threads, class Fold, class Index, int Count> class CellsForSome
{
    using Cell = typename Fold::Cell;
    using Table = ::Table<Fold, Index>;

  public:
    uint32 first_word;

    DEVICE uint32 word_count(const Table &) const
    {
        return Count * (uint32)(sizeof(Index) + sizeof(Cell)) / 4;
    }

    DEVICE void put(const Table &table, Index key, uint32 entry, Cell part) const
    {
        const Index at = table.locate(key, entry);
        const uint32 slot = (uint32)(at ^ at / Count) % Count;
        const bool has_cell = holds_tag(tags() + slot, (Index)(at + 1));
        table.put(key, entry, has_cell ? Fold::to_cell(cells() + slot, part) : part);
    }

    template <int Parts> DEVICE void open_route(uint32) const
    {
    }

    template <int Parts>
    DEVICE bool put_quickly(const Table &table, Index key, uint32 entry, const Cell *parts) const
    {
        UNROLLED(i, Parts)
            if (parts[i] != 0)
                put(table, key, entry + i, parts[i]);
        return true;
    }

    DEVICE void empty_into(const Table &table) const
    {
        ROLLED
        for (uint32 slot = threadIdx.x; slot < Count; slot += Threads::teams * Threads::members)
            if (cells()[slot] != 0)
                Fold::to_entry(table.entries + (tags()[slot] - 1), cells()[slot]);
    }

  private:
    DEVICE Index *tags() const
    {
        return (Index *)(sized_shared() + first_word);
    }

    DEVICE Cell *cells() const
    {
        return (Cell *)(tags() + Count);
    }
};
