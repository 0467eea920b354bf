/* A row that one block can hold is sorted there. In a longer one the keys at the wanted ranks are
 * found a digit at a time: each pass counts the next digit of the keys that match so far. */
#include "engine/language/algorithms/selection.h"

#include "engine/language/algorithms/keys.h"
#include "engine/language/algorithms/picks.h"
#include "engine/language/algorithms/rows.h"
#include "engine/language/call.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/lists.h"
#include "engine/language/values/primitives.h"

/* A pass compares each key with what it knows of every rank. */
#define MOST_RANKS_BY_DIGITS 32

/* Beyond this, storing the sorted rows costs less than a reduction for each rank does. */
#define MOST_RANKS_PICKED 8

#define MOST_DIGIT_BITS 13
#define FEWEST_DIGIT_BITS 6

/* A block may count this many adjacent rows at once. */
#define ROWS_SIDE_BY_SIDE 8

/* With many rows, the counts should take much less memory than the keys do. */
#define FEWEST_KEYS_PER_COUNT 16
#define FEW_COUNTS (1 << 18)

static int choose_digit_bits(const struct selection *s)
{
    const int64_t length = rows_length(s->keys);
    if (length <= s->t->graph->sorted_run || s->rank_count > MOST_RANKS_BY_DIGITS)
        return 0;
    const int64_t rows = MAX(shape_count(value_shape(s->keys)) / length, 1);
    const int64_t counts = MIN(s->t->graph->table_words / MIN(rows, ROWS_SIDE_BY_SIDE),
                               MAX(length / FEWEST_KEYS_PER_COUNT, FEW_COUNTS / rows));
    int bits = MOST_DIGIT_BITS;
    while (bits > FEWEST_DIGIT_BITS && s->rank_count << bits > counts)
        bits--;
    const int key_bits = keys_bits(value_dtype(s->x));
    return DIVIDE_UP(key_bits, DIVIDE_UP(key_bits, bits));
}

static struct value count_keys(struct translation *t, struct value keys, int64_t count)
{
    const struct value ones = value_fill(t, value_of_number(number_bool(true, ORIGIN_LITERAL)),
                                         FW_BOOL, value_shape(keys));
    if (failed(t))
        return FAILURE;
    return value_of_node(graph_tally(t->graph, OP_ADD, ones.node, keys.node,
                                     (int)value_shape(keys)->rank - 1, count));
}

struct selection selection_begin(struct translation *t, struct value x, uint32_t axes,
                                 int64_t rank_count)
{
    struct selection s = {.t = t, .x = x, .axes = axes, .rank_count = rank_count};
    const struct value rows = rows_of(t, x, axes);
    s.keys = keys_of(t, rows);
    if (failed(t))
        return s;
    s.digit_bits = choose_digit_bits(&s);

    struct call names = {.t = t};
    call_set(&names, "counts", value_binary(t, OP_EQUAL, rows, rows));
    if (s.digit_bits > 0) {
        call_set(&names, "keys", s.keys);
        call_set(&names, "shift", value_of_integer(keys_bits(value_dtype(x)) - s.digit_bits));
        s.first_counts = count_keys(
            t, call_formula(&names, "where(counts, int32(keys >> shift), -1)"), 1 << s.digit_bits);
        call_set(&names, "counts", s.first_counts);
    }
    s.count = rows_restore(t, call_formula(&names, "sum(counts, -1, keepdims=True)"), x, axes);
    return s;
}

static struct value slice_last(struct translation *t, struct value x, int64_t start, int64_t count)
{
    return value_slice_axis(t, x, value_shape(x)->rank - 1, (struct slice){start, 1, count});
}

static struct value take_from_sorted(const struct selection *s, struct value ranks)
{
    struct translation *t = s->t;
    const struct value sorted = rows_sort(t, s->keys, 0, keys_bits(value_dtype(s->x)));
    const int64_t last = value_shape(sorted)->rank - 1;
    const int64_t count = rows_length(ranks);
    if (s->rank_count > MOST_RANKS_PICKED || count == 0 ||
        rows_length(sorted) > t->graph->sorted_run) {
        struct call names = {.t = t};
        call_set(&names, "sorted", sorted);
        call_set(&names, "ranks", ranks);
        return call_formula(&names, "take_along_axis(sorted, ranks)");
    }
    struct value picked[MOST_RANKS_PICKED];
    for (int64_t i = 0; i < count && !failed(t); i++)
        picked[i] = pick_along(t, sorted, slice_last(t, ranks, i, 1), last);
    return failed(t) ? FAILURE : list_concat(t, picked, (size_t)count, last);
}

/* Adds a digit to each "prefix", and makes each "rank" one among the keys that have that prefix.
 */
static void choose_digits(struct call *names)
{
    const struct value both = call_formula(
        names, "through = cumsum(counts, -1); rank = rank[..., None]; is_passed = through <= rank;"
               "next = where(is_passed, key(arange(1, (1 << bits) + 1)), 0);"
               "max((prefix[..., None] << bits) + next, -1),"
               "min(where(is_passed, rank - through, rank), -1)");
    if (failed(names->t))
        return;
    call_set(names, "prefix", value_store(names->t, both.items[0]));
    call_set(names, "rank", value_store(names->t, both.items[1]));
}

/* Counts the next "bits" of the keys, above "shift". Ranks with one prefix share the first's
 * counts. */
static struct value count_next_digit(struct call *names, int64_t rank_count, int bits)
{
    struct translation *t = names->t;
    call_set(names, "first", value_convert(t, value_of_integer(-(1 << bits)), FW_INT32));
    for (int64_t i = rank_count - 1; i >= 0; i--) {
        call_set(names, "i", value_of_integer(i));
        call_set(
            names, "first",
            call_formula(names,
                         "where(keys >> shift + bits == prefix[..., i:i + 1], i << bits, first)"));
    }
    call_set(names, "counts",
             count_keys(t, call_formula(names, "first + int32(keys >> shift & (1 << bits) - 1)"),
                        rank_count << bits));
    return call_formula(names, "owners = argmax(prefix[..., None] == prefix[..., None, :], -1);"
                               "counts = counts.reshape(prefix.shape + (1 << bits,));"
                               "take_along_axis(counts, owners[..., None], -2)");
}

static struct value take_by_digits(const struct selection *s, struct value ranks)
{
    struct translation *t = s->t;
    struct call names = {.t = t};
    call_set(&names, "keys", s->keys);
    call_set(&names, "key", value_of_dtype(value_dtype(s->keys)));
    call_set(&names, "rank", ranks);
    call_set(&names, "prefix", call_formula(&names, "zeros(rank.shape, key)"));
    call_set(&names, "counts", s->first_counts);
    call_set(&names, "counts", call_formula(&names, "counts[..., None, :]"));

    const int key_bits = keys_bits(value_dtype(s->x));
    for (int left = key_bits; left > 0 && !failed(t); left -= s->digit_bits) {
        const int bits = MIN(left, s->digit_bits);
        call_set(&names, "bits", value_of_integer(bits));
        call_set(&names, "shift", value_of_integer(left - bits));
        if (left < key_bits)
            call_set(&names, "counts", count_next_digit(&names, rows_length(ranks), bits));
        choose_digits(&names);
    }
    return call_get(&names, "prefix");
}

/* A tensor of ranks for every row, with the axes that the keys have. */
static struct value spread_ranks(const struct selection *s, struct value ranks)
{
    struct shape shape = *value_shape(s->count);
    shape.sizes[shape.rank - 1] = rows_length(ranks);
    return rows_of(s->t, value_broadcast_to(s->t, ranks, &shape), axis_bit(shape.rank - 1));
}

void selection_take(const struct selection *s, struct value *ranks, size_t count)
{
    struct translation *t = s->t;
    for (size_t i = 0; i < count && !failed(t); i++)
        ranks[i] = spread_ranks(s, ranks[i]);
    const bool by_digits = s->digit_bits > 0 && s->rank_count > 0 && !failed(t);
    const struct value all =
        by_digits ? take_by_digits(s, list_concat(t, ranks, count, value_shape(s->keys)->rank - 1))
                  : FAILURE;

    for (int64_t i = 0, start = 0; i < (int64_t)count; i++) {
        const int64_t length = rows_length(ranks[i]);
        const struct value keys = failed(t)   ? FAILURE
                                  : by_digits ? slice_last(t, all, start, length)
                                              : take_from_sorted(s, ranks[i]);
        ranks[i] = rows_restore(t, keys_to_values(t, keys, value_dtype(s->x)), s->x, s->axes);
        start += length;
    }
}
