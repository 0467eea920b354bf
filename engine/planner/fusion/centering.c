/* Finds sums of terms that are centered on an earlier reduction of the same axes. Where the row is
 * too long to wait on chip for its center, they become reductions that find it as they go. */
#include "engine/planner/fusion/fuser.h"

static bool applies(const struct node *node, enum op op)
{
    return node->kind == NODE_APPLY && node->op == op;
}

static bool reduces(const struct node *node, enum op fold, const struct node *x, uint32_t axes)
{
    return node->kind == NODE_REDUCE && node->op == fold && node->args[0] == x &&
           node->axes == axes;
}

/* The `c` of `x - c`, if it is broadcast. */
static const struct node *center_of(const struct node *node)
{
    const bool has_one = applies(node, OP_SUBTRACT) && node->args[1]->kind == NODE_BROADCAST;
    return has_one ? node->args[1]->args[0] : NULL;
}

static bool is_mean(const struct node *node, const struct node *x, uint32_t axes)
{
    if (!applies(node, OP_DIVIDE) || !reduces(node->args[0], OP_ADD, x, axes))
        return false;
    const struct node *count = node->args[1];
    while (node_is_view(count))
        count = count->args[0];
    const double length = (double)folds_length(node->args[0]);
    return count->kind == NODE_CONSTANT &&
           count->constant.value.real == (x->type.dtype == FW_FLOAT64 ? length : (float)length);
}

static bool is_deviation(const struct node *node, uint32_t axes)
{
    return center_of(node) && is_mean(center_of(node), node->args[0], axes);
}

static bool is_below_peak(const struct node *node, uint32_t axes)
{
    return center_of(node) && reduces(center_of(node), OP_MAXIMUM, node->args[0], axes);
}

/* Whether the node is sum(exp(x - max(x))) or sum((x - mean(x)) * (y - mean(y))). */
static bool is_centered_sum(const struct node *node)
{
    if (node->kind != NODE_REDUCE || node->op != OP_ADD)
        return false;
    const struct node *term = node->args[0];
    if (applies(term, OP_EXP))
        return is_below_peak(term->args[0], node->axes);
    return applies(term, OP_MULTIPLY) && is_deviation(term->args[0], node->axes) &&
           is_deviation(term->args[1], node->axes);
}

/* The sum in sum(d * d) - sum(d) * mean(d), which makes up for the rounding of the mean that `d`
 * is centered on. A reduction that finds its own center has done that already. */
static const struct node *without_correction(const struct node *node)
{
    if (!applies(node, OP_SUBTRACT) || !is_centered_sum(node->args[0]))
        return node;
    const struct node *sum = node->args[0];
    const struct node *term = sum->args[0];
    const struct node *excess = node->args[1];
    const bool corrects = term->args[0] == term->args[1] && applies(excess, OP_MULTIPLY) &&
                          reduces(excess->args[0], OP_ADD, term->args[0], sum->axes) &&
                          is_mean(excess->args[1], term->args[0], sum->axes);
    return corrects ? sum : node;
}

/* Leaves each node the count of those users that are not on the way to a centered sum. */
static void discount_sums(const struct graph *graph, struct node_facts *facts)
{
    for (size_t id = 0; id < graph->node_count; id++) {
        const struct node *node = graph->nodes[id];
        const struct node *term = node->args[0];
        if (is_centered_sum(node)) {
            facts[term->id].users--;
            for (int i = 0; i < node_arg_count(term); i++)
                facts[term->args[i]->id].users--;
        } else if (node->kind == NODE_REDUCE && is_deviation(term, node->axes)) {
            facts[term->id].users--;
        }
    }
}

/* A softmax or a layer norm wants the terms again, and is better off holding them while it can. */
static bool should_center(const struct planner *planner, const struct node *sum,
                          const struct node_facts *facts)
{
    const struct node *term = sum->args[0];
    const bool is_wanted_again = facts[term->id].users > 0 || facts[term->args[0]->id].users > 0;
    /* Down columns a moving peak costs less than combining twice does, at all but the shortest. */
    if (term->op == OP_EXP && !is_wanted_again && !folds_is_contiguous(sum))
        return folds_length(sum) > KERNEL_SHORT_REDUCTION;
    const double rows = (double)shape_count(&sum->type.shape);
    return folds_fit(planner->limits, rows, sum) > (is_wanted_again ? ROW_HELD : ROW_HELD_EASILY);
}

fw_status center_sums(struct planner *planner)
{
    struct graph *graph = &planner->graph;
    struct node_facts *facts = fuser_gather_facts(planner);
    if (!facts)
        return error_no_memory(planner->error);

    discount_sums(graph, facts);

    /* Users first, while their operands are still as they were spelled. */
    for (size_t id = graph->node_count; id-- > 0;) {
        struct node *node = graph->nodes[id];
        const struct node *sum = without_correction(node);
        if (!is_centered_sum(sum) || !should_center(planner, sum, facts))
            continue;
        const struct node *term = sum->args[0];
        const bool has_two = term->args[1] && term->args[1] != term->args[0];
        node->kind = NODE_CENTERED_SUM;
        node->op = term->op;
        node->axes = sum->axes;
        node->args[0] = term->args[0]->args[0];
        node->args[1] = has_two ? term->args[1]->args[0] : NULL;
    }
    return graph_sort(graph);
}
