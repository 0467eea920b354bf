/* Reading at positions that are data, and the checks that keep such positions in range. */
#include <assert.h>

#include "engine/graph/intern.h"
#include "engine/graph/scalar.h"

/* A longer chain of views is stored, which keeps each gather's own work small. */
#define MOST_VIEWS_FOLLOWED 16

static const struct node *add_check(struct graph *graph, const struct node *reported,
                                    const struct node *tested, struct check check)
{
    if (!reported || !tested)
        return NULL;
    struct check *checks =
        arena_grow(graph->arena, graph->checks, graph->check_count, sizeof *checks);
    check.message = arena_copy(graph->arena, check.message, strlen(check.message) + 1, 1);
    if (!checks || !check.message)
        return graph_out_of_memory(graph);
    graph->checks = checks;
    checks[graph->check_count] = check;

    struct node node = node_on(NODE_CHECK, reported);
    node.args[1] = tested;
    node.check = (uint32_t)graph->check_count++;
    return graph_intern(graph, node);
}

const struct node *graph_check(struct graph *graph, const struct node *x, const char *message)
{
    return add_check(graph, x, x, (struct check){.message = message});
}

static const struct node *with_size(struct graph *graph, enum op op, const struct node *x,
                                    int64_t size)
{
    if (!x)
        return NULL;
    const struct node *constant =
        graph_constant(graph, x->type.dtype, (union scalar){size}, ORIGIN_SIZE);
    return graph_binary(graph, op, x, graph_broadcast(graph, constant, &x->type.shape));
}

const struct node *graph_check_index(struct graph *graph, const struct node *indexes, int64_t size,
                                     const char *context)
{
    if (!indexes)
        return NULL;
    assert(dtype_kind(indexes->type.dtype) != KIND_FLOAT && size > 0);
    const struct check check = {context, size, .is_unsigned = indexes->type.dtype == FW_UINT64};
    const struct node *reported = graph_convert(graph, indexes, FW_INT64);
    const struct node *positions =
        with_size(graph, OP_POSITION, check.is_unsigned ? indexes : reported, size);
    return add_check(graph, reported, graph_convert(graph, positions, FW_INT64), check);
}

static bool holds_only_keys_below(fw_dtype dtype, int64_t count)
{
    return dtype_kind(dtype) != KIND_SIGNED &&
           scalar_identity(OP_MINIMUM, dtype).natural < (uint64_t)count;
}

/* The check of `tested`, if there is one: it was made right after. Reductions by the same keys
 * then share one node, though the message names only the first. */
static const struct node *earlier_check(const struct graph *graph, const struct node *tested)
{
    const struct node *next =
        tested->id + 1 < graph->node_count ? graph->nodes[tested->id + 1] : NULL;
    return next && next->kind == NODE_CHECK && next->args[1] == tested ? next : NULL;
}

const struct node *graph_check_key(struct graph *graph, const struct node *keys, int64_t count,
                                   const char *context)
{
    if (!keys)
        return NULL;
    const fw_dtype dtype = keys->type.dtype;
    assert(dtype_kind(dtype) != KIND_FLOAT && count > 0);
    const fw_dtype result = count <= INT32_MAX ? FW_INT32 : FW_INT64;
    if (holds_only_keys_below(dtype, count))
        return graph_convert(graph, keys, result);

    /* As unsigned, a negative key is too large, so one comparison does. */
    const bool is_narrow = result == FW_INT32 && fw_dtype_size(dtype) <= sizeof(int32_t);
    const struct node *reported = graph_convert(graph, keys, FW_INT64);
    const struct node *is_valid = with_size(
        graph, OP_LESS, graph_convert(graph, keys, is_narrow ? FW_UINT32 : FW_UINT64), count);
    const struct node *invalid =
        graph_broadcast(graph, graph_constant(graph, result, (union scalar){-1}, ORIGIN_LITERAL),
                        &keys->type.shape);
    const struct node *tested = graph_convert(
        graph, graph_select(graph, is_valid, graph_convert(graph, keys, result), invalid),
        FW_INT64);

    const struct node *checked = tested ? earlier_check(graph, tested) : NULL;
    const struct check check = {context, count, .is_unsigned = dtype == FW_UINT64};
    return graph_convert(graph, checked ? checked : add_check(graph, reported, tested, check),
                         result);
}

/* Where a node's elements lie within another's. */
struct layout {
    const struct node *base;
    int64_t offset;
    int64_t strides[FW_MAX_RANK];
};

static struct layout contiguous(const struct node *x)
{
    struct layout layout = {.base = x->kind == NODE_RESHAPE ? x->args[0] : x};
    shape_strides(x->type.shape.sizes, x->type.shape.rank, layout.strides);
    return layout;
}

/* False unless the reshape only adds and drops axes of size 1. */
static bool keep_strides(const struct node *reshape, const int64_t *old_strides, int64_t *strides)
{
    const struct shape *old = &reshape->args[0]->type.shape;
    const struct shape *shape = &reshape->type.shape;
    for (int i = 0, next = 0; i < shape->rank; i++) {
        if (shape->sizes[i] == 1)
            continue;
        while (old->sizes[next] == 1)
            next++;
        if (old->sizes[next] != shape->sizes[i])
            return false;
        strides[i] = old_strides[next++];
    }
    return true;
}

static struct layout find_layout(const struct node *x, int views_left)
{
    if (!node_is_view(x) || views_left == 0)
        return contiguous(x);
    const struct layout old = find_layout(x->args[0], views_left - 1);
    struct layout layout = {.base = old.base, .offset = old.offset};
    if (x->kind == NODE_RESHAPE)
        return keep_strides(x, old.strides, layout.strides) ? layout : contiguous(x);

    for (int i = 0; i < x->type.shape.rank; i++) {
        if (x->kind == NODE_PERMUTE) {
            layout.strides[i] = old.strides[x->permutation[i]];
        } else if (x->kind == NODE_SLICE) {
            layout.offset += x->slices[i].start * old.strides[i];
            layout.strides[i] = x->slices[i].step * old.strides[i];
        } else if (x->kind == NODE_WINDOW) {
            layout.strides[i] =
                old.strides[i + 1 < x->type.shape.rank ? i : __builtin_ctz(x->axes)];
        } else if (x->args[0]->type.shape.sizes[i] > 1) {
            layout.strides[i] = old.strides[i];
        }
    }
    return layout;
}

const struct node *graph_gather(struct graph *graph, const struct node *x,
                                const struct gather_axis *axes)
{
    if (graph->error->status != FW_OK)
        return NULL;
    const struct layout layout = find_layout(x, MOST_VIEWS_FOLLOWED);
    const struct node *offsets = NULL;
    int64_t strides[FW_MAX_RANK + 1] = {0};
    for (int i = 0; i < x->type.shape.rank; i++) {
        const struct node *term = axes[i].positions;
        if (!term) {
            strides[axes[i].result_axis] = x->type.shape.sizes[i] > 1 ? layout.strides[i] : 0;
            continue;
        }
        if (layout.strides[i] != 1) /* Even 0 keeps its term, and so its check. */
            term = with_size(graph, OP_MULTIPLY, term, layout.strides[i]);
        offsets = offsets ? graph_binary(graph, OP_ADD, offsets, term) : term;
    }
    if (!offsets)
        return NULL;

    struct node node = node_on(NODE_GATHER, layout.base);
    node.args[1] = offsets;
    node.type.shape = offsets->type.shape;
    strides[node.type.shape.rank] = layout.offset;
    node.strides = arena_copy(graph->arena, strides, COUNT_OF(strides), sizeof *strides);
    return node.strides ? graph_intern(graph, node) : graph_out_of_memory(graph);
}
