/* Reductions by key. They are atomic, yet have the same bits in every run. */
#pragma once

#include "engine/language/values/value.h"

struct grouping {
    struct value
        keys; /* Integers of shape (n,). Terms whose keys are not in [0, count) drop out. */
    int64_t count;
};

/* `terms` have shape (n, ...), and results (count, ...). */

/* Bools and integers add up as wrapping int64, and floats as float64. A float sum is as accurate as
 * `dtype` needs, relative to its own group's terms. The result is converted to `dtype`. */
struct value groups_sum(struct translation *t, struct grouping by, struct value terms,
                        fw_dtype dtype);

/* `fold` is minimum or maximum. An empty group gets the fold's identity. */
struct value groups_extreme(struct translation *t, struct grouping by, enum op fold,
                            struct value terms);
