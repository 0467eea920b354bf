/* Looking values up in a sorted table. As in NumPy, a number to look up is not weak. */
#include "engine/language/functions/bisection.h"

static void require_same_shape(struct translation *t, struct value x, const char *x_name,
                               struct value y, const char *y_name)
{
    if (!shape_equal(value_shape(x), value_shape(y)))
        refuse(t, "%s of shape %s does not match %s of shape %s", x_name,
               shape_print(value_shape(x)).text, y_name, shape_print(value_shape(y)).text);
}

static struct value build_searchsorted(struct call *call)
{
    static const char *const sides[] = {[SIDE_LEFT] = "left", [SIDE_RIGHT] = "right"};
    struct translation *t = call->t;
    const enum side side = read_choice(t, call_get(call, "side"), "side", sides, COUNT_OF(sides));
    struct value table = bisection_table(t, call->args[0], "the sorted tensor");
    if (value_is_given(call_get(call, "sorter"))) {
        const struct value sorter = value_to_tensor(t, call_get(call, "sorter"));
        require_same_shape(t, sorter, "sorter", table, "the tensor");
        table = call_formula(call, "take(x1, sorter)");
    }
    return value_convert(t, bisection_count(t, table, call->args[1], side), FW_INT64);
}

static struct value build_digitize(struct call *call)
{
    struct translation *t = call->t;
    const struct value bins = bisection_table(t, call_get(call, "bins"), "bins");
    const enum side side = read_flag(t, call_get(call, "right"), "right") ? SIDE_LEFT : SIDE_RIGHT;
    if (value_shape(bins)->sizes[0] < 2)
        return value_convert(t, bisection_count(t, bins, call->args[0], side), FW_INT64);

    call_set(call, "bins", bins);
    call_set(call, "falls", call_formula(call, "bins[0] > bins[-1]"));
    call_set(call, "rising", call_formula(call, "where(falls, bins[::-1], bins)"));
    const struct value table = value_guard(t, call_get(call, "rising"),
                                           call_formula(call, "~any(rising[:-1] > rising[1:])"),
                                           "bins must rise or fall throughout");
    call_set(call, "count", bisection_count(t, table, call->args[0], side));
    return call_formula(call, "int64(where(falls, len(bins) - count, count))");
}

/* The line through the points on either side of each x. Next to an infinite point it is drawn from
 * the other one, as in NumPy. */
static struct value interpolate(const struct call *call)
{
    struct translation *t = call->t;
    static const struct {
        const char *name;
        const char *table;
    } columns[] = {
        {"x0", "xp[:-1]"},
        {"x1", "xp[1:]"},
        {"y0", "fp[:-1]"},
        {"y1", "fp[1:]"},
        {"slope", "diff(float64(fp)) / diff(float64(xp))"},
    };
    const struct value segment =
        bisection_count(t, call_formula(call, "xp[1:-1]"), call->args[0], SIDE_RIGHT);
    struct call scope = {.t = t};
    call_set(&scope, "x", value_convert(t, call->args[0], FW_FLOAT64));
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        call_set(&scope, columns[i].name,
                 bisection_read(t, call_formula(call, columns[i].table), segment));
    return call_formula(&scope, "y = slope * (x - x0) + y0;"
                                "y = where(isnan(y), slope * (x - x1) + y1, y);"
                                "y = where(isnan(y) & (y0 == y1) & (x == x), y0, y);"
                                "where(x == x1, y1, where(x == x0, y0, y))");
}

static void read_beyond(struct call *call, const char *name, const char *fallback)
{
    struct translation *t = call->t;
    const struct value given = call_get(call, name);
    const struct value y =
        value_is_given(given) ? value_to_operand(t, given) : call_formula(call, fallback);
    call_set(call, name, value_convert(t, y, FW_FLOAT64));
}

static struct value build_interp(struct call *call)
{
    struct translation *t = call->t;
    call_set(call, "xp", bisection_table(t, call_get(call, "xp"), "xp"));
    call_set(call, "fp", bisection_table(t, call_get(call, "fp"), "fp"));
    require_same_shape(t, call_get(call, "xp"), "xp", call_get(call, "fp"), "fp");
    const int64_t length = value_shape(call_get(call, "xp"))->sizes[0];
    if (length == 0)
        return refuse(t, "there must be at least one point");
    read_beyond(call, "left", "fp[0]");
    read_beyond(call, "right", "fp[-1]");
    call_set(call, "y", length > 1 ? interpolate(call) : call_formula(call, "fp[0]"));
    return call_formula(call,
                        "x = float64(x); where(x < xp[0], left, where(x > xp[-1], right, y))");
}

static const struct function functions[] = {
    {{"searchsorted"},
     "x1, x2, side='left', sorter=None",
     "Where each of x2 would go in the sorted x1: before its equals, or with 'right' after them.",
     RULE_TENSOR,
     build_searchsorted,
     .is_method = true},
    {{"digitize"},
     "x, bins, right=False",
     "The bin of each element, between edges that rise or fall.",
     RULE_TENSOR,
     .build = build_digitize},
    {{"interp"},
     "x, xp, fp, left=None, right=None",
     "Straight lines through the points (xp, fp), at x. xp must rise.",
     RULE_TENSOR,
     .build = build_interp},
};

const struct function_group searching_group = {"Searching", functions, COUNT_OF(functions)};
