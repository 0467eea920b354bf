#include "engine/language/functions/binning.h"

#include <math.h>
#include <stdio.h>

#include "engine/language/functions/bisection.h"
#include "engine/language/values/limits.h"
#include "engine/language/values/promotion.h"

/* Up to these, rounding moves the estimate of a bin by less than a quarter of one. */
#define MOST_BINS_IN_FLOAT32 (INT64_C(1) << 19)
#define MOST_BINS_IN_FLOAT64 (INT64_C(1) << 30)

static void require(struct binning *b, struct value is_valid, const char *message)
{
    b->edges = value_guard(b->t, b->edges, is_valid, message);
    b->low = value_guard(b->t, b->low, is_valid, message);
}

static struct binning read_edges(struct translation *t, struct value bins)
{
    struct binning b = {.t = t, .edges = bisection_table(t, bins, "bins"), .step = NONE};
    b.count = MAX(value_shape(b.edges)->sizes[0] - 1, 0);
    if (b.count == 0)
        return b;
    struct call scope = {.t = t};
    call_set(&scope, "edges", b.edges);
    b.inner = call_formula(&scope, "edges[1:-1]");
    b.low = call_formula(&scope, "edges[0]");
    b.high = call_formula(&scope, "edges[-1]");
    require(&b, call_formula(&scope, "~any(edges[:-1] > edges[1:])"), "bins must not fall");
    return b;
}

/* Two numbers or tensors of rank 0, in a tuple. */
static struct value read_bounds(struct translation *t, struct value x, struct value range)
{
    struct call scope = {.t = t};
    call_set(&scope, "x", x);
    call_set(&scope, "range", range);
    const char *automatic = shape_count(value_shape(x)) > 0 ? "min(x), max(x)" : "0, 1";
    const struct value bounds =
        call_formula(&scope, value_is_given(range) ? "a, b = range; a, b" : automatic);
    for (size_t i = 0; i < bounds.count; i++) {
        bounds.items[i] = value_to_operand(t, bounds.items[i]);
        if (value_shape(bounds.items[i])->rank > 0)
            refuse(t, "range must be two numbers, but has %s",
                   value_describe(bounds.items[i]).text);
    }
    return failed(t) ? FAILURE : bounds;
}

static struct description describe_range_fault(struct value bounds)
{
    struct description fault = {"the range must be finite, and must not fall"};
    const size_t size = strlen(fault.text);
    if (bounds.items[0].kind == VALUE_NUMBER && bounds.items[1].kind == VALUE_NUMBER)
        snprintf(fault.text + size, sizeof fault.text - size, ", but is (%s, %s)",
                 number_print(bounds.items[0].number).text,
                 number_print(bounds.items[1].number).text);
    return fault;
}

static fw_dtype float_or_float64(fw_dtype dtype)
{
    return dtype_kind(dtype) == KIND_FLOAT ? dtype : FW_FLOAT64;
}

/* Whether it is plain without a run that no two edges round to the same float. */
static bool has_wide_bins(const struct binning *b, struct value last)
{
    if (failed(b->t) || b->step.kind != VALUE_NUMBER)
        return false;
    struct number eps, tiny, max;
    const fw_dtype dtype = value_dtype(b->edges);
    (void)limits_find(dtype, span_of("eps"), &eps);
    (void)limits_find(dtype, span_of("tiny"), &tiny);
    (void)limits_find(dtype, span_of("max"), &max);
    const double reach = fmax(fabs(b->first.number.real), fabs(last.number.real));
    return reach < max.real / 2 && b->step.number.real > 4 * eps.real * fmax(reach, tiny.real);
}

static struct binning divide_range(struct translation *t, struct value bounds, int64_t count,
                                   fw_dtype dtype)
{
    struct binning b = {.t = t, .count = count};
    const struct value all[] = {bounds.items[0], bounds.items[1],
                                value_convert(t, value_of_integer(0), dtype)};
    const bool is_known = all[0].kind == VALUE_NUMBER && all[1].kind == VALUE_NUMBER;
    const fw_dtype edge_dtype = float_or_float64(promote_values(all, 3));
    b.dtype = dtype_computed(float_or_float64(promote_values(all, 2)));

    struct call scope = {.t = t};
    call_set(&scope, "count", value_of_size(count));
    call_set(&scope, "computed", value_of_dtype(b.dtype));
    call_set(&scope, "a", is_known ? all[0] : value_convert(t, all[0], b.dtype));
    call_set(&scope, "b", is_known ? all[1] : value_convert(t, all[1], b.dtype));
    call_set(&scope, "is_range", call_formula(&scope, "isfinite(a) & isfinite(b) & (a <= b)"));
    call_set(&scope, "first", call_formula(&scope, "where(a == b, a - 0.5, a)"));
    call_set(&scope, "last", call_formula(&scope, "where(a == b, b + 0.5, b)"));
    call_set(&scope, "step", call_formula(&scope, "(last - first) / count"));
    const struct value exact = call_formula(
        &scope, "i = arange(count + 1); where(i == count, last, computed(i) * step + first)");

    b.first = call_get(&scope, "first");
    b.step = call_get(&scope, "step");
    b.edges = value_cast(t, exact, edge_dtype);
    b.low = value_cast(t, b.first, edge_dtype);
    b.high = value_cast(t, call_get(&scope, "last"), edge_dtype);
    call_set(&scope, "edges", b.edges);
    b.inner = call_formula(&scope, "edges[1:-1]");
    require(&b, call_get(&scope, "is_range"), describe_range_fault(bounds).text);
    if (!has_wide_bins(&b, call_get(&scope, "last")))
        require(&b, call_formula(&scope, "all(edges[:-1] < edges[1:]) | logical_not(is_range)"),
                "there are too many bins for the range: two edges are the same float");
    return b;
}

struct binning binning_read(struct translation *t, struct value x, struct value bins,
                            struct value range, fw_dtype dtype)
{
    if (bins.kind == VALUE_TEXT)
        refuse(t, "bins=%s would give a shape that depends on data; give a count or the edges",
               quote(bins.text).text);
    if (bins.kind != VALUE_NUMBER)
        return read_edges(t, bins);
    const int64_t count = read_size(t, bins, "bins");
    if (count == 0)
        refuse(t, "there must be at least one bin");
    const struct value bounds = read_bounds(t, x, range);
    return failed(t) ? (struct binning){.t = t} : divide_range(t, bounds, count, dtype);
}

static bool can_estimate(const struct binning *b)
{
    if (!value_is_given(b->step))
        return false;
    return b->dtype == FW_FLOAT64
               ? b->count <= MOST_BINS_IN_FLOAT64
               : b->count <= MOST_BINS_IN_FLOAT32 && value_dtype(b->edges) != FW_FLOAT64;
}

/* Estimates which edge is nearest, and then compares with that very edge. The estimate leans up by
 * a quarter, since an edge of bins that are a few floats wide can round down by half a bin.
 *
 * Adding `shift` rounds to a whole number and leaves that in the low bits, at a quarter of the cost
 * of a conversion. `boost` keeps the reciprocal of a tiny step finite. */
static struct value estimate_bins(const struct binning *b, struct value x)
{
    struct translation *t = b->t;
    const fw_dtype bits = b->dtype == FW_FLOAT64 ? FW_INT64 : FW_INT32;
    const struct value shift =
        value_convert(t, value_of_real(ldexp(1.5, limits_digits(b->dtype) - 1)), b->dtype);
    struct call scope = {.t = t};
    call_set(&scope, "x", x);
    call_set(&scope, "first", b->first);
    call_set(&scope, "step", b->step);
    call_set(&scope, "shift", shift);
    call_set(&scope, "count", value_of_size(b->count));
    call_set(&scope, "offset", call_formula(&scope, "astype(x, shift.dtype) - first"));
    const bool may_be_tiny = b->step.kind != VALUE_NUMBER || !isnormal(b->step.number.real);
    const struct value shifted = call_formula(
        &scope, may_be_tiny ? "boost = astype(where(step < 1, 2 ** 60, 1), shift.dtype);"
                              "offset * boost * (1 / (step * boost)) + 0.25 + shift"
                            : "offset * (1 / step) + 0.25 + shift");
    if (failed(t))
        return FAILURE;
    call_set(&scope, "shifted", shifted);
    call_set(&scope, "bits", value_of_node(graph_reinterpret(t->graph, shifted.node, bits)));
    call_set(&scope, "zero", value_of_node(graph_reinterpret(t->graph, shift.node, bits)));
    return call_formula(&scope, "edge = astype((shifted - shift) * step + first, x.dtype);"
                                "minimum(int32(bits) - int32(zero) - (x < edge), count - 1)");
}

struct value binning_keys(const struct binning *b, struct value x)
{
    struct translation *t = b->t;
    if (failed(t) || b->count == 0)
        return value_fill(t, value_of_integer(-1), FW_INT32, value_shape(x));

    struct call scope = {.t = t};
    if (can_estimate(b)) {
        x = value_cast(t, x, value_dtype(b->edges));
        call_set(&scope, "bin", estimate_bins(b, x));
    } else {
        call_set(&scope, "bin", bisection_count(t, b->inner, x, SIDE_RIGHT));
    }
    call_set(&scope, "x", x);
    call_set(&scope, "low", bisection_narrow(t, b->low, x, SIDE_RIGHT));
    call_set(&scope, "high", bisection_narrow(t, b->high, x, SIDE_LEFT));
    return call_formula(&scope, "where((low <= x) & (x <= high), bin, -1)");
}
