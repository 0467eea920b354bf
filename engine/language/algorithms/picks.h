/* One element of each row, taken by a reduction. The kernel that scans or sorts the row can do that
 * too, and then the row need never be stored. */
#pragma once

#include "engine/language/values/value.h"

/* `positions` broadcasts to `x`, and has size 1 along `axis`, as the result does. */
struct value pick_along(struct translation *t, struct value x, struct value positions,
                        int64_t axis);

/* As graph_slice, but it picks where that takes one element from each row of a scan. */
struct value pick_or_slice(struct translation *t, struct value x, const struct slice *slices);
