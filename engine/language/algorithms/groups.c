/* Everything here is a tally of integers: of a sum's digits, or of keys for an extreme. */
#include "engine/language/algorithms/groups.h"

#include <float.h>
#include <math.h>

#include "engine/language/algorithms/keys.h"
#include "engine/language/call.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/limits.h"
#include "engine/language/values/primitives.h"

/* A table with every digit that a float can have must not be much larger than the terms are. */
#define MOST_ENTRIES_PER_TERM 2
#define FEW_ENTRIES (1 << 16)

/* Scaled terms end just short of this digit's top. */
#define SCALED_TOP_DIGIT 41

/* Any exponent that makes 1 infinite. */
#define INFINITE_EXPONENT 4096

/* The shape is (count, digits, ...), with the other axes of the terms as one. */
static struct value tally(struct translation *t, struct grouping by, enum op fold,
                          struct value terms, struct digit_range digits)
{
    const struct value keys =
        value_broadcast(t, value_insert_axes(t, by.keys, axis_bit(1)), value_shape(terms));
    if (failed(t))
        return FAILURE;
    const struct node *table =
        graph_tally(t->graph, fold, terms.node, keys.node, 0, by.count, digits);
    return value_reshape(
        t, value_of_node(table),
        &(struct shape){3, {by.count, digits.count, value_shape(terms)->sizes[1]}});
}

static struct value tally_maximum(struct translation *t, struct grouping by, struct value keys)
{
    return value_drop_axes(t, tally(t, by, OP_MAXIMUM, keys, (struct digit_range){0, 1}),
                           axis_bit(1));
}

static struct value as_matrix(struct translation *t, struct value terms)
{
    struct shape row = *value_shape(terms);
    row.sizes[0] = 1;
    return value_reshape(t, terms,
                         &(struct shape){2, {value_shape(terms)->sizes[0], shape_count(&row)}});
}

static struct value shape_as(struct translation *t, struct value result, struct value terms)
{
    struct shape shape = *value_shape(terms);
    shape.sizes[0] = value_shape(result)->sizes[0];
    return value_reshape(t, result, &shape);
}

static struct value sum_integers(struct translation *t, struct grouping by, struct value terms)
{
    const int bits = MIN(keys_bits(value_dtype(terms)) + DIGIT_RUN_BITS, 64);
    const struct digit_range digits = {0, (short)DIVIDE_UP(bits, DIGIT_BITS)};
    struct call names = {.t = t};
    call_set(&names, "table", tally(t, by, OP_ADD, terms, digits));
    call_set(&names, "bits", value_of_integer(DIGIT_BITS));
    return call_formula(&names, digits.count == 1
                                    ? "table[:, 0]"
                                    : "sum(table << bits * arange(table.shape[1])[:, None], 1)");
}

/* The digits from that of 2 ** `lowest` to that of 2 ** `highest`. */
static struct digit_range digits_between(int lowest, int highest)
{
    const int first = (lowest - DIGIT_LOWEST_EXPONENT) / DIGIT_BITS;
    const int last = (highest - DIGIT_LOWEST_EXPONENT) / DIGIT_BITS;
    return (struct digit_range){(short)first, (short)(last - first + 1 + DIGITS_FOR_INFINITIES)};
}

/* Multiplies the sums by 2 ** `scales`. */
static struct value sum_digits(struct translation *t, struct grouping by, struct value terms,
                               struct digit_range digits, struct value scales)
{
    struct call names = {.t = t};
    call_set(&names, "table", value_convert(t, tally(t, by, OP_ADD, terms, digits), FW_FLOAT64));
    call_set(&names, "finite", value_of_integer(digits.count - DIGITS_FOR_INFINITIES));
    call_set(&names, "bits", value_of_integer(DIGIT_BITS));
    call_set(&names, "lowest",
             value_of_integer(DIGIT_BITS * digits.lowest + DIGIT_LOWEST_EXPONENT));
    call_set(&names, "infinite", value_of_integer(INFINITE_EXPONENT));
    call_set(&names, "scales", scales);
    const struct value exponents =
        call_formula(&names, "i = int32(arange(table.shape[1]))[:, None];"
                             "where(i < finite, lowest + bits * i + scales, infinite)");
    const struct value worths = value_binary(t, OP_LDEXP, call_get(&names, "table"),
                                             value_convert(t, exponents, FW_FLOAT64));
    return value_drop_axes(t, value_reduce(t, OP_ADD, worths, axis_bit(1)), axis_bit(1));
}

/* A first pass finds each group's largest term. Then a few digits from there down will do: what the
 * terms have below those adds up to less than the rounding of that one. */
static struct value sum_scaled(struct translation *t, struct grouping by, struct value terms,
                               struct digit_range digits, int top_exponent)
{
    struct call names = {.t = t};
    call_set(&names, "terms", value_convert(t, terms, FW_FLOAT64));
    call_set(&names, "bits", keys_float_bits(t, call_get(&names, "terms")));
    call_set(&names, "exponents",
             tally_maximum(t, by, call_formula(&names, "(uint32(bits >> 52) + 1) & 0x7ff")));
    call_set(&names, "bias", value_of_integer(DBL_MAX_EXP + top_exponent));
    call_set(&names, "scales", call_formula(&names, "int32(exponents) - bias"));
    call_set(&names, "keys", by.keys);
    call_set(&names, "last", value_of_size(by.count - 1));
    const struct value shifts =
        call_formula(&names, "float64(-scales[clip(int64(keys), 0, last)])");
    return sum_digits(t, by, value_binary(t, OP_LDEXP, call_get(&names, "terms"), shifts), digits,
                      call_formula(&names, "scales[:, None]"));
}

static struct value sum_floats(struct translation *t, struct grouping by, struct value terms,
                               fw_dtype dtype)
{
    const struct digit_range all =
        value_dtype(terms) == FW_FLOAT64
            ? digits_between(DBL_MIN_EXP - DBL_MANT_DIG, DBL_MAX_EXP - 1)
            : digits_between(FLT_MIN_EXP - FLT_MANT_DIG, FLT_MAX_EXP - 1 + DIGIT_RUN_BITS);
    const double length = (double)value_shape(terms)->sizes[0];
    const double width = (double)value_shape(terms)->sizes[1];
    if ((double)by.count * all.count * width <=
        MOST_ENTRIES_PER_TERM * length * width + FEW_ENTRIES)
        return sum_digits(t, by, terms, all, value_of_integer(0));

    const int highest = DIGIT_BITS * (SCALED_TOP_DIGIT + 1) + DIGIT_LOWEST_EXPONENT - 1;
    const int top_exponent = highest - DIGIT_RUN_BITS;
    const int kept_bits = limits_digits(dtype_computed(dtype)) + (int)ceil(log2(length + 1));
    return sum_scaled(t, by, terms, digits_between(top_exponent - kept_bits, highest),
                      top_exponent);
}

struct value groups_sum(struct translation *t, struct grouping by, struct value terms,
                        fw_dtype dtype)
{
    const struct value matrix = as_matrix(t, terms);
    if (failed(t))
        return FAILURE;
    const struct value sums =
        value_is_float(terms) ? sum_floats(t, by, matrix, dtype) : sum_integers(t, by, matrix);
    return shape_as(t, value_convert(t, sums, dtype), terms);
}

/* Each tally starts from 0, which is to stand for the identity. A NaN must win either way, so
 * floats are negated for a minimum, where integers are inverted. */
struct value groups_extreme(struct translation *t, struct grouping by, enum op fold,
                            struct value terms)
{
    const fw_dtype dtype = value_dtype(terms);
    const char *turned = fold == OP_MAXIMUM ? "x" : value_is_float(terms) ? "-x" : "~x";
    struct call names = {.t = t};
    call_set(&names, "x", as_matrix(t, terms));
    const struct value lowest = keys_of(t, value_identity(t, OP_MAXIMUM, dtype));
    const struct value keys = keys_of(t, call_formula(&names, turned));
    const struct value table = tally_maximum(t, by, value_binary(t, OP_SUBTRACT, keys, lowest));
    call_set(&names, "x", keys_to_values(t, value_binary(t, OP_ADD, table, lowest), dtype));
    return shape_as(t, call_formula(&names, turned), terms);
}
