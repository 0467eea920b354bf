/* Sorts, merges and tallies. */
#include <limits.h>

#include "engine/backend/cpu/loops/loops.h"

/* Fewer keys than this are put in place one by one. */
#define FEWEST_FOR_RADIX 48
#define RADIX (1 << CHAR_BIT)

SPECIALIZED uint64_t key_at(const void *keys, size_t key_bytes, size_t i)
{
    return key_bytes == sizeof(uint32_t) ? ((const uint32_t *)keys)[i]
                                         : ((const uint64_t *)keys)[i];
}

SPECIALIZED void set_key(void *keys, size_t key_bytes, size_t i, uint64_t key)
{
    if (key_bytes == sizeof(uint32_t))
        ((uint32_t *)keys)[i] = (uint32_t)key;
    else
        ((uint64_t *)keys)[i] = key;
}

SPECIALIZED void sort_few(void *keys, size_t key_bytes, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        const uint64_t key = key_at(keys, key_bytes, next);
        size_t at = next;
        for (; at > 0 && key_at(keys, key_bytes, at - 1) > key; at--)
            set_key(keys, key_bytes, at, key_at(keys, key_bytes, at - 1));
        set_key(keys, key_bytes, at, key);
    }
}

SPECIALIZED void sort_by_bytes(void *keys, void *spare, size_t key_bytes, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= key_at(keys, key_bytes, i) ^ key_at(keys, key_bytes, 0);

    void *from = keys;
    for (size_t shift = 0; shift < CHAR_BIT * key_bytes; shift += CHAR_BIT) {
        if ((differing >> shift) % RADIX == 0)
            continue;
        void *to = from == keys ? spare : keys;
        uint32_t starts[RADIX + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(key_at(from, key_bytes, i) >> shift) % RADIX + 1]++;
        for (size_t digit = 1; digit < RADIX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = key_at(from, key_bytes, i);
            set_key(to, key_bytes, starts[(key >> shift) % RADIX]++, key);
        }
        from = to;
    }
    if (from != keys)
        memcpy(keys, from, count * key_bytes);
}

static void keyed_sort(void *keys, void *spare, size_t key_bytes, size_t count)
{
    if (count < FEWEST_FOR_RADIX)
        sort_few(keys, key_bytes, count);
    else if (key_bytes == sizeof(uint32_t))
        sort_by_bytes(keys, spare, sizeof(uint32_t), count);
    else
        sort_by_bytes(keys, spare, sizeof(uint64_t), count);
}

/* The runs are the keys before `middle`, and those from there to `end`. */
SPECIALIZED void merge_from(void *out, const void *keys, size_t key_bytes, size_t start, size_t count,
                        size_t middle, size_t end)
{
    size_t in_a = start - MIN(start, end - middle);
    for (size_t high = MIN(start, middle); in_a < high;) {
        const size_t at = (in_a + high) / 2;
        if (key_at(keys, key_bytes, at) <= key_at(keys, key_bytes, middle + start - 1 - at))
            in_a = at + 1;
        else
            high = at;
    }
    size_t in_b = middle + start - in_a;
    size_t done = 0;
    for (; done < count && in_a < middle && in_b < end; done++) {
        const uint64_t a = key_at(keys, key_bytes, in_a);
        const uint64_t b = key_at(keys, key_bytes, in_b);
        set_key(out, key_bytes, done, MIN(a, b));
        in_a += a <= b;
        in_b += a > b;
    }
    memcpy((char *)out + done * key_bytes,
           (const char *)keys + (in_a < middle ? in_a : in_b) * key_bytes,
           (count - done) * key_bytes);
}

static void keyed_merge(void *out, const void *row, size_t key_bytes, size_t start, size_t count,
                 size_t run, size_t length)
{
    const size_t first = start - start % run;
    const void *keys = (const char *)row + first * key_bytes;
    const size_t end = MIN(run, length - first);
    const size_t middle = MIN(run / 2, end);
    if (key_bytes == sizeof(uint32_t))
        merge_from(out, keys, sizeof(uint32_t), start - first, count, middle, end);
    else
        merge_from(out, keys, sizeof(uint64_t), start - first, count, middle, end);
}

static void add_digits(uint64_t *entries, int64_t stride, struct digits digits)
{
    for (int i = 0; i < (int)COUNT_OF(digits.at); i++)
        if (digits.at[i] != 0)
            entries[(digits.first + i) * stride] += (uint64_t)digits.at[i];
}

static void keyed_tally(void *table, const struct store *store, const struct keyed_terms *terms)
{
 const struct keyed_terms lanes = *terms;
    const uint64_t key_count = (uint64_t)store->key_count;
    const int64_t stride = store->entry_stride;
    const int entries = tally_entries(lanes.dtype);
    const size_t term_bytes = (size_t)tally_term_bytes(lanes.dtype);
    const bool adds = store->fold == OP_ADD;
    for (size_t i = 0; i < lanes.count; i++) {
        if ((uint64_t)lanes.keys[i] >= key_count)
            continue;
        const size_t at = (size_t)(lanes.rows[i] + lanes.keys[i] * entries * stride);
        if (entries > 1) {
            const uint64_t bits = key_at(lanes.terms, term_bytes, i);
            add_digits((uint64_t *)table + at, stride,
                       term_bytes == sizeof(float) ? digits_of_float32((uint32_t)bits)
                                                   : digits_of_float64(bits));
        } else if (adds) {
            ((uint64_t *)table)[at] += key_at(lanes.terms, sizeof(uint64_t), i);
        } else {
            set_key(table, term_bytes, at,
                    MAX(key_at(table, term_bytes, at), key_at(lanes.terms, sizeof(uint64_t), i)));
        }
    }
}

static void keyed_spread(void *row, int64_t *next, const void *keys, size_t key_bytes, size_t count,
                  const struct value *spread)
{
    const uint64_t mask = (uint64_t)spread->constant.integer - 1;
    const uint32_t shift = spread->argument;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = key_at(keys, key_bytes, i);
        set_key(row, key_bytes, (size_t)next[key >> shift & mask]++, key);
    }
}

const struct keyed_loops EXPORTED(keyed) = {keyed_sort, keyed_merge, keyed_spread, keyed_tally};
