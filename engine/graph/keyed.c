/* The nodes that place elements by their keys: sorts and tallies. */
#include <assert.h>
#include <math.h>

#include "engine/graph/intern.h"
#include "engine/graph/tally.h"

/* In units of a merge, which reads and writes each key once. */
#define FIRST_RUNS_COST 3.5
#define DIGIT_COST 1.3
#define COUNTING_COST 1.6

/* Sorting by digits takes more launches, and rows of many tiles. */
#define FEWEST_MERGES_SPARED 3
#define CACHE_BYTES_PER_KEY 64.0

static struct node node_along(enum node_kind kind, const struct node *x, int64_t axis)
{
    struct node node = node_on(kind, x);
    node.axes = 1U << axis;
    return node;
}

static const struct node *with_literal(struct graph *graph, enum op op, const struct node *x,
                                       uint64_t literal)
{
    if (!x)
        return NULL;
    const struct node *constant =
        graph_constant(graph, x->type.dtype, (union scalar){.natural = literal}, ORIGIN_LITERAL);
    return graph_binary(graph, op, x, graph_broadcast(graph, constant, &x->type.shape));
}

/* The counts of a digit do not depend on the keys' order, so all come from the first. */
static const struct node *sort_by_digits(struct graph *graph, const struct node *keys,
                                         int lowest_bit, int end_bit)
{
    const int axis = (int)keys->type.shape.rank - 1;
    const uint64_t radix = UINT64_C(1) << graph->spread_bits;
    const struct node *one = graph_constant(graph, FW_BOOL, (union scalar){1}, ORIGIN_LITERAL);
    const struct node *ones = graph_broadcast(graph, one, &keys->type.shape);
    const struct node *sorted = keys;
    for (int shift = lowest_bit; sorted && shift < end_bit; shift += graph->spread_bits) {
        const struct node *digits = with_literal(graph, OP_RIGHT_SHIFT, keys, (uint64_t)shift);
        digits =
            with_literal(graph, OP_BITWISE_AND, graph_convert(graph, digits, FW_UINT32), radix - 1);
        struct node node = node_along(NODE_SPREAD, sorted, axis);
        node.args[1] = graph_tally(graph, OP_ADD, ones, digits, axis, (int64_t)radix);
        node.shift = (uint32_t)shift;
        node.run = (int64_t)radix;
        sorted = graph_intern(graph, node);
    }
    return sorted;
}

static const struct node *sort_by_merging(struct graph *graph, const struct node *keys)
{
    const int64_t axis = keys->type.shape.rank - 1;
    const int64_t length = keys->type.shape.sizes[axis];
    for (int64_t run = 1; keys && run < length;) {
        struct node node = node_along(run == 1 ? NODE_SORT : NODE_MERGE, keys, axis);
        node.run = run = run == 1 ? graph->sorted_run : 2 * run;
        keys = graph_intern(graph, node);
    }
    return keys;
}

const struct node *graph_sort_keys(struct graph *graph, const struct node *keys, int lowest_bit,
                                   int end_bit)
{
    if (!keys || shape_count(&keys->type.shape) == 0)
        return keys;
    assert(keys->type.dtype == FW_UINT32 || keys->type.dtype == FW_UINT64);
    const struct shape *shape = &keys->type.shape;
    const double merges =
        ceil(log2((double)shape->sizes[shape->rank - 1] / (double)graph->sorted_run));
    const int digits = DIVIDE_UP(end_bit - lowest_bit, graph->spread_bits);
    const bool takes_digits =
        merges >= FEWEST_MERGES_SPARED &&
        (double)shape_count(shape) * CACHE_BYTES_PER_KEY >= (double)graph->cache_bytes &&
        COUNTING_COST + DIGIT_COST * digits < FIRST_RUNS_COST + merges;
    return takes_digits ? sort_by_digits(graph, keys, lowest_bit, end_bit)
                        : sort_by_merging(graph, keys);
}

const struct node *graph_tally(struct graph *graph, enum op fold, const struct node *terms,
                               const struct node *keys, int axis, int64_t count)
{
    if (!terms || !keys)
        return NULL;
    assert(shape_equal(&terms->type.shape, &keys->type.shape));
    struct node node = node_along(NODE_TALLY, terms, axis);
    node.op = fold;
    node.args[1] = keys;
    if (fold == OP_ADD)
        node.type.dtype = FW_INT64;
    const int entries = tally_entries(terms->type.dtype);
    struct shape *shape = &node.type.shape;
    if (shape_check(&(struct shape){2, {count, entries}}, graph->error) != FW_OK)
        return NULL;
    shape->sizes[axis] = count * entries;
    if (shape_check(shape, graph->error) != FW_OK)
        return NULL;
    if (count > 0 && shape_count(&terms->type.shape) > 0)
        return graph_intern(graph, node);
    return graph_broadcast(
        graph, graph_constant(graph, node.type.dtype, (union scalar){0}, ORIGIN_LITERAL), shape);
}
