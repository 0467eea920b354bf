#include "engine/language/functions/folding.h"

#include "engine/language/algorithms/sliding.h"

static struct value read_mask(struct translation *t, struct value where, const struct shape *shape)
{
    if (where.kind == VALUE_ABSENT || value_is_literally(where, 1))
        return NONE;
    where = value_to_tensor(t, where);
    if (value_dtype(where) != FW_BOOL)
        refuse(t, "where must be bool, not %s", fw_dtype_name(value_dtype(where)));
    return value_broadcast_to(t, where, shape);
}

struct reduction reduction_read(const struct call *call)
{
    struct translation *t = call->t;
    struct reduction r = {.t = t, .x = value_to_tensor(t, call->args[0])};
    const struct shape *shape = value_shape(r.x);
    const struct value axis = call_get(call, "axis");

    /* NumPy lets a scalar be reduced along its first or last axis. */
    if (shape->rank > 0 || !value_is_integer(axis) || axis.number.integer < -1 ||
        axis.number.integer > 0)
        r.axes = read_axes(t, axis, shape->rank);
    r.keeps_axes = read_flag(t, call_get(call, "keepdims"), "keepdims");
    r.mask = read_mask(t, call_get(call, "where"), shape);
    return r;
}

struct value reduction_fold(const struct reduction *r, enum op fold, struct value terms)
{
    if (value_is_given(r->mask))
        terms = value_select(r->t, r->mask, terms, value_identity(r->t, fold, value_dtype(terms)));
    return sliding_reduce(r->t, fold, terms, r->axes);
}

struct value reduction_count(const struct reduction *r)
{
    if (value_is_given(r->mask))
        return sliding_reduce(r->t, OP_ADD, value_convert(r->t, r->mask, FW_INT64), r->axes);
    const struct shape *shape = value_shape(r->x);
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (r->axes & axis_bit(axis))
            count *= shape->sizes[axis];
    }
    return value_of_size(count);
}

void reduction_require_elements(const struct reduction *r)
{
    const struct shape *shape = value_shape(r->x);
    for (int axis = 0; axis < shape->rank; axis++) {
        if ((r->axes & axis_bit(axis)) && shape->sizes[axis] == 0)
            refuse(r->t, "axis %d of shape %s is empty, so there is no answer", axis,
                   shape_print(shape).text);
    }
}

struct value reduction_finish(const struct reduction *r, struct value result)
{
    return r->keeps_axes ? result : value_drop_axes(r->t, result, r->axes);
}
