#include "engine/language/algorithms/sorting.h"

#include "engine/language/algorithms/keys.h"
#include "engine/language/algorithms/picks.h"
#include "engine/language/algorithms/rows.h"
#include "engine/language/algorithms/selection.h"
#include "engine/language/call.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/primitives.h"

/* Shorter chunks save too little, and longer ones leave too many candidates for one block. */
#define SHORTEST_CHUNK 4
#define LONGEST_CHUNK 256

/* Up to this many keys, sorting them all takes fewer launches than finding chunks does. */
#define MOST_SORTED_ANYWAY (INT64_C(1) << 16)

/* An end is found by itself if it is at most this fraction of the order. */
#define END_SHARE 8

/* A few elements from the middle of a sorted order are selected. */
#define MOST_SELECTED 4

struct sorted_view {
    struct ordering ordering;
    struct slice slices[FW_MAX_RANK];
};

static int bits_for(int64_t count)
{
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

/* Each round sorts some of the keys' bits with the position below them, so ties keep their order.
 * Keys that do not fit beside a position take another round, the lowest bits first. */
static struct value argsort(struct translation *t, struct value keys, int key_bits)
{
    const int needed_bits = bits_for(rows_length(keys));
    const bool fits_word = key_bits + needed_bits <= 32;
    const int position_bits = fits_word ? 32 - key_bits : MAX(needed_bits, 32);
    struct call names = {.t = t};
    call_set(&names, "packed", value_of_dtype(fits_word ? FW_UINT32 : FW_UINT64));
    call_set(&names, "below", value_of_integer(position_bits));
    call_set(&names, "keys", keys);
    for (int shift = 0; shift < key_bits; shift += 64 - position_bits) {
        call_set(&names, "shift", value_of_integer(shift));
        call_set(&names, "part",
                 shift == 0 ? keys : call_formula(&names, "take_along_axis(keys, order) >> shift"));
        const struct value packed =
            call_formula(&names, "packed(part) << below | packed(arange(keys.shape[-1]))");
        call_set(&names, "part",
                 rows_sort(t, packed, position_bits, MIN(position_bits + key_bits - shift, 64)));
        call_set(&names, "moves", call_formula(&names, "int64(part & (1 << below) - 1)"));
        call_set(&names, "order",
                 call_formula(&names, shift == 0 ? "moves" : "take_along_axis(order, moves)"));
    }
    return call_get(&names, "order");
}

static struct value take_first(struct translation *t, struct value rows, int64_t count)
{
    return value_slice_axis(t, rows, value_shape(rows)->rank - 1, (struct slice){0, 1, count});
}

/* A power of two that makes the chunks about as many as the candidates; or 0 to sort all keys. */
static int64_t choose_chunk(struct value keys, int64_t count)
{
    const int64_t length = rows_length(keys);
    const int64_t chunk = MIN(INT64_C(1) << bits_for(length / (count + 1) + 1) / 2, LONGEST_CHUNK);
    const bool is_small = shape_count(value_shape(keys)) <= MOST_SORTED_ANYWAY;
    return chunk < SHORTEST_CHUNK || is_small ? 0 : chunk;
}

/* The first `count` of argsort. They lie in the `count` chunks with the lowest minima, or in what
 * is left after the last whole chunk. So the keys are read once, and only a few are read again. */
static struct value find_first(struct translation *t, struct value keys, int key_bits,
                               int64_t count)
{
    struct call names = {.t = t};
    call_set(&names, "keys", keys);
    if (count == 1)
        return call_formula(&names, "argmin(keys, -1, keepdims=True)");
    const int64_t chunk = failed(t) ? 0 : choose_chunk(keys, count);
    if (chunk == 0)
        return take_first(t, argsort(t, keys, key_bits), count);

    call_set(&names, "chunk", value_of_integer(chunk));
    call_set(&names, "n", value_of_size(rows_length(keys)));
    call_set(&names, "count", value_of_size(count));
    const struct value minima = call_formula(
        &names, "min(keys[..., :n - n % chunk].reshape(keys.shape[:-1] + (-1, chunk)), -1)");
    call_set(&names, "chunks", find_first(t, minima, key_bits, count + 1));

    /* In their order in the row, so that ties still go to the earlier key. */
    const int chunk_bits = bits_for(rows_length(keys) / chunk + 1);
    call_set(&names, "key", value_of_dtype(chunk_bits <= 32 ? FW_UINT32 : FW_UINT64));
    const struct value chunks =
        call_formula(&names, "key(where(arange(count + 1) < count, chunks, n // chunk))");
    call_set(&names, "chunks", rows_sort(t, chunks, 0, chunk_bits));
    call_set(&names, "places",
             call_formula(&names, "starts = int64(chunks)[..., None] * chunk;"
                                  "(starts + arange(chunk)).reshape(keys.shape[:-1] + (-1,))"));
    const struct value candidates = call_formula(
        &names,
        "where(places < n, take_along_axis(keys, minimum(places, n - 1)), iinfo(keys).max)");
    call_set(&names, "best", find_first(t, candidates, key_bits, count));
    return call_formula(&names,
                        "int64(take_along_axis(chunks, best // chunk)) * chunk + best % chunk");
}

static struct value rows_to_order(struct translation *t, struct ordering ordering)
{
    return rows_of(t, value_of_node(ordering.x), axis_bit(ordering.axis));
}

static struct value invert(struct translation *t, struct value keys, int key_bits)
{
    return value_binary(t, OP_BITWISE_XOR, keys, value_of_integer(((wide_int)1 << key_bits) - 1));
}

/* Keys that are equal where the values are: adding 0 turns -0 into +0. */
static struct value tying_keys(struct translation *t, struct value rows, bool is_descending)
{
    const struct value keys =
        keys_of(t, value_is_float(rows) ? value_binary(t, OP_ADD, rows, value_of_real(0)) : rows);
    return is_descending ? invert(t, keys, keys_bits(value_dtype(rows))) : keys;
}

static struct value put_axis_back(struct translation *t, struct ordering ordering,
                                  struct value rows)
{
    struct call names = {.t = t};
    call_set(&names, "rows",
             rows_restore(t, rows, value_of_node(ordering.x), axis_bit(ordering.axis)));
    call_set(&names, "axis", value_of_integer(ordering.axis));
    return call_formula(&names, "moveaxis(rows, -1, axis)");
}

static struct value finish(struct translation *t, struct ordering ordering, struct value positions)
{
    struct call names = {.t = t};
    call_set(&names, "rows", rows_to_order(t, ordering));
    call_set(&names, "positions", positions);
    return put_axis_back(t, ordering,
                         ordering.gives_positions
                             ? positions
                             : call_formula(&names, "take_along_axis(rows, positions)"));
}

static struct value arrange_all(struct translation *t, struct ordering ordering)
{
    const fw_dtype dtype = ordering.x->type.dtype;
    const int key_bits = keys_bits(dtype);
    const struct value rows = rows_to_order(t, ordering);
    if (ordering.gives_positions || (ordering.keeps_bits && dtype_kind(dtype) == KIND_FLOAT))
        return finish(t, ordering,
                      argsort(t, tying_keys(t, rows, ordering.is_descending), key_bits));

    struct value keys = keys_of(t, rows);
    keys = rows_sort(t, ordering.is_descending ? invert(t, keys, key_bits) : keys, 0, key_bits);
    keys = ordering.is_descending ? invert(t, keys, key_bits) : keys;
    return put_axis_back(t, ordering, keys_to_values(t, keys, dtype));
}

/* The first `count` of the order, or else its last, with the very last first. */
static struct value arrange_end(struct translation *t, struct ordering ordering, int64_t count,
                                bool is_last)
{
    const struct value rows = rows_to_order(t, ordering);
    const int key_bits = keys_bits(ordering.x->type.dtype);
    if (!is_last)
        return finish(t, ordering,
                      find_first(t, tying_keys(t, rows, ordering.is_descending), key_bits, count));
    const struct value flipped = value_flip_axis(t, rows, value_shape(rows)->rank - 1);
    const struct value from_end =
        find_first(t, tying_keys(t, flipped, !ordering.is_descending), key_bits, count);
    return finish(t, ordering,
                  value_binary(t, OP_SUBTRACT, value_of_size(rows_length(rows) - 1), from_end));
}

static struct value select_middle(struct translation *t, struct ordering ordering,
                                  struct slice along)
{
    const struct value rows = rows_to_order(t, ordering);
    struct call names = {.t = t};
    call_set(
        &names, "start",
        value_of_size(ordering.is_descending ? rows_length(rows) - 1 - along.start : along.start));
    call_set(&names, "step", value_of_size(ordering.is_descending ? -along.step : along.step));
    call_set(&names, "count", value_of_size(along.count));
    struct value taken = call_formula(&names, "start + step * arange(count)");
    call_set(&names, "ranks", taken);
    if (failed(t))
        return FAILURE;
    const struct selection selection =
        selection_begin(t, rows, axis_bit(value_shape(rows)->rank - 1), along.count);
    selection_take(&selection, &taken, 1);
    call_set(&names, "taken", taken);
    call_set(&names, "numbers", selection.count);
    return put_axis_back(
        t, ordering,
        value_is_float(rows) ? call_formula(&names, "where(ranks < numbers, taken, nan)") : taken);
}

/* Only the elements at `along`, if they can be found without the whole order; otherwise None. */
static struct value arrange_part(struct translation *t, struct ordering ordering,
                                 struct slice along)
{
    const int64_t length = ordering.x->type.shape.sizes[ordering.axis];
    const int64_t other_end = along.start + (along.count - 1) * along.step;
    const int64_t from_first = MAX(along.start, other_end) + 1;
    const int64_t from_last = length - MIN(along.start, other_end);
    if (MIN(from_first, from_last) > length / END_SHARE) {
        const bool selects = along.count <= MOST_SELECTED && !ordering.gives_positions &&
                             !ordering.keeps_bits && length > t->graph->sorted_run;
        return selects ? select_middle(t, ordering, along) : NONE;
    }
    const bool is_last = from_last < from_first;
    const struct value end = arrange_end(t, ordering, MIN(from_first, from_last), is_last);
    return value_slice_axis(
        t, end, ordering.axis,
        is_last ? (struct slice){length - 1 - along.start, -along.step, along.count} : along);
}

static struct value remember(struct translation *t, struct value x, const struct sorted_view *view)
{
    struct sorted_view *kept = translation_alloc(t, 1, sizeof *kept);
    if (!kept)
        return FAILURE;
    *kept = *view;
    x.sorted = kept;
    return x;
}

struct value sorting_arrange(struct translation *t, struct ordering ordering)
{
    if (failed(t))
        return FAILURE;
    const struct tensor_type *type = &ordering.x->type;
    if (shape_count(&type->shape) == 0)
        return value_fill(t, value_of_integer(0), ordering.gives_positions ? FW_INT64 : type->dtype,
                          &type->shape);
    struct sorted_view view = {.ordering = ordering};
    for (int axis = 0; axis < type->shape.rank; axis++)
        view.slices[axis] = (struct slice){0, 1, type->shape.sizes[axis]};
    return remember(t, arrange_all(t, ordering), &view);
}

struct value sorting_slice(struct translation *t, struct value x, const struct slice *slices)
{
    const struct value plain = pick_or_slice(t, x, slices);
    if (!x.sorted || failed(t) || shape_count(value_shape(plain)) == 0)
        return plain;

    struct sorted_view view = *x.sorted;
    for (int axis = 0; axis < value_shape(x)->rank; axis++) {
        const struct slice outer = view.slices[axis];
        view.slices[axis] = (struct slice){
            outer.start + slices[axis].start * outer.step,
            slices[axis].count > 1 ? outer.step * slices[axis].step : 1, slices[axis].count};
    }
    const int64_t axis = view.ordering.axis;
    const struct value part = arrange_part(t, view.ordering, view.slices[axis]);
    if (!value_is_given(part))
        return remember(t, plain, &view);
    struct sorted_view rest = view;
    rest.slices[axis] = (struct slice){0, 1, view.slices[axis].count};
    return remember(t, pick_or_slice(t, part, rest.slices), &view);
}
