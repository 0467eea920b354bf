/* The algorithms here work along the last axis, with a few more axes of their own. */
#pragma once

#include "engine/language/values/value.h"

/* A view with `axes` last, as one. The others stay as they are, unless they are very many: then
 * they too become one. */
struct value rows_of(struct translation *t, struct value x, uint32_t axes);

/* Gives such rows, which may have changed in length, the other axes of `x` again. */
struct value rows_restore(struct translation *t, struct value rows, struct value x, uint32_t axes);

static inline int64_t rows_length(struct value rows)
{
    const struct shape *shape = value_shape(rows);
    return shape->rank > 0 ? shape->sizes[shape->rank - 1] : 1;
}

/* As graph_sort_keys. */
struct value rows_sort(struct translation *t, struct value keys, int lowest_bit, int end_bit);
