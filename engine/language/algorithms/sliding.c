/* The axis is cut into blocks as long as a window. Then each window is the end of one block and the
 * start of the next, and two scans give those. Unlike a difference of running sums, this adds only
 * the window's own terms, so it loses no accuracy, and a NaN stays in its own windows. */
#include "engine/language/algorithms/sliding.h"

#include "engine/graph/intern.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/lists.h"
#include "engine/language/values/primitives.h"

/* Shorter windows are folded sooner than the scans could be stored and read. */
#define SHORTEST_WINDOW 48
#define FEWEST_WINDOWS 16

#define MOST_NODES_VISITED 64

struct unwrapping {
    struct graph *graph;
    const struct node *window; /* The first that was met. All others must be like it. */
    int visits_left;
};

static bool is_constant(const struct node *node)
{
    for (int depth = 0; depth < MOST_NODES_VISITED && node_is_view(node); depth++)
        node = node->args[0];
    return node->kind == NODE_CONSTANT;
}

static bool has_only_windows(struct unwrapping *u, const struct node *node)
{
    if (--u->visits_left < 0)
        return false;
    if (node->kind == NODE_WINDOW) {
        u->window = u->window ? u->window : node;
        return node->axes == u->window->axes;
    }
    bool has_only = node_is_elementwise(node);
    for (int i = 0; has_only && i < node_arg_count(node); i++)
        has_only = has_only_windows(u, node->args[i]);
    return has_only || is_constant(node);
}

/* The same work on what the windows are of. */
static const struct node *unwrap(const struct unwrapping *u, const struct node *node)
{
    const struct shape *shape = &u->window->args[0]->type.shape;
    if (node->kind == NODE_WINDOW)
        return node->args[0];
    if (!node_is_elementwise(node)) {
        while (node_is_view(node))
            node = node->args[0];
        return graph_broadcast(u->graph, node, shape);
    }
    struct node moved = *node;
    moved.type.shape = *shape;
    for (int i = 0; i < node_arg_count(node); i++)
        moved.args[i] = unwrap(u, node->args[i]);
    return graph_intern(u->graph, moved);
}

struct windows {
    struct translation *t;
    enum op fold;
    struct value x;
    int64_t axis;
    int64_t length;
};

/* From `start` on, with the axis split into `count` blocks of `length`. */
static struct value take_blocks(const struct windows *w, int64_t start, int64_t count,
                                int64_t length)
{
    const struct value part =
        value_slice_axis(w->t, w->x, w->axis, (struct slice){start, 1, count * length});
    struct shape shape = *value_shape(value_insert_axes(w->t, part, axis_bit(w->axis)));
    shape.sizes[w->axis] = count;
    shape.sizes[w->axis + 1] = length;
    return value_reshape(w->t, part, &shape);
}

/* The first `width` windows of each of `count` blocks. There is one block, or it has all of its. */
static struct value fold_blocks(const struct windows *w, int64_t start, int64_t count,
                                int64_t width)
{
    struct translation *t = w->t;
    const int64_t within = w->axis + 1;
    struct value ends = value_flip_axis(t, take_blocks(w, start, count, w->length), within);
    ends = value_flip_axis(t, value_scan(t, w->fold, ends, within), within);
    ends = value_slice_axis(t, ends, within, (struct slice){0, 1, width});

    /* These begin with the last element of the block before, which `ends` has counted. */
    struct value starts = take_blocks(w, start + w->length - 1, count, width);
    const struct value is_later =
        value_truth(t, value_positions(t, width, within, value_shape(starts)->rank));
    starts = value_select(t, is_later, starts, value_identity(t, w->fold, value_dtype(starts)));
    starts = value_scan(t, w->fold, starts, within);

    struct shape shape = *value_shape(w->x);
    shape.sizes[w->axis] = count * width;
    return value_reshape(t, value_binary(t, w->fold, ends, starts), &shape);
}

struct value sliding_reduce(struct translation *t, enum op fold, struct value x, uint32_t axes)
{
    const struct shape *shape = value_shape(x);
    struct unwrapping u = {t->graph, .visits_left = MOST_NODES_VISITED};
    if (failed(t) || shape->rank < 2 || axes != axis_bit(shape->rank - 1) ||
        shape_count(shape) == 0 || shape->sizes[shape->rank - 1] < SHORTEST_WINDOW ||
        !has_only_windows(&u, x.node) || !u.window ||
        shape->sizes[__builtin_ctz(u.window->axes)] < FEWEST_WINDOWS)
        return value_reduce(t, fold, x, axes);

    const struct windows w = {t, fold, value_of_node(unwrap(&u, x.node)),
                              __builtin_ctz(u.window->axes), shape->sizes[shape->rank - 1]};
    const int64_t blocks = shape->sizes[w.axis] / w.length;
    const int64_t rest = shape->sizes[w.axis] % w.length;
    struct value parts[2];
    size_t count = 0;
    if (blocks > 0)
        parts[count++] = fold_blocks(&w, 0, blocks, w.length);
    if (rest > 0)
        parts[count++] = fold_blocks(&w, blocks * w.length, 1, rest);
    return failed(t) ? FAILURE : value_insert_axes(t, list_concat(t, parts, count, w.axis), axes);
}
