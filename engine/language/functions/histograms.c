#include "engine/language/algorithms/groups.h"
#include "engine/language/functions/binning.h"
#include "engine/language/values/promotion.h"

#define BYTE_VALUES 256

/* Counting bytes first takes another kernel, which fewer would not pay for. */
#define FEWEST_BYTES_TO_TALLY 65536

/* The weights along one axis, or True for each element. */
static struct value read_weights(const struct call *call, const struct shape *shape)
{
    struct translation *t = call->t;
    const struct value given = call_get(call, "weights");
    const struct value weights = value_is_given(given)
                                     ? value_to_tensor(t, given)
                                     : value_fill(t, value_of_integer(1), FW_BOOL, shape);
    if (!shape_equal(value_shape(weights), shape))
        return refuse(t, "weights of shape %s do not match the elements' shape %s",
                      shape_print(value_shape(weights)).text, shape_print(shape).text);
    return value_flatten(t, weights);
}

static bool wants_density(const struct call *call)
{
    const struct value density = call_get(call, "density");
    return value_is_given(density) && read_flag(call->t, density, "density");
}

static struct value add_up(struct translation *t, struct grouping by, struct value weights,
                           fw_dtype dtype)
{
    return failed(t) ? FAILURE : groups_sum(t, by, weights, dtype);
}

static struct binning read_binning(const struct call *call)
{
    const struct value x = call->args[0];
    return binning_read(call->t, x, call_get(call, "bins"), call_get(call, "range"),
                        value_dtype(x));
}

/* Replaces many bytes with the 256 that there can be, weighted by how often each occurs. */
static void tally_bytes(struct translation *t, struct value *x, struct value *weights)
{
    const struct value keys = value_convert(t, value_convert(t, *x, FW_UINT8), FW_INT32);
    *weights = add_up(t, (struct grouping){keys, BYTE_VALUES}, *weights, FW_INT64);
    *x = value_convert(t, value_positions(t, BYTE_VALUES, 0, 1), value_dtype(*x));
}

static struct value build_histogram(struct call *call)
{
    struct translation *t = call->t;
    const struct binning binning = read_binning(call);
    struct value x = value_flatten(t, call->args[0]);
    struct value weights = read_weights(call, value_shape(call->args[0]));
    const fw_dtype dtype =
        value_is_given(call_get(call, "weights")) ? value_dtype(weights) : FW_INT64;
    if (fw_dtype_size(value_dtype(x)) == 1 && !value_is_float(weights) &&
        value_shape(x)->sizes[0] >= FEWEST_BYTES_TO_TALLY)
        tally_bytes(t, &x, &weights);

    const struct grouping by = {binning_keys(&binning, x), binning.count};
    call_set(call, "sums", add_up(t, by, weights, dtype));
    call_set(call, "edges", binning.edges);
    return call_formula(call, wants_density(call) ? "sums / float64(diff(edges)) / sum(sums), edges"
                                                  : "sums, edges");
}

static struct value build_histogram_bin_edges(struct call *call)
{
    return read_binning(call).edges;
}

/* A pair has an item for each dimension, and anything else is for both. */
static struct value for_dimension(const struct call *call, const char *name, size_t dimension)
{
    const struct value value = call_get(call, name);
    if (value_is_sequence(value) && value.count == 2)
        return value.items[dimension];
    if (strcmp(name, "range") == 0 && value_is_given(value))
        return call_formula(call, dimension == 0 ? "a, b = range; a" : "a, b = range; b");
    return value;
}

static struct value build_histogram2d(struct call *call)
{
    struct translation *t = call->t;
    const struct shape *shape = value_shape(call->args[0]);
    if (shape->rank != 1 || !shape_equal(shape, value_shape(call->args[1])))
        return refuse(t, "the coordinates must be vectors of one length, not of shapes %s and %s",
                      shape_print(shape).text, shape_print(value_shape(call->args[1])).text);

    static const char *const names[][2] = {{"row", "row_edges"}, {"column", "column_edges"}};
    struct call scope = {.t = t};
    struct shape grid = {.rank = 2};
    for (size_t i = 0; i < 2; i++) {
        const struct value x = value_convert(t, call->args[i], promote_values(call->args, 2));
        const struct value range = for_dimension(call, "range", i);
        const bool spans_x = !value_is_given(range) && shape->sizes[0] > 0;
        const struct binning binning = binning_read(t, x, for_dimension(call, "bins", i), range,
                                                    spans_x ? value_dtype(x) : FW_FLOAT64);
        grid.sizes[i] = binning.count;
        call_set(&scope, names[i][0], binning_keys(&binning, x));
        call_set(&scope, names[i][1], binning.edges);
    }
    if (failed(t) || shape_check(&grid, t->error) != FW_OK)
        return FAILURE;

    const int64_t count = shape_count(&grid);
    call_set(
        &scope, "width",
        value_convert(t, value_of_size(grid.sizes[1]), count > INT32_MAX ? FW_INT64 : FW_INT32));
    const struct grouping by = {
        call_formula(&scope, "where((row | column) < 0, -1, row * width + column)"), count};
    call_set(&scope, "sums",
             value_reshape(t, add_up(t, by, read_weights(call, shape), FW_FLOAT64), &grid));
    if (wants_density(call))
        call_set(&scope, "sums",
                 call_formula(&scope,
                              "sums / diff(row_edges)[:, None] / diff(column_edges) / sum(sums)"));
    return call_formula(&scope, "sums, row_edges, column_edges");
}

static const struct function functions[] = {
    {{"histogram"},
     "x, bins=10, range=None, density=None, weights=None",
     "The count or the weight in each bin, and the edges. bins is how many, or the edges.",
     RULE_TENSOR,
     .build = build_histogram},
    {{"histogram_bin_edges"},
     "x, bins=10, range=None, weights=None",
     "The edges alone.",
     RULE_TENSOR,
     .build = build_histogram_bin_edges},
    {{"histogram2d"},
     "x1, x2, bins=10, range=None, density=None, weights=None",
     "The histogram of the points (x1, x2), and the edges along each axis.",
     RULE_TENSOR,
     .build = build_histogram2d},
};

const struct function_group histograms_group = {"Histograms", functions, COUNT_OF(functions)};
