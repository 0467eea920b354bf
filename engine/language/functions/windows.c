/* Sliding windows, which are views, and the sums of products over them. */
#include <inttypes.h>

#include "engine/language/functions/groups.h"

static struct value build_sliding_window_view(struct call *call)
{
    struct translation *t = call->t;
    struct value x = call->args[0];
    const int64_t rank = value_shape(x)->rank;
    const struct value given = call_get(call, "axis");
    const struct integers lengths = read_integers(t, call->args[1], "window_shape");
    const struct integers axes = value_is_given(given) ? read_integers(t, given, "an axis")
                                                       : (struct integers){.count = (size_t)rank};
    if (lengths.count != axes.count)
        return refuse(t, "window_shape needs a size for each of %zu axes, but has %zu", axes.count,
                      lengths.count);
    require_rank(t, (size_t)rank + lengths.count);

    for (size_t i = 0; i < lengths.count && !failed(t); i++) {
        const int64_t axis = value_is_given(given)
                                 ? read_axis(t, value_of_integer(axes.items[i]), rank)
                                 : (int64_t)i;
        const int64_t size = value_shape(x)->sizes[axis];
        if (lengths.items[i] < 0 || lengths.items[i] > size)
            refuse(t, "a window of %" PRId64 " does not fit axis %" PRId64 ", of size %" PRId64,
                   lengths.items[i], axis, size);
        if (!failed(t))
            x = value_of_node(graph_window(t->graph, x.node, (int)axis, lengths.items[i]));
    }
    return x;
}

/* Names the operands "long" and "short", and sets "windows" to those of the long one that the mode
 * asks for. Returns whether the long one is the second. */
static bool slide_shorter(struct call *call)
{
    static const char *const modes[] = {"valid", "same", "full"};
    static const char *const padded[] = {"long", "pad(long, (m // 2, (m - 1) // 2))",
                                         "pad(long, m - 1)"};
    struct translation *t = call->t;
    const size_t mode = read_choice(t, call_get(call, "mode"), "mode", modes, COUNT_OF(modes));
    int64_t lengths[2];
    for (size_t i = 0; i < 2; i++) {
        const struct shape *shape = value_shape(call->args[i]);
        lengths[i] = shape_count(shape);
        if (shape->rank > 1 || lengths[i] == 0)
            refuse(t, "the operands must be vectors with elements, but one has shape %s",
                   shape_print(shape).text);
    }
    const bool is_swapped = lengths[1] > lengths[0];
    call_set(call, "long", value_flatten(t, call->args[is_swapped]));
    call_set(call, "short", value_flatten(t, call->args[!is_swapped]));
    call_set(call, "m", value_of_size(lengths[!is_swapped]));
    call_set(call, "long", call_formula(call, padded[mode]));
    call_set(call, "windows", call_formula(call, "sliding_window_view(long, m)"));
    return is_swapped;
}

static struct value build_convolve(struct call *call)
{
    (void)slide_shorter(call);
    return call_formula(call, "windows @ short[::-1]");
}

static struct value build_correlate(struct call *call)
{
    const bool is_swapped = slide_shorter(call);
    return call_formula(call, is_swapped ? "windows[::-1] @ short" : "windows @ short");
}

static const struct function functions[] = {
    {{"sliding_window_view", "lib.stride_tricks.sliding_window_view"},
     "x, window_shape, axis=None",
     "Every window along the axes, as a view. The windows' own axes come last.",
     RULE_TENSOR,
     .build = build_sliding_window_view},
    {{"convolve"},
     "x1, x2, mode='full'",
     "The convolution of two vectors. The other modes are 'same' and 'valid'.",
     RULE_TENSOR,
     .build = build_convolve},
    {{"correlate"},
     "x1, x2, mode='valid'",
     "The same with x2 reversed.",
     RULE_TENSOR,
     .build = build_correlate},
};

const struct function_group windows_group = {"Windows", functions, COUNT_OF(functions)};
