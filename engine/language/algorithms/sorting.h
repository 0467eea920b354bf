/* Sorting, and the first or last few of a sorted order, which need no sort. */
#pragma once

#include "engine/language/values/value.h"

/* NaN counts as the largest value. In either direction, elements that are equal keep their order.
 */
struct ordering {
    const struct node *x;
    int64_t axis;
    bool is_descending;
    bool gives_positions; /* As int64, in place of the elements. */

    /* Otherwise sorted elements may have -0 below +0, and one NaN for another. That is faster. */
    bool keeps_bits;
};

/* The result has the shape of `x`, and remembers its ordering. */
struct value sorting_arrange(struct translation *t, struct ordering ordering);

/* As pick_or_slice. If `x` remembers an ordering then so does the result, and where that is
 * short, only it is found. */
struct value sorting_slice(struct translation *t, struct value x, const struct slice *slices);
