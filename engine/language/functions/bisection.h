/* Binary search in a table of one axis, unrolled in the graph and free of branches. */
#pragma once

#include "engine/language/functions/groups.h"

/* Where a value goes among entries that equal it. */
enum side {
    SIDE_LEFT,
    SIDE_RIGHT,
};

/* How many entries of the rising `table` come before each of `values`, NaN being the largest. The
 * result is int32 if that holds it, and at most the table's length even if that is not sorted. */
struct value bisection_count(struct translation *t, struct value table, struct value values,
                             enum side side);

/* Entries that put each of `values` on the same side as `table` does. Where the values are many
 * and float32, so are these, which spares each value a comparison in float64. */
struct value bisection_narrow(struct translation *t, struct value table, struct value values,
                              enum side side);

/* table[positions], with no check. */
struct value bisection_read(struct translation *t, struct value table, struct value positions);

/* Fails unless `table` is, or can be made, a tensor of one axis. */
struct value bisection_table(struct translation *t, struct value table, const char *what);
