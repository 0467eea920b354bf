/* Functions that rearrange a tensor's elements without changing them. */
#include <inttypes.h>

#include "engine/language/algorithms/sorting.h"
#include "engine/language/functions/groups.h"
#include "engine/language/values/promotion.h"

static struct value build_reshape(struct call *call)
{
    struct translation *t = call->t;
    const struct shape *old = value_shape(call->args[0]);
    const struct shape requested = read_shape(t, call->args[1]);
    struct shape shape = requested;
    int64_t *unknown = NULL;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] != -1)
            continue;
        if (unknown)
            return refuse(t, "shape %s has more than one -1", shape_print(&requested).text);
        unknown = &shape.sizes[axis];
        *unknown = 1;
    }
    if (failed(t) || shape_check(&shape, t->error) != FW_OK)
        return FAILURE;

    const int64_t known = shape_count(&shape);
    if (unknown && known > 0)
        *unknown = shape_count(old) / known;
    if (shape_count(&shape) != shape_count(old) || (unknown && known == 0))
        return refuse(t, "shape %s cannot be reshaped to %s", shape_print(old).text,
                      shape_print(&requested).text);
    return value_reshape(t, call->args[0], &shape);
}

static struct value build_ravel(struct call *call)
{
    return value_flatten(call->t, call->args[0]);
}

static struct value permute(const struct call *call, const uint8_t *permutation)
{
    if (failed(call->t))
        return FAILURE;
    return value_of_node(graph_permute(call->t->graph, call->args[0].node, permutation));
}

static struct value build_permute_dims(struct call *call)
{
    const int64_t rank = value_shape(call->args[0])->rank;
    const struct value given = call_get(call, "axes");
    uint8_t permutation[FW_MAX_RANK] = {0};
    if (!value_is_given(given)) {
        for (int axis = 0; axis < rank; axis++)
            permutation[axis] = (uint8_t)(rank - 1 - axis);
        return permute(call, permutation);
    }

    const struct integers axes = read_axis_list(call->t, given, rank);
    if (axes.count != (size_t)rank)
        return refuse(call->t, "rank %" PRId64 " needs as many axes, not %zu", rank, axes.count);
    for (int axis = 0; axis < rank; axis++)
        permutation[axis] = (uint8_t)axes.items[axis];
    return permute(call, permutation);
}

static struct value swap_axes(const struct call *call, int64_t first, int64_t second)
{
    uint8_t permutation[FW_MAX_RANK] = {0};
    for (int axis = 0; axis < value_shape(call->args[0])->rank; axis++)
        permutation[axis] = (uint8_t)axis;
    permutation[first] = (uint8_t)second;
    permutation[second] = (uint8_t)first;
    return permute(call, permutation);
}

static struct value build_matrix_transpose(struct call *call)
{
    const struct shape *shape = value_shape(call->args[0]);
    if (shape->rank < 2)
        return refuse(call->t, "shape %s has fewer than two axes", shape_print(shape).text);
    return swap_axes(call, shape->rank - 2, shape->rank - 1);
}

static struct value build_swapaxes(struct call *call)
{
    const int64_t rank = value_shape(call->args[0])->rank;
    const int64_t first = read_axis(call->t, call->args[1], rank);
    return swap_axes(call, first, read_axis(call->t, call->args[2], rank));
}

static struct value build_moveaxis(struct call *call)
{
    const int64_t rank = value_shape(call->args[0])->rank;
    const struct integers sources = read_axis_list(call->t, call->args[1], rank);
    const struct integers destinations = read_axis_list(call->t, call->args[2], rank);
    if (sources.count != destinations.count)
        return refuse(call->t, "source and destination differ in length: %zu and %zu",
                      sources.count, destinations.count);

    uint8_t permutation[FW_MAX_RANK] = {0};
    uint32_t placed = 0;
    uint32_t filled = 0;
    for (size_t i = 0; i < sources.count; i++) {
        permutation[destinations.items[i]] = (uint8_t)sources.items[i];
        placed |= axis_bit(sources.items[i]);
        filled |= axis_bit(destinations.items[i]);
    }
    for (int axis = 0; axis < rank; axis++) {
        if (!(filled & axis_bit(axis))) {
            permutation[axis] = (uint8_t)__builtin_ctz(~placed);
            placed |= axis_bit(permutation[axis]);
        }
    }
    return permute(call, permutation);
}

static struct value build_expand_dims(struct call *call)
{
    const struct value axis = call->args[1];
    const size_t added = read_integers(call->t, axis, "an axis").count;
    const size_t rank = (size_t)value_shape(call->args[0])->rank + added;
    require_rank(call->t, rank);
    if (failed(call->t))
        return FAILURE;
    return value_insert_axes(call->t, call->args[0], read_axes(call->t, axis, (int64_t)rank));
}

static struct value build_squeeze(struct call *call)
{
    const struct shape *shape = value_shape(call->args[0]);
    uint32_t axes = read_axes(call->t, call->args[1], shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!(axes & axis_bit(axis)) || shape->sizes[axis] == 1)
            continue;
        if (value_is_given(call->args[1]))
            return refuse(call->t, "axis %d of shape %s does not have size 1", axis,
                          shape_print(shape).text);
        axes &= ~axis_bit(axis);
    }
    return value_drop_axes(call->t, call->args[0], axes);
}

static struct value build_flip(struct call *call)
{
    const struct shape *shape = value_shape(call->args[0]);
    const uint32_t axes = read_axes(call->t, call->args[1], shape->rank);
    struct slice slices[FW_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->sizes[axis];
        const bool flips = axes & axis_bit(axis) && size > 1;
        slices[axis] = flips ? (struct slice){size - 1, -1, size} : (struct slice){0, 1, size};
    }
    return sorting_slice(call->t, call->args[0], slices);
}

static struct value build_broadcast_to(struct call *call)
{
    const struct shape shape = read_shape(call->t, call->args[1]);
    return value_broadcast_to(call->t, call->args[0], &shape);
}

static struct value build_broadcast_arrays(struct call *call)
{
    const struct value tensors = read_tensors(call->t, call->args[0]);
    if (failed(call->t))
        return FAILURE;
    const struct shape shape = promote_shapes(call->t, tensors.items, tensors.count);
    for (size_t i = 0; i < tensors.count; i++)
        tensors.items[i] = value_broadcast(call->t, tensors.items[i], &shape);
    return tensors;
}

static struct value build_meshgrid(struct call *call)
{
    static const char *const choices[] = {"ij", "xy"};
    struct translation *t = call->t;
    const struct value grids = read_tensors(t, call->args[0]);
    const bool is_cartesian =
        read_choice(t, call->args[1], "indexing", choices, COUNT_OF(choices)) == 1 &&
        grids.count > 1;
    for (size_t i = 0; i < grids.count; i++) {
        const int64_t place = (int64_t)(is_cartesian && i < 2 ? 1 - i : i);
        grids.items[i] =
            value_spread_axes(t, value_flatten(t, grids.items[i]), &place, (int64_t)grids.count);
    }
    call->args[0] = grids;
    return read_flag(t, call->args[2], "sparse") ? grids : build_broadcast_arrays(call);
}

static struct value build_ix(struct call *call)
{
    struct translation *t = call->t;
    const struct value grids = read_tensors(t, call->args[0]);
    for (int64_t i = 0; i < (int64_t)grids.count; i++) {
        if (value_shape(grids.items[i])->rank != 1)
            return refuse(t, "each index must have one axis, not shape %s",
                          shape_print(value_shape(grids.items[i])).text);
        grids.items[i] = value_spread_axes(t, grids.items[i], &i, (int64_t)grids.count);
    }
    return grids;
}

static const struct function functions[] = {
    {{"reshape"},
     "x, shape, *, copy=None",
     "The elements in C order, in a new shape. One size may be -1.",
     RULE_TENSOR,
     build_reshape,
     .is_method = true},
    {{"ravel", "flatten"},
     "x",
     "The elements along one axis.",
     RULE_TENSOR,
     build_ravel,
     .is_method = true},
    {{"permute_dims", "transpose"},
     "x, axes=None",
     "The axes in a new order; by default, reversed.",
     RULE_TENSOR,
     build_permute_dims,
     .is_method = true},
    {{"T"}, "x", "The axes reversed.", RULE_TENSOR, build_permute_dims, .is_attribute = true},
    {{"mT"},
     "x",
     "matrix_transpose(x).",
     RULE_TENSOR,
     build_matrix_transpose,
     .is_attribute = true},
    {{"matrix_transpose"},
     "x",
     "The last two axes swapped.",
     RULE_TENSOR,
     .build = build_matrix_transpose},
    {{"swapaxes"},
     "x, axis1, axis2",
     "Two axes swapped.",
     RULE_TENSOR,
     build_swapaxes,
     .is_method = true},
    {{"moveaxis"},
     "x, source, destination",
     "Axes moved to new places.",
     RULE_TENSOR,
     .build = build_moveaxis},
    {{"expand_dims"}, "x, axis=0", "Adds axes of size 1.", RULE_TENSOR, .build = build_expand_dims},
    {{"squeeze"},
     "x, axis=None",
     "Drops axes of size 1.",
     RULE_TENSOR,
     build_squeeze,
     .is_method = true},
    {{"item"},
     "x",
     "The only element, with no axes.",
     RULE_TENSOR,
     .formula = "x.reshape(())",
     .is_method = true},
    {{"atleast_1d"},
     "x",
     "Adds a leading axis to a scalar.",
     RULE_TENSOR,
     .formula = "x.reshape((1,) * (1 - x.ndim) + x.shape)"},
    {{"atleast_2d"},
     "x",
     "Adds leading axes up to rank 2.",
     RULE_TENSOR,
     .formula = "x.reshape((1,) * (2 - x.ndim) + x.shape)"},
    {{"flip"}, "x, axis=None", "Reverses along axes.", RULE_TENSOR, .build = build_flip},
    {{"flipud"}, "x", "flip(x, 0).", RULE_TENSOR, .formula = "flip(x, 0)"},
    {{"fliplr"}, "x", "flip(x, 1).", RULE_TENSOR, .formula = "flip(x, 1)"},
    {{"broadcast_to"},
     "x, shape",
     "Stretches axes of size 1.",
     RULE_TENSOR,
     .build = build_broadcast_to},
    {{"broadcast_arrays"},
     "*arrays",
     "A tuple of the tensors, broadcast together.",
     RULE_NONE,
     .build = build_broadcast_arrays},
    {{"meshgrid"},
     "*arrays, indexing='xy', sparse=False",
     "A tuple of coordinate grids.",
     RULE_NONE,
     .build = build_meshgrid},
    {{"ix_"},
     "*arrays",
     "A tuple of indexes that picks every combination, as in x[ix_(rows, columns)].",
     RULE_NONE,
     .build = build_ix},
    {{"copy", "ascontiguousarray"},
     "x",
     "x, since no tensor ever changes.",
     RULE_TENSOR,
     .formula = "x",
     .is_method = true},
};

const struct function_group views_group = {"Views", functions, COUNT_OF(functions)};
