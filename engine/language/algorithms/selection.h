/* Order statistics: the elements that would stand at given ranks if their rows were sorted. */
#pragma once

#include "engine/language/values/value.h"

/* Ranks often follow from how many elements are numbers, so a selection takes two steps. Its shapes
 * are those of `x` less the selected axes, and then one axis more. */
struct selection {
    struct value count; /* How many of each row are not NaN, as int64. The last axis has size 1. */

    /* The rest is private. */
    struct translation *t;
    struct value x;
    uint32_t axes;
    struct value keys;
    struct value first_counts;
    int64_t rank_count;
    int digit_bits; /* 0 if the keys are sorted instead. */
};

/* `axes` has a bit for each axis that rows lie along, and rows are not empty. `rank_count` is how
 * many ranks of each row will be taken in all. */
struct selection selection_begin(struct translation *t, struct value x, uint32_t axes,
                                 int64_t rank_count);

/* Replaces each of `ranks` with the elements there, in the dtype of `x`. Each is an int64 tensor
 * with the ranks for a row along its last axis; its other axes broadcast. A rank is below the
 * length of a row, and one that is not below `count` gives an unspecified value. */
void selection_take(const struct selection *selection, struct value *ranks, size_t count);
