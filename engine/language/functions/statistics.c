#include "engine/language/functions/folding.h"
#include "engine/language/values/promotion.h"

/* The squared deviations of this many 16-bit integers add up to less than 2^63. */
#define MOST_EXACT_TERMS (INT64_C(1) << 32)

/* A count that is a tensor must not widen the quotient. */
static struct value divide(struct translation *t, struct value sum, struct value count)
{
    if (count.kind == VALUE_TENSOR)
        count = value_convert(t, count, value_dtype(sum));
    return value_binary(t, OP_DIVIDE, sum, count);
}

/* The terms as int64, if they are so small that a sum of their squares is exact; or None.
 */
static struct value exact_terms(const struct reduction *r)
{
    const struct node *node = r->x.node;
    if (failed(r->t) || node->kind != NODE_CONVERT || node->type.dtype != FW_FLOAT64)
        return NONE;
    const struct tensor_type *type = &node->args[0]->type;
    const bool is_small =
        dtype_kind(type->dtype) != KIND_FLOAT && fw_dtype_size(type->dtype) <= sizeof(int16_t);
    return is_small && shape_count(&type->shape) <= MOST_EXACT_TERMS
               ? value_convert(r->t, value_of_node(node->args[0]), FW_INT64)
               : NONE;
}

static struct value mean(const struct reduction *r)
{
    const struct value integers = exact_terms(r);
    struct value sum = reduction_fold(r, OP_ADD, value_is_given(integers) ? integers : r->x);
    if (!value_is_float(sum))
        sum = value_convert(r->t, sum, FW_FLOAT64);
    return value_convert(r->t, divide(r->t, sum, reduction_count(r)), value_dtype(r->x));
}

static struct value degrees_of_freedom(const struct call *call, const struct reduction *r)
{
    struct translation *t = r->t;
    const struct value count = reduction_count(r);
    const struct value correction = call_get(call, "correction");
    (void)read_number(t, correction, "correction");
    if (value_is_literally(correction, 0))
        return count;
    return value_binary(t, OP_MAXIMUM, value_binary(t, OP_SUBTRACT, count, correction),
                        value_of_integer(0));
}

static struct value sum_of_squares(const struct reduction *r, struct value terms)
{
    return reduction_fold(r, OP_ADD, value_binary(r->t, OP_MULTIPLY, terms, terms));
}

/* Sets "drift" and "squares" to the sums of the deviations from a center near the mean, and of
 * their squares. Exact sums can be moved there afterwards, which saves a pass; they may wrap on the
 * way. */
static void sum_deviations(struct call *call, const struct reduction *r)
{
    const struct value integers = exact_terms(r);
    if (!value_is_given(integers)) {
        const struct value deviations = value_binary(r->t, OP_SUBTRACT, r->x, mean(r));
        call_set(call, "drift", reduction_fold(r, OP_ADD, deviations));
        call_set(call, "squares", sum_of_squares(r, deviations));
        return;
    }
    call_set(call, "total", reduction_fold(r, OP_ADD, integers));
    call_set(call, "center", value_convert(r->t, value_unary(r->t, OP_RINT, mean(r)), FW_INT64));
    call_set(call, "count", reduction_count(r));
    call_set(call, "drift", call_formula(call, "total - count * center"));
    call_set(call, "squares", sum_of_squares(r, integers));
    call_set(call, "squares",
             call_formula(call, "astype(squares - center * (total + drift), float64)"));
    call_set(call, "drift", call_formula(call, "astype(drift, float64)"));
}

/* Even the mean is off center by its rounding, which far from zero can be as large as the spread.
 * The deviations add up to n times that error, which tells how much to take off their squares. */
static struct value variance(struct call *call, const struct reduction *r)
{
    struct translation *t = r->t;
    if (!value_is_float(r->x))
        return refuse(t, "dtype must be a float, not %s", fw_dtype_name(value_dtype(r->x)));
    sum_deviations(call, r);
    const struct value drift = call_get(call, "drift");
    call_set(call, "excess",
             value_binary(t, OP_MULTIPLY, drift, divide(t, drift, reduction_count(r))));
    const struct value sum =
        call_formula(call, "np.where(isinf(squares), squares, maximum(squares - excess, 0))");
    return value_convert(t, divide(t, sum, degrees_of_freedom(call, r)), value_dtype(r->x));
}

static struct value build_mean(struct call *call)
{
    const struct reduction r = reduction_read(call);
    return reduction_finish(&r, mean(&r));
}

static struct value build_var(struct call *call)
{
    const struct reduction r = reduction_read(call);
    return reduction_finish(&r, variance(call, &r));
}

static struct value build_std(struct call *call)
{
    const struct reduction r = reduction_read(call);
    return reduction_finish(&r, value_unary(r.t, OP_SQRT, variance(call, &r)));
}

/* Where var would divide by zero, NumPy's nanvar of floats is NaN. */
static struct value build_nanvar(struct call *call)
{
    call_set(call, "kept", call_formula(call, "where & (x == x)"));
    call_set(
        call, "v",
        call_formula(call, "var(x, axis, dtype, ddof=correction, keepdims=keepdims, where=kept)"));
    if (!value_is_float(call->args[0]))
        return call_get(call, "v");
    return call_formula(call, "np.where(sum(kept, axis, keepdims=keepdims) > correction, v, nan)");
}

/* Weights may lie along the reduced axes alone, in the order that `axis` gives those. */
static struct value align_weights(const struct call *call, struct value weights,
                                  const struct shape *shape)
{
    struct translation *t = call->t;
    const struct value axis = call_get(call, "axis");
    if (shape_equal(value_shape(weights), shape))
        return weights;
    const struct integers axes =
        value_is_given(axis) ? read_axis_list(t, axis, shape->rank) : (struct integers){0};
    struct shape expected = {.rank = (int64_t)axes.count};
    for (size_t i = 0; i < axes.count; i++)
        expected.sizes[i] = shape->sizes[axes.items[i]];
    if (axes.count == 0 || !shape_equal(value_shape(weights), &expected))
        return refuse(t, "weights of shape %s fit neither shape %s nor its given axes",
                      shape_print(value_shape(weights)).text, shape_print(shape).text);
    return value_spread_axes(t, weights, axes.items, shape->rank);
}

static struct value build_average(struct call *call)
{
    struct translation *t = call->t;
    if (!value_is_given(call_get(call, "weights")))
        return call_formula(call, "mean(x, axis, keepdims=keepdims)");
    const struct reduction r = reduction_read(call);
    struct value weights =
        align_weights(call, value_to_tensor(t, call_get(call, "weights")), value_shape(r.x));
    const fw_dtype dtype =
        value_is_float(r.x) ? promote_dtypes(value_dtype(r.x), value_dtype(weights)) : FW_FLOAT64;
    weights = value_convert(t, weights, dtype);

    const struct value total = reduction_fold(&r, OP_ADD, weights);
    const struct value sum = reduction_fold(&r, OP_ADD, value_binary(t, OP_MULTIPLY, r.x, weights));
    const struct value result = divide(t, sum, total);
    return reduction_finish(
        &r, value_guard(t, result, value_truth(t, total), "the weights add up to zero"));
}

/* A matrix with a row for each variable. */
static struct value read_variables(struct call *call, struct value given)
{
    struct translation *t = call->t;
    const struct value x = value_convert(t, value_to_tensor(t, given), FW_FLOAT64);
    const bool has_rows = read_flag(t, call_get(call, "rowvar"), "rowvar");
    if (failed(t))
        return FAILURE;
    if (value_shape(x)->rank > 2)
        return refuse(t, "shape %s has more than two axes", shape_print(value_shape(x)).text);
    call_set(call, "given", x);
    return call_formula(call, has_rows ? "atleast_2d(given)" : "atleast_2d(given.T)");
}

/* The formula gets the deviations as `x`, and the sums of their `products`. */
static struct value build_covariance(struct call *call)
{
    call_set(call, "x", read_variables(call, call->args[0]));
    if (value_is_given(call_get(call, "y"))) {
        call_set(call, "y", read_variables(call, call_get(call, "y")));
        call_set(call, "x", call_formula(call, "concat([x, y])"));
    }
    call_set(call, "x", call_formula(call, "x - mean(x, 1, keepdims=True)"));
    call_set(call, "products", call_formula(call, "x @ x.T"));
    return call_formula(call, call->function->formula);
}

static struct value build_cov(struct call *call)
{
    if (!value_is_given(call_get(call, "correction")))
        call_set(call, "correction",
                 value_of_integer(!read_flag(call->t, call_get(call, "bias"), "bias")));
    return build_covariance(call);
}

#define OF_MEANS "x, axis=None, dtype=None, *, keepdims=False, where=True"
#define OF_SPREADS "x, axis=None, dtype=None, *, correction=0, keepdims=False, where=True"

static const struct function functions[] = {
    {{"mean"}, OF_MEANS, "The mean.", RULE_MEAN, build_mean, .is_method = true},
    {{"var"},
     OF_SPREADS,
     "The variance: squared deviations over n - correction, which is also spelled ddof.",
     RULE_MEAN,
     build_var,
     .is_method = true},
    {{"std"}, OF_SPREADS, "The square root of var.", RULE_MEAN, build_std, .is_method = true},
    {{"average"},
     "x, axis=None, weights=None, *, keepdims=False",
     "The weighted mean. Weights that add up to zero are an error.",
     RULE_TENSOR,
     .build = build_average},
    {{"cov"},
     "x, y=None, rowvar=True, bias=False, correction=None",
     "The covariances of the rows of x and y, or without rowvar of their columns, in float64.",
     RULE_TENSOR,
     build_cov,
     .formula = "squeeze(products / maximum(x.shape[1] - correction, 0))"},
    {{"corrcoef"},
     "x, y=None, rowvar=True",
     "Pearson's correlations, likewise.",
     RULE_TENSOR,
     build_covariance,
     .formula = "s = sqrt(sum(x * x, 1)); squeeze(clip(products / s[:, None] / s, -1, 1))"},
    {{"nanmean"},
     OF_MEANS,
     "mean, passing over NaNs.",
     RULE_TENSOR,
     .formula = "mean(x, axis, dtype, keepdims=keepdims, where=where & (x == x))"},
    {{"nanvar"}, OF_SPREADS, "var, passing over NaNs.", RULE_TENSOR, .build = build_nanvar},
    {{"nanstd"},
     OF_SPREADS,
     "std, passing over NaNs.",
     RULE_TENSOR,
     .formula = "sqrt(nanvar(x, axis, dtype, ddof=correction, keepdims=keepdims, where=where))"},
};

const struct function_group statistics_group = {"Statistics", functions, COUNT_OF(functions)};
