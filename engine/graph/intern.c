#include "engine/graph/intern.h"

#include <xxhash.h>

#define FIRST_TABLE_SIZE 64

/* The bytes that tell nodes of one kind, type and operands apart. */
static struct span node_detail(const struct node *node)
{
    const size_t rank = (size_t)node->type.shape.rank;
    switch (node->kind) {
    case NODE_INPUT:
        return (struct span){(const char *)&node->input, sizeof node->input};
    case NODE_CONSTANT:
        return (struct span){(const char *)&node->constant.value, sizeof node->constant.value};
    case NODE_PERMUTE:
        return (struct span){(const char *)node->permutation, rank};
    case NODE_SLICE:
        return (struct span){(const char *)node->slices, rank * sizeof node->slices[0]};
    case NODE_GATHER:
        return (struct span){(const char *)node->strides, (rank + 1) * sizeof node->strides[0]};
    case NODE_WINDOW:
    case NODE_TALLY:
    case NODE_REDUCE:
    case NODE_ARG_REDUCE:
    case NODE_SCAN:
    case NODE_CONCAT:
        return (struct span){(const char *)&node->axes, sizeof node->axes};
    case NODE_SPREAD:
        return (struct span){(const char *)&node->shift, sizeof node->shift};
    case NODE_SORT:
    case NODE_MERGE:
        return (struct span){(const char *)&node->run, sizeof node->run};
    default:
        return span_of("");
    }
}

static uint64_t node_hash(const struct node *node)
{
    const struct span detail = node_detail(node);
    uint64_t hash = ((uint64_t)node->kind * OP_COUNT + node->op) * DTYPE_COUNT + node->type.dtype;
    hash = XXH3_64bits_withSeed(&node->type.shape, sizeof node->type.shape, hash);
    hash = XXH3_64bits_withSeed(node->args, sizeof node->args, hash);
    return XXH3_64bits_withSeed(detail.bytes, detail.size, hash);
}

static bool node_equal(const struct node *a, const struct node *b)
{
    return a->kind == b->kind && a->op == b->op && a->type.dtype == b->type.dtype &&
           shape_equal(&a->type.shape, &b->type.shape) &&
           memcmp(a->args, b->args, sizeof a->args) == 0 &&
           span_equal(node_detail(a), node_detail(b)) &&
           (a->kind != NODE_CONSTANT || a->constant.origin == b->constant.origin);
}

/* The slot that holds an equal node, or else the empty one where it would go. */
static struct node **table_slot(const struct graph *graph, const struct node *node)
{
    size_t slot = node_hash(node) & (graph->table_size - 1);
    while (graph->table[slot] && !node_equal(graph->table[slot], node))
        slot = (slot + 1) & (graph->table_size - 1);
    return &graph->table[slot];
}

static bool grow_table(struct graph *graph)
{
    if (2 * graph->node_count < graph->table_size)
        return true;

    const size_t table_size = MAX(4 * graph->table_size, FIRST_TABLE_SIZE);
    struct node **table = ARENA_NEW(graph->arena, struct node *, table_size);
    if (!table)
        return false;
    graph->table = table;
    graph->table_size = table_size;
    for (size_t i = 0; i < graph->node_count; i++)
        *table_slot(graph, graph->nodes[i]) = graph->nodes[i];
    return true;
}

const struct node *graph_out_of_memory(struct graph *graph)
{
    (void)error_no_memory(graph->error);
    return NULL;
}

const struct node *graph_intern(struct graph *graph, struct node wanted)
{
    if (graph_status(graph) != FW_OK)
        return NULL;
    if (!grow_table(graph))
        return graph_out_of_memory(graph);

    struct shape *shape = &wanted.type.shape;
    for (int64_t i = shape->rank; i < FW_MAX_RANK; i++)
        shape->sizes[i] = 0;
    struct node **slot = table_slot(graph, &wanted);
    const bool is_number = wanted.kind == NODE_CONSTANT && wanted.constant.origin == ORIGIN_NUMBER;
    if (*slot && !is_number)
        return *slot;

    wanted.id = (uint32_t)graph->node_count;
    struct node **nodes =
        arena_grow(graph->arena, graph->nodes, graph->node_count, sizeof(struct node *));
    *slot = arena_copy(graph->arena, &wanted, 1, sizeof wanted);
    if (!nodes || !*slot)
        return graph_out_of_memory(graph);
    graph->nodes = nodes;
    graph->nodes[graph->node_count++] = *slot;
    return *slot;
}
