/* Reductions by key. How many groups there are is an argument, since shapes never depend on data.
 */
#include "engine/language/algorithms/groups.h"
#include "engine/language/functions/groups.h"

/* Flattens the keys. Each that is out of range fails the run. */
static struct grouping read_grouping(struct translation *t, struct value keys, int64_t count)
{
    keys = value_flatten(t, keys);
    if (value_shape(keys)->sizes[0] == 0)
        return (struct grouping){value_convert(t, keys, FW_INT32), count};
    if (value_is_float(keys))
        refuse(t, "keys must be integers, not %s", fw_dtype_name(value_dtype(keys)));
    if (count == 0)
        refuse(t, "there are no groups, so every key is out of range");
    if (failed(t))
        return (struct grouping){0};
    const struct description context = translation_context(t, "");
    return (struct grouping){
        value_of_node(graph_check_key(t->graph, keys.node, count, context.text)), count};
}

/* Integers add up faster than floats, so they stay integers unless their sum could wrap. */
static struct value without_wrapping(struct translation *t, struct value terms)
{
    const size_t bits = 8 * fw_dtype_size(value_dtype(terms));
    const bool is_safe =
        value_is_float(terms) || (bits < 64 && value_shape(terms)->sizes[0] >> (63 - bits) == 0);
    return is_safe ? terms : value_convert(t, terms, FW_FLOAT64);
}

static struct value count_members(struct translation *t, struct grouping by)
{
    const struct value ones = value_fill(t, value_of_integer(1), FW_BOOL, value_shape(by.keys));
    return failed(t) ? FAILURE : groups_sum(t, by, ones, FW_INT64);
}

static struct value build_bincount(struct call *call)
{
    struct translation *t = call->t;
    const struct shape *shape = value_shape(call->args[0]);
    if (shape->rank != 1)
        return refuse(t, "x must have one axis, not shape %s", shape_print(shape).text);
    if (!value_is_given(call_get(call, "minlength")))
        return refuse(t, "minlength is needed: shapes never depend on data, so it is the length");
    const struct grouping by =
        read_grouping(t, call->args[0], read_size(t, call_get(call, "minlength"), "minlength"));
    if (!value_is_given(call_get(call, "weights")))
        return count_members(t, by);

    struct value weights = value_to_tensor(t, call_get(call, "weights"));
    if (!shape_equal(value_shape(weights), shape))
        return refuse(t, "weights of shape %s do not match x of shape %s",
                      shape_print(value_shape(weights)).text, shape_print(shape).text);
    weights = without_wrapping(t, weights);
    return failed(t) ? FAILURE : groups_sum(t, by, weights, FW_FLOAT64);
}

struct segments {
    struct grouping by;
    struct value terms;
};

static struct segments read_segments(const struct call *call)
{
    struct translation *t = call->t;
    const struct value values = value_to_tensor(t, call->args[0]);
    const struct value ids = value_to_tensor(t, call->args[1]);
    const struct shape *whole = value_shape(values);
    const struct shape *leading = value_shape(ids);
    if (leading->rank > whole->rank ||
        memcmp(leading->sizes, whole->sizes, (size_t)leading->rank * sizeof *whole->sizes) != 0)
        refuse(t, "the shape of the values, %s, must start with that of the ids, %s",
               shape_print(whole).text, shape_print(leading).text);

    struct shape shape = {1, {shape_count(leading)}};
    require_rank(t, (size_t)(1 + whole->rank - leading->rank));
    for (int64_t axis = leading->rank; axis < whole->rank && !failed(t); axis++)
        shape.sizes[shape.rank++] = whole->sizes[axis];
    const struct grouping by = read_grouping(t, ids, read_size(t, call->args[2], "count"));
    return (struct segments){by, value_reshape(t, values, &shape)};
}

static struct value build_segment_sum(struct call *call)
{
    const struct segments segments = read_segments(call);
    const fw_dtype dtype = value_dtype(call_formula(call, "sum(values)"));
    return failed(call->t) ? FAILURE : groups_sum(call->t, segments.by, segments.terms, dtype);
}

static struct value build_segment_mean(struct call *call)
{
    struct translation *t = call->t;
    const struct segments segments = read_segments(call);
    const struct value terms = without_wrapping(t, segments.terms);
    if (failed(t))
        return FAILURE;
    const fw_dtype dtype = value_is_float(terms) ? value_dtype(terms) : FW_FLOAT64;
    call_set(call, "sums", groups_sum(t, segments.by, terms, dtype));
    call_set(call, "sizes", value_convert(t, count_members(t, segments.by), dtype));
    return call_formula(call, "sums / sizes.reshape((count,) + (1,) * (sums.ndim - 1))");
}

static struct value build_segment_extreme(struct call *call)
{
    const struct segments segments = read_segments(call);
    return failed(call->t)
               ? FAILURE
               : groups_extreme(call->t, segments.by, call->function->op, segments.terms);
}

#define OF_SEGMENTS "values, ids, count"

static const struct function functions[] = {
    {{"bincount"},
     "x, weights=None, minlength=None",
     "How often each integer below minlength occurs, or the sum of its weights. Any other is an "
     "error.",
     RULE_TENSOR,
     .build = build_bincount},
    {{"segment_sum"},
     OF_SEGMENTS,
     "For each id below count, the sum of its values, which may be rows. Any other id is an error.",
     RULE_NONE,
     .build = build_segment_sum},
    {{"segment_mean"},
     OF_SEGMENTS,
     "Likewise the mean, or NaN for an id with no values.",
     RULE_NONE,
     .build = build_segment_mean},
    {{"segment_min"},
     OF_SEGMENTS,
     "Likewise the smallest, or the dtype's highest value.",
     RULE_NONE,
     build_segment_extreme,
     .op = OP_MINIMUM},
    {{"segment_max"},
     OF_SEGMENTS,
     "Likewise the largest, or the dtype's lowest value.",
     RULE_NONE,
     build_segment_extreme,
     .op = OP_MAXIMUM},
};

const struct function_group keyed_group = {"Reductions by key", functions, COUNT_OF(functions)};
