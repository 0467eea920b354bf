/* Medians and quantiles. Places in a sorted row are computed in float64 whatever the dtypes, since
 * float32 cannot tell the elements of a long row apart. */
#include <math.h>

#include "engine/language/algorithms/selection.h"
#include "engine/language/functions/folding.h"
#include "engine/language/values/promotion.h"

struct method {
    const char *name;
    const char *place;  /* Where quantile q of n elements lies, counting from 0. */
    const char *weight; /* The upper neighbor's share. NULL if the place is always whole. */
};

#define FRACTION "place - floor(place)"
#define PLOTTING_PLACE(alpha, beta) "n * q + (" alpha " + q * (1 - " alpha " - " beta ")) - 1"

static const struct method methods[] = {
    {"linear", "(n - 1) * q", FRACTION},
    {"lower", "floor((n - 1) * q)", NULL},
    {"higher", "ceil((n - 1) * q)", NULL},
    {"nearest", "rint((n - 1) * q)", NULL},
    {"midpoint", "(floor((n - 1) * q) + ceil((n - 1) * q)) / 2", FRACTION},
    {"inverted_cdf", "ceil(n * q - 1)", NULL},
    {"averaged_inverted_cdf", "n * q - 1", "where(place == floor(place), 0.5, 1.0)"},
    {"closest_observation", "i = n * q - 1 - 0.5; where(i % 2 == 1, i, floor(i) + 1)", NULL},
    {"interpolated_inverted_cdf", PLOTTING_PLACE("0", "1"), FRACTION},
    {"hazen", PLOTTING_PLACE("0.5", "0.5"), FRACTION},
    {"weibull", PLOTTING_PLACE("0", "0"), FRACTION},
    {"median_unbiased", PLOTTING_PLACE("1 / 3", "1 / 3"), FRACTION},
    {"normal_unbiased", PLOTTING_PLACE("3 / 8", "3 / 8"), FRACTION},
};

static const struct method *const linear = &methods[0];
static const struct method *const lower = &methods[1];

/* From the nearer neighbor, so that the result rises with the weight and meets both ends. */
#define INTERPOLATED "where(weight < 0.5, a + (b - a) * weight, b - (b - a) * (1 - weight))"
#define AVERAGED "where((weight == 0) | (a == b), a, (a + b) / 2)"

struct quantiles {
    struct reduction r;
    bool skips_nans;
    struct value q; /* From 0 to 1: a number, or a float64 tensor. */
    const struct method *method;
    const char *blend; /* Of the neighbors `a` and `b`, if the method has a weight. */
    fw_dtype dtype;
};

static struct quantiles read_rows(const struct call *call)
{
    const bool skips_nans = strncmp(call->function->names[0], "nan", strlen("nan")) == 0;
    return (struct quantiles){.r = reduction_read(call), .skips_nans = skips_nans};
}

/* The shape of `q`, and then that of the reduction. */
static struct shape result_shape(const struct quantiles *of)
{
    const struct shape *source = value_shape(of->r.x);
    struct shape shape = *value_shape(of->q);
    for (int axis = 0; axis < source->rank; axis++) {
        const bool is_reduced = of->r.axes & axis_bit(axis);
        if (is_reduced && !of->r.keeps_axes)
            continue;
        require_rank(of->r.t, (size_t)shape.rank + 1);
        if (!failed(of->r.t))
            shape.sizes[shape.rank++] = is_reduced ? 1 : source->sizes[axis];
    }
    return shape;
}

static struct value read_rank(struct call *scope, const char *formula)
{
    call_set(scope, "rank", call_formula(scope, formula));
    return call_formula(scope, "atleast_1d(int64(maximum(minimum(rank, n - 1), 0)))");
}

/* The quantiles of each row lie along the last axis. */
static struct value select_quantiles(const struct quantiles *of)
{
    struct translation *t = of->r.t;
    const size_t neighbors = of->method->weight ? 2 : 1;
    const struct value length = reduction_count(&of->r);
    const struct value x = of->r.axes ? of->r.x : value_insert_axes(t, of->r.x, axis_bit(0));
    if (failed(t))
        return FAILURE;
    const struct selection selection =
        selection_begin(t, x, of->r.axes ? of->r.axes : axis_bit(0),
                        (int64_t)neighbors * shape_count(value_shape(of->q)));

    struct call scope = {.t = t};
    call_set(&scope, "n", of->skips_nans && value_is_float(x) ? selection.count : length);
    call_set(&scope, "q", of->q.kind == VALUE_TENSOR ? value_flatten(t, of->q) : of->q);
    call_set(&scope, "place", call_formula(&scope, of->method->place));
    struct value taken[2];
    for (size_t i = 0; i < neighbors; i++)
        taken[i] = read_rank(&scope, i == 0 ? "floor(place)" : "floor(place) + 1");
    if (failed(t))
        return FAILURE;
    selection_take(&selection, taken, neighbors);

    struct value result = value_convert(t, taken[0], of->dtype);
    if (of->method->weight) {
        call_set(&scope, "a", result);
        call_set(&scope, "b", value_convert(t, taken[1], of->dtype));
        call_set(&scope, "weight",
                 value_convert(t, call_formula(&scope, of->method->weight), of->dtype));
        result = call_formula(&scope, of->blend);
    }
    if (!value_is_float(x))
        return result;
    const struct value needed = of->skips_nans ? value_of_integer(1) : length;
    return value_select(t, value_binary(t, OP_LESS, selection.count, needed), value_of_real(NAN),
                        result);
}

static struct value find_quantiles(const struct quantiles *of)
{
    struct translation *t = of->r.t;
    const struct shape shape = result_shape(of);
    if (failed(t) || shape_check(&shape, t->error) != FW_OK)
        return FAILURE;
    if (shape_count(&shape) == 0)
        return value_fill(t, value_of_integer(0), of->dtype, &shape);
    if (shape_count(value_shape(of->r.x)) == 0)
        return value_fill(t, value_of_real(NAN),
                          dtype_kind(of->dtype) == KIND_FLOAT ? of->dtype : FW_FLOAT64, &shape);
    struct call scope = {.t = t};
    call_set(&scope, "by_row", select_quantiles(of));
    return value_reshape(t, call_formula(&scope, "moveaxis(by_row, -1, 0)"), &shape);
}

static struct value build_median(struct call *call)
{
    struct quantiles of = read_rows(call);
    const bool has_nans_to_skip = of.skips_nans && value_is_float(of.r.x);
    const bool has_middle = !has_nans_to_skip && reduction_count(&of.r).number.integer % 2 == 1;
    of.q = value_of_real(0.5);
    of.method = has_middle ? lower : linear;
    of.blend = AVERAGED;
    of.dtype = value_is_float(of.r.x) ? value_dtype(of.r.x) : FW_FLOAT64;
    return find_quantiles(&of);
}

static const struct method *read_method(const struct call *call)
{
    const char *names[COUNT_OF(methods)];
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        names[i] = methods[i].name;
    return &methods[read_choice(call->t, call_get(call, "method"), "method", names,
                                COUNT_OF(names))];
}

/* Refuses a number out of range, however deep in lists. False if there is a tensor among them. */
static bool check_numbers(struct translation *t, struct value q, int whole)
{
    if (q.kind == VALUE_NUMBER && !(q.number.real >= 0 && q.number.real <= whole))
        refuse(t, "q must be from 0 to %d, not %s", whole, number_print(q.number).text);
    bool is_known = q.kind != VALUE_TENSOR;
    for (size_t i = 0; value_is_sequence(q) && i < q.count && !failed(t); i++)
        is_known &= check_numbers(t, q.items[i], whole);
    return is_known;
}

/* `whole` is the q of the largest element. */
static struct value quantiles_out_of(struct call *call, int whole)
{
    struct translation *t = call->t;
    struct quantiles of = read_rows(call);
    if (!of.skips_nans)
        reduction_require_elements(&of.r);
    of.method = read_method(call);
    of.blend = INTERPOLATED;

    struct value q = value_to_operand(t, call_get(call, "q"));
    if (whole != 1 && !value_is_float(q))
        q = value_binary(t, OP_MULTIPLY, q, value_of_real(1));
    if (!value_is_float(q) && of.method == linear)
        of.method = lower; /* Only 0 and 1 are valid, so NumPy keeps the dtype of x. */
    const struct value operands[] = {of.r.x, q, value_of_real(0)};
    of.dtype = of.method->weight ? promote_values(operands, 3) : value_dtype(of.r.x);

    if (q.kind == VALUE_TENSOR)
        q = value_convert(t, q, FW_FLOAT64);
    of.q = value_binary(t, OP_DIVIDE, q, value_of_real(whole));
    if (!check_numbers(t, call_get(call, "q"), whole)) {
        call_set(call, "q", of.q);
        of.q = value_guard(t, of.q, call_formula(call, "(q >= 0) & (q <= 1)"),
                           whole == 1 ? "q must be from 0 to 1" : "q must be from 0 to 100");
    }
    return find_quantiles(&of);
}

static struct value build_quantile(struct call *call)
{
    return quantiles_out_of(call, 1);
}

static struct value build_percentile(struct call *call)
{
    return quantiles_out_of(call, 100);
}

#define OF_MEDIANS "x, axis=None, *, overwrite_input=False, keepdims=False"
#define OF_QUANTILES "x, q, axis=None, *, overwrite_input=False, method='linear', keepdims=False"

static const struct function functions[] = {
    {{"median"},
     OF_MEDIANS,
     "The middle element, or the mean of the two; NaN if any is.",
     RULE_TENSOR,
     .build = build_median},
    {{"quantile"},
     OF_QUANTILES,
     "The value below which a share q lies, by any of NumPy's methods. The axes of q come first.",
     RULE_TENSOR,
     .build = build_quantile},
    {{"percentile"},
     OF_QUANTILES,
     "quantile, with q from 0 to 100.",
     RULE_TENSOR,
     .build = build_percentile},
    {{"nanmedian"}, OF_MEDIANS, "median, passing over NaNs.", RULE_TENSOR, .build = build_median},
    {{"nanquantile"},
     OF_QUANTILES,
     "quantile, passing over NaNs.",
     RULE_TENSOR,
     .build = build_quantile},
    {{"nanpercentile"},
     OF_QUANTILES,
     "percentile, passing over NaNs.",
     RULE_TENSOR,
     .build = build_percentile},
};

const struct function_group quantiles_group = {"Quantiles", functions, COUNT_OF(functions)};
