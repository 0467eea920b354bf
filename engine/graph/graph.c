#include "engine/graph/graph.h"

#include <assert.h>

#include "engine/graph/intern.h"
#include "engine/graph/scalar.h"

void graph_init(struct graph *graph, struct arena *arena, fw_error *error)
{
    *graph = (struct graph){.arena = arena, .error = error};
    error->status = FW_OK;
}

fw_status graph_status(struct graph *graph)
{
    if (graph->error->status == FW_OK && graph->stop && *graph->stop)
        error_format(graph->error, FW_CANCELLED, "planning was stopped");
    return graph->error->status;
}

int node_arg_count(const struct node *node)
{
    int count = 0;
    while (count < NODE_MAX_ARGS && node->args[count])
        count++;
    return count;
}

bool node_is_view(const struct node *node)
{
    return node->kind == NODE_RESHAPE || node->kind == NODE_PERMUTE ||
           node->kind == NODE_BROADCAST || node->kind == NODE_SLICE || node->kind == NODE_WINDOW;
}

bool node_is_elementwise(const struct node *node)
{
    return node->kind == NODE_APPLY || node->kind == NODE_CONVERT ||
           node->kind == NODE_REINTERPRET || node->kind == NODE_SELECT;
}

const struct node *graph_input(struct graph *graph, uint32_t input, const struct tensor_type *type)
{
    return graph_intern(graph, (struct node){.kind = NODE_INPUT, .type = *type, .input = input});
}

const struct node *graph_constant(struct graph *graph, fw_dtype dtype, union scalar value,
                                  enum constant_origin origin)
{
    const struct node node = {
        .kind = NODE_CONSTANT, .type.dtype = dtype, .constant = {value, origin}};
    return graph_intern(graph, node);
}

const struct node *graph_iota(struct graph *graph, int64_t count)
{
    const struct node node = {.kind = NODE_IOTA, .type = {FW_INT64, {1, {count}}}};
    return shape_check(&node.type.shape, graph->error) == FW_OK ? graph_intern(graph, node) : NULL;
}

static const struct node *add_hidden_input(struct graph *graph, const struct tensor_type *type,
                                           const void *table)
{
    struct hidden_input *inputs =
        arena_grow(graph->arena, graph->hidden_inputs, graph->hidden_input_count, sizeof *inputs);
    if (!inputs)
        return graph_out_of_memory(graph);
    graph->hidden_inputs = inputs;
    inputs[graph->hidden_input_count] = (struct hidden_input){tensor_type_bytes(type), table};
    return graph_input(graph, (uint32_t)(graph->input_count + graph->hidden_input_count++), type);
}

const struct node *graph_table(struct graph *graph, const struct tensor_type *type,
                               const union scalar *values)
{
    const struct tensor_type stored = {dtype_computed(type->dtype), type->shape};
    const size_t count = (size_t)shape_count(&type->shape);
    const size_t element_bytes = fw_dtype_size(stored.dtype);
    char *table = arena_alloc(graph->arena, count, element_bytes);
    if (!table)
        return graph_out_of_memory(graph);
    for (size_t i = 0; i < count; i++)
        scalar_store(values[i], stored.dtype, table + i * element_bytes);
    return graph_convert(graph, add_hidden_input(graph, &stored, table), type->dtype);
}

const struct node *graph_entropy(struct graph *graph)
{
    if (!graph->entropy)
        graph->entropy = add_hidden_input(graph, &(struct tensor_type){.dtype = FW_UINT64}, NULL);
    const union scalar draw = {.natural = graph->entropy_draws++};
    return graph_binary(graph, OP_PHILOX, graph->entropy,
                        graph_constant(graph, FW_UINT64, draw, ORIGIN_SIZE));
}

static const struct node *apply(struct graph *graph, enum op op, const struct node *x,
                                const struct node *y)
{
    assert(op_table[op].operand_count == (y ? 2 : 1));
    assert(op_table[op].domain !=
           (dtype_kind(x->type.dtype) == KIND_FLOAT ? DOMAIN_INTEGER : DOMAIN_FLOAT));
    struct node node = node_on(NODE_APPLY, x);
    node.op = op;
    node.args[1] = y;
    if (op_table[op].result == RESULT_BOOL)
        node.type.dtype = FW_BOOL;
    return graph_intern(graph, node);
}

static bool same_type(const struct node *x, const struct node *y)
{
    return x->type.dtype == y->type.dtype && shape_equal(&x->type.shape, &y->type.shape);
}

const struct node *graph_unary(struct graph *graph, enum op op, const struct node *x)
{
    return x ? apply(graph, op, x, NULL) : NULL;
}

const struct node *graph_binary(struct graph *graph, enum op op, const struct node *x,
                                const struct node *y)
{
    if (!x || !y)
        return NULL;
    assert(same_type(x, y));
    return apply(graph, op, x, y);
}

const struct node *graph_convert(struct graph *graph, const struct node *x, fw_dtype dtype)
{
    if (!x || x->type.dtype == dtype)
        return x;
    struct node node = node_on(NODE_CONVERT, x);
    node.type.dtype = dtype;
    return graph_intern(graph, node);
}

const struct node *graph_reinterpret(struct graph *graph, const struct node *x, fw_dtype dtype)
{
    if (!x || x->type.dtype == dtype)
        return x;
    assert(fw_dtype_size(dtype_computed(x->type.dtype)) == fw_dtype_size(dtype_computed(dtype)));
    struct node node = node_on(NODE_REINTERPRET, x);
    node.type.dtype = dtype;
    return graph_intern(graph, node);
}

const struct node *graph_select(struct graph *graph, const struct node *condition,
                                const struct node *x, const struct node *y)
{
    if (!condition || !x || !y)
        return NULL;
    assert(condition->type.dtype == FW_BOOL && same_type(x, y));
    assert(shape_equal(&condition->type.shape, &x->type.shape));
    const struct node node = {.kind = NODE_SELECT, .type = x->type, .args = {condition, x, y}};
    return graph_intern(graph, node);
}

/* A reshape or a broadcast; either replaces one of its own kind. */
static const struct node *change_shape(struct graph *graph, enum node_kind kind,
                                       const struct node *x, const struct shape *shape)
{
    if (!x || shape_check(shape, graph->error) != FW_OK)
        return NULL;
    if (x->kind == kind)
        x = x->args[0];
    if (shape_equal(&x->type.shape, shape))
        return x;
    struct node node = node_on(kind, x);
    node.type.shape = *shape;
    return graph_intern(graph, node);
}

const struct node *graph_reshape(struct graph *graph, const struct node *x,
                                 const struct shape *shape)
{
    const struct node *node = change_shape(graph, NODE_RESHAPE, x, shape);
    assert(!node || shape_count(shape) == shape_count(&x->type.shape));
    return node;
}

const struct node *graph_broadcast(struct graph *graph, const struct node *x,
                                   const struct shape *shape)
{
    if (!x)
        return NULL;
    struct shape aligned = {.rank = shape->rank};
    const int64_t added = shape->rank - x->type.shape.rank;
    for (int i = 0; i < shape->rank; i++) {
        aligned.sizes[i] = i < added ? 1 : x->type.shape.sizes[i - added];
        assert(aligned.sizes[i] == 1 || aligned.sizes[i] == shape->sizes[i]);
    }
    return change_shape(graph, NODE_BROADCAST, graph_reshape(graph, x, &aligned), shape);
}

const struct node *graph_permute(struct graph *graph, const struct node *x,
                                 const uint8_t *permutation)
{
    if (!x)
        return NULL;
    struct node node = node_on(NODE_PERMUTE, x);
    bool moves = false;
    for (int i = 0; i < x->type.shape.rank; i++) {
        node.permutation[i] = permutation[i];
        node.type.shape.sizes[i] = x->type.shape.sizes[permutation[i]];
        moves |= permutation[i] != i;
    }
    return moves ? graph_intern(graph, node) : x;
}

const struct node *graph_slice(struct graph *graph, const struct node *x,
                               const struct slice *slices)
{
    if (!x)
        return NULL;
    struct slice *copies =
        arena_copy(graph->arena, slices, (size_t)x->type.shape.rank, sizeof *slices);
    if (!copies)
        return graph_out_of_memory(graph);

    struct node node = node_on(NODE_SLICE, x);
    node.slices = copies;
    bool selects = false;
    for (int i = 0; i < x->type.shape.rank; i++) {
        /* A step that is never taken may be large enough to overflow. */
        if (copies[i].count <= 1)
            copies[i].step = 1;
        node.type.shape.sizes[i] = copies[i].count;
        selects |= copies[i].count != x->type.shape.sizes[i] || copies[i].step != 1;
    }
    return selects ? graph_intern(graph, node) : x;
}

const struct node *graph_slice_axis(struct graph *graph, const struct node *x, int axis,
                                    struct slice slice)
{
    if (!x)
        return NULL;
    struct slice slices[FW_MAX_RANK];
    for (int i = 0; i < x->type.shape.rank; i++)
        slices[i] = i == axis ? slice : (struct slice){0, 1, x->type.shape.sizes[i]};
    return graph_slice(graph, x, slices);
}

const struct node *graph_window(struct graph *graph, const struct node *x, int axis, int64_t length)
{
    if (!x)
        return NULL;
    struct node node = node_on(NODE_WINDOW, x);
    struct shape *shape = &node.type.shape;
    assert(shape->rank < FW_MAX_RANK && length >= 0 && length <= shape->sizes[axis]);
    node.axes = 1U << axis;
    shape->sizes[axis] -= length - 1;
    shape->sizes[shape->rank++] = length;
    return shape_check(shape, graph->error) == FW_OK ? graph_intern(graph, node) : NULL;
}

/* Axes of size 1 are left out of the node's `axes`, since folding them changes nothing. */
static struct node derive_reduction(enum node_kind kind, enum op fold, const struct node *x,
                                    uint32_t axes)
{
    struct node node = node_on(kind, x);
    node.op = fold;
    node.axes = 0;
    for (int i = 0; i < x->type.shape.rank; i++) {
        if (axes >> i & 1 && x->type.shape.sizes[i] != 1) {
            node.axes |= 1U << i;
            node.type.shape.sizes[i] = 1;
        }
    }
    return node;
}

static const struct node *filled(struct graph *graph, const struct tensor_type *type,
                                 union scalar value)
{
    const struct node *constant = graph_constant(graph, type->dtype, value, ORIGIN_LITERAL);
    return graph_broadcast(graph, constant, &type->shape);
}

const struct node *graph_reduce(struct graph *graph, enum op fold, const struct node *x,
                                uint32_t axes)
{
    if (!x)
        return NULL;
    const struct node node = derive_reduction(NODE_REDUCE, fold, x, axes);
    const bool is_float_sum = fold == OP_ADD && dtype_kind(x->type.dtype) == KIND_FLOAT;
    if (shape_count(&x->type.shape) == 0)
        return filled(graph, &node.type,
                      is_float_sum ? (union scalar){0} : scalar_identity(fold, x->type.dtype));
    if (node.axes != 0)
        return graph_intern(graph, node);
    /* NumPy's sums start from +0, so even that of a lone -0 is +0. */
    return is_float_sum ? graph_binary(graph, fold, filled(graph, &node.type, (union scalar){0}), x)
                        : x;
}

const struct node *graph_arg_reduce(struct graph *graph, enum op fold, const struct node *x,
                                    uint32_t axes)
{
    if (!x)
        return NULL;
    struct node node = derive_reduction(NODE_ARG_REDUCE, fold, x, axes);
    node.type.dtype = FW_INT64;
    return node.axes == 0 ? filled(graph, &node.type, (union scalar){0})
                          : graph_intern(graph, node);
}

const struct node *graph_scan(struct graph *graph, enum op fold, const struct node *x, int axis)
{
    if (!x || shape_count(&x->type.shape) == 0 || x->type.shape.sizes[axis] == 1)
        return x;
    struct node node = node_on(NODE_SCAN, x);
    node.op = fold;
    node.axes = 1U << axis;
    return graph_intern(graph, node);
}

static const struct node *concat_pair(struct graph *graph, const struct node *first,
                                      const struct node *second, int axis)
{
    if (!first || !second)
        return NULL;
    if (first->type.shape.sizes[axis] == 0 || second->type.shape.sizes[axis] == 0)
        return first->type.shape.sizes[axis] == 0 ? second : first;
    assert(first->type.dtype == second->type.dtype);
    struct node node = node_on(NODE_CONCAT, first);
    node.args[1] = second;
    node.axes = 1U << axis;
    node.type.shape.sizes[axis] += second->type.shape.sizes[axis];
    return shape_check(&node.type.shape, graph->error) == FW_OK ? graph_intern(graph, node) : NULL;
}

const struct node *graph_concat(struct graph *graph, const struct node *const *parts, size_t count,
                                int axis)
{
    if (count == 1)
        return parts[0];
    const size_t half = count / 2;
    const struct node *first = graph_concat(graph, parts, half, axis);
    return concat_pair(graph, first, graph_concat(graph, parts + half, count - half, axis), axis);
}

const struct node *graph_store(struct graph *graph, const struct node *x)
{
    return x ? graph_intern(graph, node_on(NODE_STORE, x)) : NULL;
}

fw_status graph_add_output(struct graph *graph, const struct node *x)
{
    if (!x)
        return graph->error->status;
    const struct node **outputs =
        arena_grow(graph->arena, graph->outputs, graph->output_count, sizeof(struct node *));
    if (!outputs)
        return error_no_memory(graph->error);
    graph->outputs = outputs;
    outputs[graph->output_count++] = x;
    return FW_OK;
}
