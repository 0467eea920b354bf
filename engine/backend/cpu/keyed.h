/* Sorts, merges and tallies on blocks of lanes. Keys to sort are uint32 or uint64. */
#pragma once

#include "engine/plan/kernel.h"

/* `spare` has room for as many. */
void keyed_sort(void *keys, void *spare, size_t key_bytes, size_t count);

/* Writes `count` keys from `start` on of a row of `length`, once the halves of each `run` keys have
 * been merged. They lie within one such run. */
void keyed_merge(void *out, const void *row, size_t key_bytes, size_t start, size_t count,
                 size_t run, size_t length);

/* One element of each array for each lane. */
struct keyed_terms {
    const void *terms; /* Integers are widened to int64, */
    fw_dtype dtype;    /* from this. */
    const int64_t *keys;
    const int64_t *rows; /* The first entry of each lane's row. */
    size_t count;
};

void keyed_tally(void *table, const struct store *store, struct keyed_terms lanes);

/* Moves each key to the `next` place in the row for its digit. */
void keyed_spread(void *row, int64_t *next, const void *keys, size_t key_bytes, size_t count,
                  const struct value *spread);
