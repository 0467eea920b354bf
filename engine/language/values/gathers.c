#include "engine/language/values/gathers.h"

#include "engine/language/values/axes.h"
#include "engine/language/values/primitives.h"
#include "engine/language/values/promotion.h"

struct gather {
    struct translation *t;
    struct value x;
    int64_t rank; /* Of the result. */

    /* For each axis of `x`, the indexes or else the positions that stand in for them. */
    struct value indexes[FW_MAX_RANK];
    struct gather_axis axes[FW_MAX_RANK];
    uint32_t whole;
};

static void keep_whole(struct gather *g, int64_t axis, int64_t result_axis)
{
    g->indexes[axis] = value_positions(g->t, value_shape(g->x)->sizes[axis], result_axis, g->rank);
    g->axes[axis].result_axis = result_axis;
    g->whole |= axis_bit(axis);
}

static struct value finish(struct gather *g)
{
    struct translation *t = g->t;
    const struct shape *source = value_shape(g->x);
    const struct shape shape = promote_shapes(t, g->indexes, (size_t)source->rank);
    if (failed(t) || shape_check(&shape, t->error) != FW_OK)
        return FAILURE;
    if (shape_count(&shape) == 0)
        return value_fill(t, value_of_integer(0), value_dtype(g->x), &shape);
    if (shape_count(source) == 0)
        return refuse(t, "shape %s is empty, so every index is out of range",
                      shape_print(source).text);

    const struct description context = translation_context(t, "");
    for (int axis = 0; axis < source->rank; axis++) {
        if (g->whole & axis_bit(axis))
            continue;
        const struct node *positions =
            graph_check_index(t->graph, g->indexes[axis].node, source->sizes[axis], context.text);
        g->axes[axis].positions = graph_broadcast(t->graph, positions, &shape);
    }
    return value_of_node(graph_gather_lazily(t->graph, g->x.node, g->axes));
}

struct value value_gather(struct translation *t, struct value x, const struct value *indexes,
                          int64_t at)
{
    struct gather g = {.t = t, .x = x};
    int64_t index_rank = 0;
    for (int axis = 0; axis < value_shape(x)->rank; axis++) {
        g.rank += indexes[axis].kind != VALUE_TENSOR;
        index_rank = MAX(index_rank, value_shape(indexes[axis])->rank);
    }
    g.rank += index_rank;
    require_rank(t, (size_t)g.rank);

    for (int axis = 0; axis < value_shape(x)->rank && !failed(t); axis++) {
        const int earlier = __builtin_popcount(g.whole);
        const uint32_t trailing = axis_bit(g.rank - at - index_rank) - 1;
        if (indexes[axis].kind == VALUE_TENSOR)
            g.indexes[axis] =
                value_insert_axes(t, indexes[axis], trailing << value_shape(indexes[axis])->rank);
        else
            keep_whole(&g, axis, earlier < at ? earlier : earlier + index_rank);
    }
    return finish(&g);
}

struct value value_gather_along(struct translation *t, struct value x, struct value indexes,
                                int64_t axis)
{
    struct gather g = {.t = t, .x = x, .rank = value_shape(x)->rank};
    if (value_shape(indexes)->rank != g.rank)
        return refuse(t, "indexes of shape %s need as many axes as shape %s has",
                      shape_print(value_shape(indexes)).text, shape_print(value_shape(x)).text);
    for (int other = 0; other < g.rank; other++) {
        if (other != axis)
            keep_whole(&g, other, other);
    }
    g.indexes[axis] = indexes;
    return finish(&g);
}
