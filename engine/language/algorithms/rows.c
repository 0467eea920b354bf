#include "engine/language/algorithms/rows.h"

#include "engine/language/values/axes.h"
#include "engine/language/values/primitives.h"

#define SPARE_AXES 3

/* The sizes of the axes that are not among `axes`, and then `length`. */
static struct shape shape_of_rows(struct value x, uint32_t axes, int64_t length)
{
    const struct shape *old = value_shape(x);
    struct shape shape = {0};
    for (int axis = 0; axis < old->rank; axis++)
        if (!(axes & axis_bit(axis)))
            shape.sizes[shape.rank++] = old->sizes[axis];
    if (shape.rank < FW_MAX_RANK)
        shape.sizes[shape.rank] = length;
    shape.rank++;
    return shape;
}

struct value rows_of(struct translation *t, struct value x, uint32_t axes)
{
    const struct shape *old = value_shape(x);
    uint8_t permutation[FW_MAX_RANK] = {0};
    int others = 0;
    int last = (int)old->rank - __builtin_popcount(axes);
    int64_t length = 1;
    int64_t count = 1;
    for (int axis = 0; axis < old->rank; axis++) {
        const bool is_along = axes & axis_bit(axis);
        permutation[is_along ? last++ : others++] = (uint8_t)axis;
        *(is_along ? &length : &count) *= old->sizes[axis];
    }
    if (failed(t))
        return FAILURE;
    const struct shape shape = others + SPARE_AXES <= FW_MAX_RANK
                                   ? shape_of_rows(x, axes, length)
                                   : (struct shape){2, {count, length}};
    return value_reshape(t, value_of_node(graph_permute(t->graph, x.node, permutation)), &shape);
}

struct value rows_restore(struct translation *t, struct value rows, struct value x, uint32_t axes)
{
    const struct shape shape = shape_of_rows(x, axes, rows_length(rows));
    require_rank(t, (size_t)shape.rank);
    return value_reshape(t, rows, &shape);
}

struct value rows_sort(struct translation *t, struct value keys, int lowest_bit, int end_bit)
{
    return failed(t) ? FAILURE
                     : value_of_node(graph_sort_keys(t->graph, keys.node, lowest_bit, end_bit));
}
