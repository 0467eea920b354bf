/* Everything here is a tally of integers: of the digits of a sum, or of keys for an extreme. */
#include "engine/language/algorithms/groups.h"

#include <math.h>

#include "engine/graph/tally.h"
#include "engine/language/algorithms/keys.h"
#include "engine/language/call.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/limits.h"
#include "engine/language/values/primitives.h"

/* Another pass over the terms costs about this fraction of an atomic in the next slower memory. */
#define MOST_SLABS 12

/* A slab in shared memory is worth its filling and emptying with this many terms for each word. */
#define FEWEST_TERMS_PER_WORD 128

/* How much of the cache a table can keep while the terms stream through. */
#define CACHE_SHARE 0.4

/* Of its many entries, a sum of floats uses about this much. */
#define USED_BYTES_OF_DIGITS 48

/* A table with every digit that a float can have must not be much larger than the terms are. */
#define MOST_ENTRIES_PER_TERM 2
#define FEW_ENTRIES (1 << 16)

/* Any exponent that makes 1 infinite. */
#define INFINITE_EXPONENT 4096

/* A table that is too large for a fast memory is filled in slabs, each from all the terms. Terms
 * have shape (n, width), and results (count, entries, width). */
struct slabs {
    struct translation *t;
    int64_t key_count;
    int64_t count;
    int64_t span;
    struct value keys; /* Of shape (count, n, 1): within the slab if they are below `span`. */
};

static int64_t count_slabs(const struct graph *graph, struct grouping by, const struct shape *terms,
                           int words)
{
    const double keys = (double)by.count;
    const double for_blocks = ceil(keys / floor((double)graph->table_words / words));
    const double for_cache =
        ceil(keys * sizeof(int64_t) / (CACHE_SHARE * (double)graph->cache_bytes));
    if (terms->sizes[1] != 1 ||
        terms->sizes[0] < MAX(by.count, FEWEST_TERMS_PER_WORD * graph->table_words))
        return 1;
    return for_blocks <= MOST_SLABS  ? MAX((int64_t)for_blocks, 1)
           : for_cache <= MOST_SLABS ? (int64_t)for_cache
                                     : 1;
}

static struct slabs cut_slabs(struct translation *t, struct grouping by, struct value terms,
                              int words)
{
    struct slabs slabs = {t, by.count,
                          .count = count_slabs(t->graph, by, value_shape(terms), words)};
    slabs.span = DIVIDE_UP(by.count, slabs.count);
    struct call names = {.t = t};
    call_set(&names, "keys", by.keys);
    call_set(&names, "count", value_of_size(slabs.count));
    call_set(&names, "span", value_of_size(slabs.span));
    call_set(&names, "wide",
             value_of_dtype(value_dtype(by.keys) == FW_INT32 ? FW_INT32 : FW_INT64));
    slabs.keys = call_formula(
        &names, slabs.count == 1 ? "keys[None, :, None]"
                                 : "(wide(keys) - wide(arange(count) * span)[:, None])[..., None]");
    return slabs;
}

/* The shape is (count, span * entries, width). */
static struct value tally_slabs(const struct slabs *slabs, enum op fold, struct value terms)
{
    struct translation *t = slabs->t;
    struct call names = {.t = t};
    call_set(&names, "terms", terms);
    call_set(&names, "keys", slabs->keys);
    const struct value both = call_formula(&names, "broadcast_arrays(terms, keys)");
    return failed(t) ? FAILURE
                     : value_of_node(graph_tally(t->graph, fold, both.items[0].node,
                                                 both.items[1].node, 1, slabs->span));
}

static struct value join_slabs(const struct slabs *slabs, struct value table, int entries)
{
    const struct shape shape = {
        3, {slabs->count * slabs->span, entries, value_shape(table)->sizes[2]}};
    return value_slice_axis(slabs->t, value_reshape(slabs->t, table, &shape), 0,
                            (struct slice){0, 1, slabs->key_count});
}

static struct value tally(struct translation *t, struct grouping by, enum op fold,
                          struct value terms)
{
    const struct slabs slabs = cut_slabs(t, by, terms, tally_words(fold, value_dtype(terms)));
    return join_slabs(&slabs, tally_slabs(&slabs, fold, terms), tally_entries(value_dtype(terms)));
}

/* table * 2 ** exponents, in float64. */
static struct value scale(struct translation *t, struct value table, struct value exponents)
{
    table = value_convert(t, table, FW_FLOAT64);
    return value_binary(t, OP_LDEXP, table, value_convert(t, exponents, FW_FLOAT64));
}

static struct value sum_all_digits(struct translation *t, struct grouping by, struct value terms)
{
    const int term_bytes = tally_term_bytes(value_dtype(terms));
    struct call names = {.t = t};
    call_set(&names, "entries", value_of_integer(DIGITS_ENTRIES(term_bytes)));
    call_set(&names, "finite",
             value_of_integer(DIGITS_ENTRIES(term_bytes) - DIGITS_FOR_INFINITIES));
    call_set(&names, "bits", value_of_integer(DIGIT_BITS));
    call_set(&names, "lowest", value_of_integer(DIGITS_LOWEST_EXPONENT(term_bytes)));
    call_set(&names, "infinite", value_of_integer(INFINITE_EXPONENT));
    const struct value exponents = call_formula(
        &names,
        "i = int32(arange(entries))[:, None]; where(i < finite, lowest + bits * i, infinite)");
    return value_reduce(t, OP_ADD, scale(t, tally(t, by, OP_ADD, terms), exponents), axis_bit(1));
}

/* Sets "tops", so that 2 ** tops is above all of a group's terms, or is infinite if one is not
 * finite. */
static void find_tops(struct call *names, struct grouping by, struct value terms)
{
    struct translation *t = names->t;
    call_set(names, "x", value_convert(t, terms, FW_FLOAT64));
    call_set(names, "tops", keys_float_bits(t, call_get(names, "x")));
    call_set(names, "tops",
             tally(t, by, OP_MAXIMUM, call_formula(names, "uint32(tops >> 52) & 0x7ff")));
    call_set(names, "infinite", value_of_integer(INFINITE_EXPONENT));
    /* Short, so that the second pass finds them in the cache. */
    call_set(
        names, "tops",
        value_store(
            t, call_formula(names, "int16(where(tops == 0x7ff, infinite, int32(tops) - 1022))")));
}

/* A first pass finds each group's largest term. Then a few wide digits from there down will do,
 * since all that the terms have below those adds up to less than the rounding of that one. In a
 * group that is not finite, the first two digits count +inf and -inf. */
static struct value sum_top_digits(struct translation *t, struct grouping by, struct value terms,
                                   fw_dtype dtype)
{
    const int length_bits = (int)ceil(log2((double)value_shape(terms)->sizes[0] + 1));
    const int bits = 63 - MIN(ROUND_UP(MAX(length_bits, 24), 2), 56);
    const int count =
        MAX(DIVIDE_UP(limits_digits(dtype_computed(dtype)) + 1 + length_bits, bits), 2);
    const struct slabs slabs = cut_slabs(t, by, terms, count * tally_words(OP_ADD, FW_INT64));
    struct call names = {.t = t};
    find_tops(&names, by, terms);
    call_set(&names, "bits", value_of_integer(bits));
    call_set(&names, "keys", slabs.keys);
    call_set(&names, "span", value_of_size(slabs.span));
    call_set(&names, "own",
             call_formula(&names,
                          "first = arange(len(keys))[:, None] * span; k = int64(keys[..., 0]);"
                          "k = minimum(where(uint64(k) < span, first + k, 0), len(tops) - 1);"
                          "int32(tops[:, 0][k])"));
    call_set(&names, "rest", scale(t, call_get(&names, "x"), call_formula(&names, "bits - own")));

    struct value sum = value_of_real(0);
    for (int i = 0; i < count; i++) {
        static const char *const digits[] = {
            "where(own > 1024, int64(~(x < inf)), int64(rest))",
            "where(own > 1024, -int64(~(x > -inf)), int64(rest))",
            "int64(rest)",
        };
        const struct value table =
            tally_slabs(&slabs, OP_ADD, call_formula(&names, digits[MIN(i, 2)]));
        call_set(&names, "i", value_of_integer(i));
        const struct value exponents = call_formula(&names, "int32(tops) - bits * (i + 1)");
        sum = value_binary(t, OP_ADD, sum, scale(t, join_slabs(&slabs, table, 1), exponents));
        call_set(&names, "rest", call_formula(&names, "(rest - trunc(rest)) * 2.0 ** bits"));
    }
    return sum;
}

static bool has_room_for_all_digits(const struct graph *graph, struct grouping by,
                                    struct value terms)
{
    const struct shape *shape = value_shape(terms);
    const double sums = (double)by.count * (double)shape->sizes[1];
    return sums * USED_BYTES_OF_DIGITS <= CACHE_SHARE * (double)graph->cache_bytes &&
           sums * tally_entries(value_dtype(terms)) <=
               MOST_ENTRIES_PER_TERM * (double)shape_count(shape) + FEW_ENTRIES;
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

struct value groups_sum(struct translation *t, struct grouping by, struct value terms,
                        fw_dtype dtype)
{
    const struct value matrix = as_matrix(t, terms);
    if (failed(t))
        return FAILURE;
    const struct value sums = !value_is_float(terms) ? tally(t, by, OP_ADD, matrix)
                              : has_room_for_all_digits(t->graph, by, matrix)
                                  ? sum_all_digits(t, by, matrix)
                                  : sum_top_digits(t, by, matrix, dtype);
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
    const struct value table = tally(t, by, OP_MAXIMUM, value_binary(t, OP_SUBTRACT, keys, lowest));
    call_set(&names, "x", keys_to_values(t, value_binary(t, OP_ADD, table, lowest), dtype));
    return shape_as(t, call_formula(&names, turned), terms);
}
