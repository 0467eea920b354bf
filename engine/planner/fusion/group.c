/* Walks from what a group writes toward the inputs, carrying coordinates. Whatever it meets joins
 * the group, unless it is cut. */
#include "engine/planner/fusion/fuser.h"
#include "engine/planner/fusion/views.h"

static void *allocate(struct fuser *fuser, int64_t count, size_t item_bytes)
{
    void *items = arena_alloc(fuser->arena, (size_t)count, item_bytes);
    fuser->group->domain.out_of_memory |= !items;
    return items;
}

static const struct index *keep_index(struct fuser *fuser, struct index index)
{
    struct index *copy = allocate(fuser, 1, sizeof index);
    if (copy)
        *copy = index;
    return copy;
}

/* Finds or adds the use. Returns NULL when out of memory. */
static struct use *demand(struct fuser *fuser, const struct node *node, const struct index *at,
                          int depth)
{
    struct group *group = fuser->group;
    const size_t at_bytes = (size_t)node->type.shape.rank * sizeof *at;
    for (int i = fuser->expanded_count; i < group->use_count; i++) {
        struct use *use = group->uses[i];
        if (use->node == node && (use->at == at || memcmp(use->at, at, at_bytes) == 0)) {
            use->depth = MAX(use->depth, depth);
            return use;
        }
    }

    struct use *use = allocate(fuser, 1, sizeof *use);
    struct use **uses =
        arena_grow(fuser->arena, group->uses, (size_t)group->use_count, sizeof(struct use *));
    if (!use || !uses) {
        group->domain.out_of_memory = true;
        return NULL;
    }
    *use = (struct use){.node = node, .at = at, .depth = depth};
    group->uses = uses;
    uses[group->use_count++] = use;
    /* Each axis may add a stride to the arguments, whose size is limited too. */
    fuser->cost += node_is_view(node) ? 1 : KERNEL_VALUE_COST + group->domain.count;
    return use;
}

static void cut(struct fuser *fuser, const struct node *node)
{
    struct node_facts *facts = &fuser->facts[node->id];
    if (node->kind != NODE_INPUT)
        fuser->has_cuts = facts->is_cut = facts->is_loaded = true;
}

/* The use reads whole rows of `source` from memory, and its index is where its own starts. */
static void read_rows(struct fuser *fuser, struct use *use, const struct node *source)
{
    const struct shape *shape = &source->type.shape;
    int64_t strides[FW_MAX_RANK];
    shape_strides(shape->sizes, shape->rank, strides);
    use->index =
        keep_index(fuser, views_locate(&fuser->group->domain, use->at, strides, shape->rank - 1));
    cut(fuser, source);
}

/* Each of the next functions gives a use its operands, or returns false to have it cut. */

static bool expand_reduction(struct fuser *fuser, struct use *use)
{
    const struct node *node = use->node;
    const struct domain *domain = &fuser->group->domain;
    const axis_set reduced = folds_place_reduction(fuser, use);
    struct index *at = reduced ? allocate(fuser, node->type.shape.rank, sizeof *at) : NULL;
    if (!at)
        return false;

    memcpy(at, use->at, (size_t)node->type.shape.rank * sizeof *at);
    int axis = -1;
    EACH_AXIS(i, node->axes) {
        axis = axis_set_next(reduced, axis + 1);
        at[i].strides[axis] = 1;
    }
    use->reduced = reduced;
    if (node->kind == NODE_ARG_REDUCE)
        use->index = keep_index(fuser, index_within(domain, reduced));
    for (int i = 0; i < node_arg_count(node); i++)
        use->args[i] = demand(fuser, node->args[i], at, use->depth + 1);
    return true;
}

static bool expand_view(struct fuser *fuser, struct use *use)
{
    const struct node *operand = use->node->args[0];
    struct index *at = allocate(fuser, operand->type.shape.rank, sizeof *at);
    if (!at || !views_follow(&fuser->group->domain, use->node, use->at, at))
        return false;
    use->args[0] = demand(fuser, operand, at, use->depth);
    return true;
}

static bool expand_gather(struct fuser *fuser, struct use *use)
{
    const struct node *node = use->node;
    const int64_t rank = node->type.shape.rank;
    struct index index = views_locate(&fuser->group->domain, use->at, node->strides, rank);
    index.constant += node->strides[rank];
    use->index = keep_index(fuser, index);
    cut(fuser, node->args[0]);
    use->args[0] = demand(fuser, node->args[1], use->at, use->depth);
    return true;
}

/* The terms and keys lie along the row, which demand_piece has left out of the coordinates. */
static bool expand_scatter(struct fuser *fuser, struct use *use)
{
    const struct node *node = use->node;
    const struct shape *shape = &node->args[0]->type.shape;
    const int axis = __builtin_ctz(node->axes);
    struct index *at = allocate(fuser, shape->rank, sizeof *at);
    if (!at || node != fuser->group->stored || !group_scatters(fuser->group))
        return false;
    memcpy(at, use->at, (size_t)shape->rank * sizeof *at);
    const int row = domain_add_axis(&fuser->group->domain, AXIS_ROW, shape->sizes[axis]);
    at[axis].strides[row] = shape->sizes[axis] > 1;
    fuser->row_use = ROW_TAKEN;
    use->args[0] = demand(fuser, node->args[0], at, 1);
    if (node->kind == NODE_TALLY)
        use->args[1] = demand(fuser, node->args[1], at, 1);
    else
        read_rows(fuser, use, node->args[1]);
    return true;
}

static int own_cost(const struct node *node)
{
    if (node->kind == NODE_APPLY)
        return op_table[node->op].cost;
    return node->kind == NODE_SCAN   ? KERNEL_SCAN_COST
           : node->kind == NODE_SORT ? KERNEL_SORT_COST
                                     : 1;
}

/* What is larger than its sources is never stored for this reason. */
static bool is_too_deep(const struct fuser *fuser, const struct use *use)
{
    return use->depth >= KERNEL_MAX_DEPTH &&
           shape_count(&use->node->type.shape) <= fuser->facts[use->node->id].largest_source;
}

static bool expand(struct fuser *fuser, struct use *use)
{
    const struct node *node = use->node;
    if (node->kind == NODE_INPUT || node->kind == NODE_CONCAT ||
        fuser_must_load(fuser, node, fuser->group->target))
        return false;
    if (node->kind == NODE_STORE &&
        !place_equal(fuser->group->target, (struct place){PLACE_WORKSPACE, node->id}))
        return false;
    if (!node->args[0])
        return true;
    /* Views get more room, because storing a broadcast could take far more than its operand. */
    if (fuser->cost > (node_is_view(node) ? 2 : 1) * KERNEL_MAX_COST)
        return false;
    if (node_is_view(node))
        return expand_view(fuser, use);
    if (is_too_deep(fuser, use))
        return false;
    if (node->kind == NODE_REDUCE || node->kind == NODE_ARG_REDUCE ||
        node->kind == NODE_CENTERED_SUM)
        return expand_reduction(fuser, use);
    if (node->kind == NODE_TALLY || node->kind == NODE_SPREAD)
        return expand_scatter(fuser, use);

    if (node_takes_tile(node) && !folds_place_in_order(fuser, use))
        return false;
    fuser->cost += own_cost(node);
    if (node->kind == NODE_MERGE) {
        read_rows(fuser, use, node->args[0]);
        return true;
    }
    if (node->kind == NODE_GATHER)
        return expand_gather(fuser, use);
    for (int i = 0; i < node_arg_count(node); i++)
        use->args[i] = demand(fuser, node->args[i], use->at, use->depth + node_takes_tile(node));
    return true;
}

/* Taking the latest node first means that all of a use's users are known before it is expanded,
 * and that a group which runs out of budget is cut across one point in the program. */
static struct use *take_latest(struct fuser *fuser)
{
    struct use **pending = fuser->group->uses + fuser->expanded_count;
    const int pending_count = fuser->group->use_count - fuser->expanded_count++;
    int latest = 0;
    for (int i = 1; i < pending_count; i++)
        if (pending[i]->node->id > pending[latest]->node->id)
            latest = i;

    struct use *use = pending[latest];
    pending[latest] = pending[0];
    pending[0] = use;
    return use;
}

/* A reshape at the top is left to the store, so that the axes are those of the real work. */
static void demand_piece(struct fuser *fuser, struct piece piece, const int64_t *strides)
{
    struct group *group = fuser->group;
    const struct node *root = piece.node->kind == NODE_RESHAPE ? piece.node->args[0] : piece.node;
    const struct shape *shape = &root->type.shape;
    const struct shape *placed = &piece.node->type.shape;
    struct index *at = allocate(fuser, shape->rank, sizeof *at);
    struct index *placed_at = allocate(fuser, placed->rank, sizeof *placed_at);
    if (!at || !placed_at)
        return;
    const uint32_t keyed = group_scatters(group) ? root->axes : 0;
    for (int i = 0; i < shape->rank; i++)
        if (shape->sizes[i] > 1 && !(keyed >> i & 1))
            at[i].strides[domain_add_axis(&group->domain, AXIS_KEPT, shape->sizes[i])] = 1;

    if (piece.node == group->stored)
        group->offset = views_flatten(&group->domain, at, shape->sizes, shape->rank);
    else if (views_reshape(&group->domain, shape, at, placed, placed_at))
        group->offset = views_locate(&group->domain, placed_at, strides, placed->rank);
    group->offset.constant += piece.start;
    demand(fuser, root, at, 0);
}

void group_gather(struct fuser *fuser, struct piece piece, const int64_t *strides)
{
    struct domain *domain = &fuser->group->domain;
    fuser->expanded_count = fuser->cost = 0;
    fuser->row_use = ROW_REDUCED;
    demand_piece(fuser, piece, strides);
    while (fuser->expanded_count < fuser->group->use_count && !domain->out_of_memory) {
        struct use *use = take_latest(fuser);
        use->is_load = !expand(fuser, use);
        if (use->is_load)
            cut(fuser, use->node);
        const struct shape *shape = &use->node->type.shape;
        if (use->is_load || use->node->kind == NODE_IOTA)
            use->index =
                keep_index(fuser, views_flatten(domain, use->at, shape->sizes, shape->rank));
    }
}
