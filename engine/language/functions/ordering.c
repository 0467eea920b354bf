#include <inttypes.h>

#include "engine/language/algorithms/sorting.h"
#include "engine/language/functions/groups.h"
#include "engine/language/values/gathers.h"

static struct ordering read_ordering(struct call *call)
{
    const int64_t axis = read_axis_or_flatten(call->t, call_get(call, "axis"), &call->args[0]);
    return (struct ordering){
        .x = call->args[0].node,
        .axis = axis,
        .is_descending = read_flag(call->t, call_get(call, "descending"), "descending"),
    };
}

static struct value arrange(struct translation *t, struct ordering ordering)
{
    return failed(t) ? FAILURE : sorting_arrange(t, ordering);
}

static bool asks_for_stable(const struct call *call)
{
    static const char *const kinds[] = {"stable", "mergesort", "quicksort", "heapsort"};
    const size_t stable_kinds = 2;
    const struct value kind = call_get(call, "kind");
    const struct value stable = call_get(call, "stable");
    if (value_is_given(kind) && value_is_given(stable))
        refuse(call->t, "give either kind or stable, not both");
    if (value_is_given(kind))
        return read_choice(call->t, kind, "kind", kinds, COUNT_OF(kinds)) < stable_kinds;
    return value_is_given(stable) && read_flag(call->t, stable, "stable");
}

static struct value build_sort(struct call *call)
{
    struct ordering ordering = read_ordering(call);
    ordering.keeps_bits = asks_for_stable(call);
    return arrange(call->t, ordering);
}

static struct value build_argsort(struct call *call)
{
    struct ordering ordering = read_ordering(call);
    ordering.gives_positions = true;
    (void)asks_for_stable(call);
    return arrange(call->t, ordering);
}

/* A sorted order is partitioned at every place, and a slice near its end needs no sort. */
static struct value build_partition(struct call *call)
{
    struct translation *t = call->t;
    const struct ordering ordering = read_ordering(call);
    const int64_t length = value_shape(call->args[0])->sizes[ordering.axis];
    const struct value kth = call_get(call, "kth");
    const struct value *places = value_is_sequence(kth) ? kth.items : &kth;
    for (size_t i = 0; i < (value_is_sequence(kth) ? kth.count : 1); i++) {
        const int64_t place = read_integer(t, places[i], "kth");
        if (length > 0 && (place < -length || place >= length))
            return refuse(t, "kth %" PRId64 " is out of range for size %" PRId64, place, length);
    }
    return call_formula(call, call->function->formula);
}

static bool wants_largest(const struct call *call)
{
    static const char *const modes[] = {"largest", "smallest"};
    const bool is_largest = read_flag(call->t, call_get(call, "largest"), "largest");
    return read_choice(call->t, call_get(call, "mode"), "mode", modes, COUNT_OF(modes)) == 0 &&
           is_largest;
}

static struct value build_top_k(struct call *call)
{
    struct translation *t = call->t;
    struct ordering ordering = read_ordering(call);
    ordering.is_descending = wants_largest(call);
    ordering.gives_positions = true;
    const struct shape *shape = value_shape(call->args[0]);
    const int64_t k = read_size(t, call_get(call, "k"), "k");
    if (k > shape->sizes[ordering.axis])
        return refuse(t, "k is %" PRId64 ", but axis %" PRId64 " of shape %s is shorter", k,
                      ordering.axis, shape_print(shape).text);

    struct slice slices[FW_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        slices[axis] = (struct slice){0, 1, axis == ordering.axis ? k : shape->sizes[axis]};
    const struct value order = arrange(t, ordering);
    const struct value both = value_new_sequence(t, VALUE_TUPLE, 2);
    if (failed(t))
        return FAILURE;
    both.items[1] = sorting_slice(t, order, slices);
    both.items[0] = value_gather_along(t, call->args[0], both.items[1], ordering.axis);
    return both;
}

#define OF_SORTS "x, axis=-1, kind=None, *, stable=None, descending=False"

static const struct function functions[] = {
    {{"sort"},
     OF_SORTS,
     "The elements in order along an axis, with NaN as the largest; with None, flattened.",
     RULE_TENSOR,
     .build = build_sort},
    {{"argsort"},
     OF_SORTS,
     "The positions that sort x. Equal elements keep their order.",
     RULE_TENSOR,
     build_argsort,
     .is_method = true},
    {{"partition"},
     "x, kth, axis=-1",
     "sort, which is partitioned at every kth.",
     RULE_TENSOR,
     build_partition,
     .formula = "sort(x, axis)"},
    {{"argpartition"},
     "x, kth, axis=-1",
     "argsort, likewise.",
     RULE_TENSOR,
     build_partition,
     .formula = "argsort(x, axis)",
     .is_method = true},
    {{"top_k", "topk"},
     "x, k, axis=-1, largest=True, *, mode='largest'",
     "The k largest, or 'smallest', in order, and their positions. A tie goes to the earlier.",
     RULE_TENSOR,
     .build = build_top_k},
};

const struct function_group ordering_group = {"Sorting", functions, COUNT_OF(functions)};
