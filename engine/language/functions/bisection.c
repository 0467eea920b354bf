#include "engine/language/functions/bisection.h"

#include "engine/language/values/promotion.h"

/* Narrowing a table takes a kernel of its own, which fewer values would not pay for. */
#define FEWEST_VALUES_TO_NARROW 65536

struct value bisection_table(struct translation *t, struct value table, const char *what)
{
    table = value_to_tensor(t, table);
    if (value_shape(table)->rank != 1)
        return refuse(t, "%s must have one axis, not shape %s", what,
                      shape_print(value_shape(table)).text);
    return table;
}

struct value bisection_read(struct translation *t, struct value table, struct value positions)
{
    positions = value_convert(t, positions, FW_INT64);
    if (failed(t))
        return FAILURE;
    if (shape_count(value_shape(positions)) == 0)
        return value_convert(t, positions, value_dtype(table));
    const struct gather_axis axis = {.positions = positions.node};
    return value_of_node(graph_gather(t->graph, table.node, &axis));
}

struct value bisection_narrow(struct translation *t, struct value table, struct value values,
                              enum side side)
{
    const int64_t count = shape_count(value_shape(values));
    if (dtype_computed(value_dtype(values)) != FW_FLOAT32 ||
        promote_dtypes(value_dtype(table), FW_FLOAT32) != FW_FLOAT64 ||
        count < MAX(shape_count(value_shape(table)), FEWEST_VALUES_TO_NARROW))
        return table;
    struct call scope = {.t = t};
    call_set(&scope, "exact", value_convert(t, table, FW_FLOAT64));
    call_set(&scope, "near", call_formula(&scope, "float32(exact)"));
    return call_formula(&scope, side == SIDE_LEFT
                                    ? "where(near > exact, nextafter(near, -inf), near)"
                                    : "where(near < exact, nextafter(near, inf), near)");
}

struct search {
    struct translation *t;
    struct value table;
    struct value values;
    struct value is_nan; /* None for integers. */
    enum side side;
};

/* On the right a NaN passes no entry here, and is put in its place at the end. */
static struct value passes(const struct search *s, struct value entry)
{
    if (s->side == SIDE_RIGHT)
        return value_binary(s->t, OP_LESS_EQUAL, entry, s->values);
    const struct value is_less = value_binary(s->t, OP_LESS, entry, s->values);
    if (!value_is_given(s->is_nan))
        return is_less;
    const struct value is_number = value_binary(s->t, OP_EQUAL, entry, entry);
    return value_binary(s->t, OP_BITWISE_OR, is_less,
                        value_binary(s->t, OP_BITWISE_AND, s->is_nan, is_number));
}

/* Adds `jump` to each count whose value passes the next `stride` entries. */
static struct value advance(const struct search *s, struct value count, int64_t stride,
                            struct value jump)
{
    struct translation *t = s->t;
    /* Added in 64 bits, the stride becomes part of the load's address. */
    const struct value probe =
        value_binary(t, OP_ADD, value_convert(t, count, FW_INT64), value_of_integer(stride - 1));
    const struct value is_past = passes(s, bisection_read(t, s->table, probe));
    return value_select(t, is_past, value_binary(t, OP_ADD, count, jump), count);
}

/* The first step leaves a power of two of answers, at one end of the table or the other. So only
 * that step knows the length, and lengths with the same highest bit share a kernel. */
struct value bisection_count(struct translation *t, struct value table, struct value values,
                             enum side side)
{
    const int64_t length = value_shape(table)->sizes[0];
    const fw_dtype dtype = length <= INT32_MAX ? FW_INT32 : FW_INT64;
    if (failed(t) || length == 0)
        return value_fill(t, value_of_integer(0), dtype, value_shape(values));

    struct search s = {.t = t, .values = values, .is_nan = NONE, .side = side};
    s.table = bisection_narrow(t, table, values, side);
    if (value_is_float(values))
        s.is_nan = value_binary(t, OP_NOT_EQUAL, values, values);

    int64_t stride = INT64_C(1) << (63 - __builtin_clzll((uint64_t)length));
    struct value count = value_convert(t, value_of_integer(0), dtype);
    count = advance(&s, count, stride, value_of_size(length + 1 - stride));
    while ((stride /= 2) > 0)
        count = advance(&s, count, stride, value_of_integer(stride));
    if (side == SIDE_RIGHT && value_is_given(s.is_nan))
        count = value_select(t, s.is_nan, value_of_size(length), count);
    return count;
}
