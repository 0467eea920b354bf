/* x[...], for tensors and for tuples such as x.shape, and the functions that index by arrays. */
#include <inttypes.h>

#include "engine/language/algorithms/sorting.h"
#include "engine/language/functions/groups.h"
#include "engine/language/values/gathers.h"
#include "engine/language/values/lists.h"

/* Python allows slice bounds of any size. Past this they all act alike, and sums cannot overflow.
 */
#define FAR_BOUND (INT64_C(1) << 61)

static int64_t read_bound(struct translation *t, struct value bound)
{
    if (!value_is_integer(bound))
        return read_integer(t, bound, "a slice bound");
    return (int64_t)MAX(MIN(bound.number.integer, FAR_BOUND), -FAR_BOUND);
}

static int64_t read_end(struct translation *t, struct value bound, int64_t size, int64_t step)
{
    const int64_t given = read_bound(t, bound);
    const int64_t position = given < 0 ? given + size : given;
    const int64_t shift = step < 0 ? -1 : 0;
    return MAX(MIN(position, size + shift), shift);
}

static struct slice read_slice(struct translation *t, struct value slice, int64_t size)
{
    const struct value *parts = slice.items;
    const int64_t step = value_is_given(parts[2]) ? read_bound(t, parts[2]) : 1;
    if (step == 0) {
        refuse(t, "a slice's step cannot be 0");
        return (struct slice){0};
    }
    int64_t start = step > 0 ? 0 : size - 1;
    int64_t stop = step > 0 ? size : -1;
    if (value_is_given(parts[0]))
        start = read_end(t, parts[0], size, step);
    if (value_is_given(parts[1]))
        stop = read_end(t, parts[1], size, step);

    const int64_t length = step > 0 ? stop - start : start - stop;
    if (length <= 0)
        return (struct slice){0, 1, 0};
    const int64_t count = (length - 1) / imaxabs(step) + 1;
    return (struct slice){start, count > 1 ? step : 1, count};
}

static int64_t read_position(struct translation *t, struct value index, int64_t size)
{
    const int64_t position = read_integer(t, index, "an index");
    if (position < -size || position >= size)
        refuse(t, "index %" PRId64 " is out of range for size %" PRId64, position, size);
    if (failed(t))
        return 0;
    return position < 0 ? position + size : position;
}

static struct value read_indexes(struct translation *t, struct value value)
{
    const bool is_empty_list = value_is_sequence(value) && value.count == 0;
    const struct value indexes =
        is_empty_list ? list_to_tensor(t, value, &(fw_dtype){FW_INT64}) : value_to_tensor(t, value);
    if (value_dtype(indexes) == FW_BOOL)
        return refuse(t, "x[mask] would have a shape that depends on data; use where(mask, x, 0)");
    if (value_is_float(indexes))
        return refuse(t, "indexes must be integers, not %s", fw_dtype_name(value_dtype(indexes)));
    return indexes;
}

static struct value index_sequence(struct translation *t, struct value sequence, struct value index)
{
    if (index.kind != VALUE_SLICE) {
        const int64_t position = read_position(t, index, (int64_t)sequence.count);
        return failed(t) ? FAILURE : sequence.items[position];
    }
    const struct slice slice = read_slice(t, index, (int64_t)sequence.count);
    const struct value part = value_new_sequence(t, sequence.kind, (size_t)slice.count);
    for (size_t i = 0; i < part.count; i++)
        part.items[i] = sequence.items[slice.start + (int64_t)i * slice.step];
    return part;
}

/* Checks that the items fit the shape, and returns how many of its axes they leave out. */
static int64_t count_unindexed_axes(struct translation *t, const struct shape *shape,
                                    const struct value *items, size_t count)
{
    int64_t indexed = 0;
    int64_t rank = shape->rank;
    size_t ellipses = 0;
    for (size_t i = 0; i < count; i++) {
        const enum value_kind kind = items[i].kind;
        ellipses += kind == VALUE_ELLIPSIS;
        rank += kind == VALUE_NONE;
        indexed += kind != VALUE_ELLIPSIS && kind != VALUE_NONE;
        rank -= kind == VALUE_NUMBER;
    }
    if (ellipses > 1)
        refuse(t, "an index can have only one '...'");
    else if (indexed > shape->rank)
        refuse(t, "too many indexes for shape %s: %" PRId64, shape_print(shape).text, indexed);
    else
        require_rank(t, (size_t)rank);
    return shape->rank - indexed;
}

struct view {
    const struct shape *source;
    int axis; /* The next one of `source`. */
    struct slice slices[FW_MAX_RANK];
    struct shape shape;
    struct value arrays[FW_MAX_RANK]; /* For each axis of `shape`, if an array indexes it. */
    int64_t arrays_at;                /* Where the arrays' axes go in the result; -1 without. */
};

static void keep_slice(struct view *view, struct slice slice)
{
    view->slices[view->axis++] = slice;
    view->shape.sizes[view->shape.rank++] = slice.count;
}

static void keep_whole_axes(struct view *view, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        keep_slice(view, (struct slice){0, 1, view->source->sizes[view->axis]});
}

static bool is_array(struct value item)
{
    return item.kind == VALUE_TENSOR || value_is_sequence(item);
}

/* NumPy's rule, in which an integer counts as an array: indexes side by side give their axes in
 * their own place, and any others in front. */
static bool arrays_are_adjacent(const struct value *items, size_t count)
{
    size_t runs = 0;
    for (size_t i = 0, in_run = false; i < count; i++) {
        const bool picks = is_array(items[i]) || items[i].kind == VALUE_NUMBER;
        runs += picks && !in_run;
        in_run = picks;
    }
    return runs == 1;
}

/* Arrays leave their axes whole for now. */
static void apply_item(struct translation *t, struct view *view, struct value item,
                       int64_t unindexed)
{
    if (item.kind == VALUE_ELLIPSIS) {
        keep_whole_axes(view, unindexed);
    } else if (item.kind == VALUE_NONE) {
        view->shape.sizes[view->shape.rank++] = 1;
    } else if (item.kind == VALUE_SLICE) {
        keep_slice(view, read_slice(t, item, view->source->sizes[view->axis]));
    } else if (is_array(item)) {
        view->arrays_at = view->arrays_at < 0 ? view->shape.rank : view->arrays_at;
        view->arrays[view->shape.rank] = read_indexes(t, item);
        keep_whole_axes(view, 1);
    } else {
        const int64_t position = read_position(t, item, view->source->sizes[view->axis]);
        view->slices[view->axis++] = (struct slice){position, 1, 1};
    }
}

static struct value index_tensor(struct translation *t, struct value x, const struct value *items,
                                 size_t count)
{
    struct view view = {.source = value_shape(x), .arrays_at = -1};
    const int64_t unindexed = count_unindexed_axes(t, view.source, items, count);
    for (size_t i = 0; i < count && !failed(t); i++)
        apply_item(t, &view, items[i], unindexed);
    if (failed(t))
        return FAILURE;
    keep_whole_axes(&view, view.source->rank - view.axis);
    x = sorting_slice(t, x, view.slices);
    if (!shape_equal(value_shape(x), &view.shape))
        x = value_reshape(t, x, &view.shape);
    if (view.arrays_at < 0)
        return x;
    return value_gather(t, x, view.arrays, arrays_are_adjacent(items, count) ? view.arrays_at : 0);
}

static struct value build_getitem(struct call *call)
{
    const struct value x = call->args[0];
    const struct value index = call->args[1];
    if (value_is_sequence(x))
        return index_sequence(call->t, x, index);
    if (x.kind != VALUE_TENSOR)
        return refuse(call->t, "%s cannot be indexed", value_describe(x).text);
    return index.kind == VALUE_TUPLE ? index_tensor(call->t, x, index.items, index.count)
                                     : index_tensor(call->t, x, &index, 1);
}

static struct value build_take(struct call *call)
{
    struct translation *t = call->t;
    struct value arrays[FW_MAX_RANK] = {0};
    const int64_t axis = read_axis_or_flatten(t, call->args[2], &call->args[0]);
    arrays[axis] = read_indexes(t, call->args[1]);
    return value_gather(t, call->args[0], arrays, axis);
}

static struct value build_take_along_axis(struct call *call)
{
    struct translation *t = call->t;
    const int64_t axis = read_axis_or_flatten(t, call->args[2], &call->args[0]);
    return value_gather_along(t, call->args[0], read_indexes(t, call->args[1]), axis);
}

static const struct function functions[] = {
    {{"getitem"},
     "obj, index",
     "obj[index], as a node list spells it.",
     RULE_NONE,
     .build = build_getitem},
    {{"take"},
     "x, indices, axis=None",
     "The elements at integer indexes along an axis; with None, of x flattened.",
     RULE_TENSOR,
     build_take,
     .is_method = true},
    {{"take_along_axis"},
     "x, indices, axis=-1",
     "The same with its own indexes for each slice, such as argmax gives.",
     RULE_TENSOR,
     .build = build_take_along_axis},
};

const struct function_group indexing_group = {"Indexing", functions, COUNT_OF(functions)};
