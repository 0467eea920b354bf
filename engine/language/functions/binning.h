/* The bins of a histogram along one dimension, with NumPy's edges to the last bit. */
#pragma once

#include "engine/language/functions/groups.h"

struct binning {
    struct translation *t;
    struct value edges; /* A run that needs them fails if they are not valid. */
    struct value inner; /* All but the first and the last, unchecked. */
    int64_t count;

    /* Of equal bins, edge i is i * step + first, computed in `dtype`. Otherwise `step` is None. */
    struct value first;
    struct value step;
    fw_dtype dtype;

    struct value low; /* The outer edges, which fail as `edges` do. */
    struct value high;
};

/* `bins` is a count or the edges. Without a `range`, equal bins span the tensor `x`. Their edges
 * are rounded to `dtype`, or to that of the range if it is wider. */
struct binning binning_read(struct translation *t, struct value x, struct value bins,
                            struct value range, fw_dtype dtype);

/* The bin of each element, or -1 if it has none. The last bin includes its upper edge. */
struct value binning_keys(const struct binning *binning, struct value x);
