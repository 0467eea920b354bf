/* Sorts, merges and tallies. */
#include <string.h>

#include "engine/backend/cpu/loops/loops.h"

/* A tally finds the places and digits of this many terms with vectors, and then adds each. */
#define TALLY_CHUNK 256

#ifdef __clang__ /* Its shuffles take only literal lanes. */
#define SHUFFLE(keys, lanes)                        \
    ({                                              \
        __typeof__(keys) moved = lanes;             \
        for (size_t lane = 0; lane < LANES; lane++) \
            moved[lane] = (keys)[moved[lane]];      \
        moved;                                      \
    })
#else
#define SHUFFLE __builtin_shuffle
#endif

#define TYPED(name) EXPANDED_NAME_IN(T, name)
#define T uint32_t
#include "engine/backend/cpu/loops/network_template.h"
#define T uint64_t
#include "engine/backend/cpu/loops/network_template.h"

static void sort(void *keys, size_t key_bytes, size_t count)
{
    if (key_bytes == sizeof(uint32_t))
        sort_uint32_t(keys, count);
    else
        sort_uint64_t(keys, count);
}

static void merge(void *out, const void *row, size_t key_bytes, size_t start, size_t count,
                  size_t run, size_t length)
{
    const size_t first = start - start % run;
    const void *keys = (const char *)row + first * key_bytes;
    const size_t end = MIN(run, length - first);
    const size_t middle = MIN(run / 2, end);
    if (key_bytes == sizeof(uint32_t))
        merge_uint32_t(out, keys, middle, end, start - first, count);
    else
        merge_uint64_t(out, keys, middle, end, start - first, count);
}

SPECIALIZED uint64_t word_at(const void *words, size_t word_bytes, size_t i)
{
    return word_bytes == sizeof(uint32_t) ? ((const uint32_t *)words)[i]
                                          : ((const uint64_t *)words)[i];
}

SPECIALIZED void set_word(void *words, size_t word_bytes, size_t i, uint64_t word)
{
    if (word_bytes == sizeof(uint32_t))
        ((uint32_t *)words)[i] = (uint32_t)word;
    else
        ((uint64_t *)words)[i] = word;
}

static void count_digits(int64_t *counts, const void *keys, size_t key_bytes, size_t count,
                         const struct value *spread)
{
    const uint64_t mask = (uint64_t)spread->constant.integer - 1;
    const uint32_t shift = spread->argument;
    for (size_t i = 0; i < count; i++)
        counts[word_at(keys, key_bytes, i) >> shift & mask]++;
}

/* Keys in shared memory may have changed since they were counted, and must stay in the row. */
static void spread(void *row, size_t length, int64_t *next, const void *keys, size_t key_bytes,
                   size_t count, const struct value *spread)
{
    const uint64_t mask = (uint64_t)spread->constant.integer - 1;
    const uint32_t shift = spread->argument;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = word_at(keys, key_bytes, i);
        const size_t place = (size_t)next[key >> shift & mask]++;
        const size_t at = MIN(place, length - 1);
        set_word(row, key_bytes, at, key);
        __builtin_prefetch((char *)row + at * key_bytes + CACHE_LINE_BYTES, 1);
    }
}

/* In these, a term whose place is negative has no key in the table. */

SPECIALIZED void tally_floats(size_t term_bytes, uint64_t *table, int64_t stride,
                              const int64_t *places, const void *terms, size_t count)
{
    int firsts[TALLY_CHUNK];
    int digits[3][TALLY_CHUNK];
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = word_at(terms, term_bytes, i);
        const struct digits split = term_bytes == sizeof(float) ? digits_of_float32((uint32_t)bits)
                                                                : digits_of_float64(bits);
        firsts[i] = split.first;
        digits[0][i] = split.at[0];
        digits[1][i] = split.at[1];
        digits[2][i] = split.at[2];
    }
    for (size_t i = 0; i < count; i++) {
        if (places[i] < 0)
            continue;
        uint64_t *entries = table + places[i] + firsts[i] * stride;
        entries[0] += (uint64_t)digits[0][i];
        entries[stride] += (uint64_t)digits[1][i];
        if (term_bytes == sizeof(double) && digits[2][i] != 0) /* Infinities have no third. */
            entries[2 * stride] += (uint64_t)digits[2][i];
    }
}

static void tally_sums(uint64_t *table, const int64_t *places, const uint64_t *terms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (places[i] >= 0)
            table[places[i]] += terms[i];
}

static void tally_maxima(size_t entry_bytes, void *table, const int64_t *places,
                         const uint64_t *terms, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const size_t at = (size_t)places[i];
        if (places[i] >= 0)
            set_word(table, entry_bytes, at, MAX(word_at(table, entry_bytes, at), terms[i]));
    }
}

static void tally(void *table, const struct store *store, const struct keyed_terms *block)
{
    const bool has_floats = dtype_kind(block->dtype) == KIND_FLOAT;
    const size_t term_bytes = (size_t)tally_term_bytes(block->dtype);
    const uint64_t key_count = (uint64_t)store->key_count;
    const uint64_t key_stride = (uint64_t)(tally_entries(block->dtype) * store->entry_stride);
    for (size_t done = 0; done < block->count; done += TALLY_CHUNK) {
        const size_t count = MIN(block->count - done, TALLY_CHUNK);
        int64_t places[TALLY_CHUNK];
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = (uint64_t)block->keys[done + i];
            const uint64_t place = (uint64_t)block->rows[done + i] + key * key_stride;
            places[i] = key < key_count ? (int64_t)place : -1;
        }

        const void *terms =
            (const char *)block->terms + done * (has_floats ? term_bytes : sizeof(uint64_t));
        if (has_floats && term_bytes == sizeof(float))
            tally_floats(sizeof(float), table, store->entry_stride, places, terms, count);
        else if (has_floats)
            tally_floats(sizeof(double), table, store->entry_stride, places, terms, count);
        else if (store->fold == OP_ADD)
            tally_sums(table, places, terms, count);
        else
            tally_maxima(term_bytes, table, places, terms, count);
    }
}

const struct keyed_loops EXPORTED(keyed) = {sort, merge, count_digits, spread, tally};
