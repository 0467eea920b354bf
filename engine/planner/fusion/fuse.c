/* Fusion forms a group for each output, and then for each node that some group had to cut. */
#include "engine/planner/fusion/fuser.h"

static fw_status add_group(struct fuser *fuser, const struct node *stored, struct place target,
                           struct piece piece, const int64_t *strides)
{
    struct planner *planner = fuser->planner;
    TRY(planner_check(planner));
    struct group *group = ARENA_NEW(fuser->arena, struct group, 1);
    struct group **groups =
        arena_grow(fuser->arena, planner->groups, planner->group_count, sizeof(struct group *));
    if (!group || !groups)
        return error_no_memory(planner->error);
    planner->groups = groups;
    groups[planner->group_count++] = group;

    group->stored = stored;
    group->target = target;
    group->domain.arena = fuser->arena;
    fuser->group = group;
    group_gather(fuser, piece, strides);
    return group->domain.out_of_memory ? error_no_memory(planner->error) : FW_OK;
}

/* Each part of a concatenation is written in place, by a group of its own. A concatenation within
 * it is taken apart too, unless something else uses it: then the parts could double at each level.
 * `pending` has room for every node. */
static fw_status add_groups(struct fuser *fuser, const struct node *stored, struct place target,
                            struct piece *pending)
{
    const struct node *whole = stored->kind == NODE_RESHAPE ? stored->args[0] : stored;
    int64_t strides[FW_MAX_RANK];
    shape_strides(whole->type.shape.sizes, whole->type.shape.rank, strides);
    if (whole->kind != NODE_CONCAT || fuser_must_load(fuser, whole, target))
        return add_group(fuser, stored, target, (struct piece){stored, 0}, strides);

    pending[0] = (struct piece){whole, 0};
    for (size_t count = 1; count > 0;) {
        const struct piece piece = pending[--count];
        const struct node *node = piece.node;
        if (node->kind != NODE_CONCAT || (node != whole && fuser->facts[node->id].users > 1)) {
            TRY(add_group(fuser, stored, target, piece, strides));
            continue;
        }
        const int axis = __builtin_ctz(node->axes);
        const int64_t first_length = node->args[0]->type.shape.sizes[axis];
        pending[count++] = (struct piece){node->args[0], piece.start};
        pending[count++] =
            (struct piece){node->args[1], piece.start + first_length * strides[axis]};
    }
    return FW_OK;
}

static fw_status form_groups(struct fuser *fuser)
{
    struct planner *planner = fuser->planner;
    const struct graph *graph = &planner->graph;
    arena_free(fuser->arena);
    planner->groups = NULL;
    planner->group_count = 0;
    for (size_t id = 0; id < graph->node_count; id++)
        fuser->facts[id].is_loaded = false;
    struct piece *pending = ARENA_NEW(fuser->arena, struct piece, graph->node_count);
    if (!pending)
        return error_no_memory(planner->error);

    for (size_t i = graph->output_count; i-- > 0;)
        if (shape_count(&graph->outputs[i]->type.shape) > 0)
            TRY(add_groups(fuser, graph->outputs[i], (struct place){PLACE_OUTPUT, i}, pending));
    for (size_t id = graph->node_count; id-- > 0;)
        if (fuser->facts[id].is_loaded)
            TRY(add_groups(fuser, graph->nodes[id], (struct place){PLACE_WORKSPACE, id}, pending));
    return FW_OK;
}

struct node_facts *fuser_gather_facts(struct planner *planner)
{
    const struct graph *graph = &planner->graph;
    struct node_facts *facts = ARENA_NEW(&planner->scratch, struct node_facts, graph->node_count);
    for (size_t id = 0; facts && id < graph->node_count; id++) {
        const struct node *node = graph->nodes[id];
        if (node->kind == NODE_INPUT || node_takes_tile(node))
            facts[id].largest_source = shape_count(&node->type.shape);
        for (int i = 0; i < node_arg_count(node); i++) {
            struct node_facts *operand = &facts[node->args[i]->id];
            facts[id].largest_source = MAX(facts[id].largest_source, operand->largest_source);
            operand->users++;
        }
    }
    return facts;
}

/* Cuts below a repeated node may be needless now, so all others are decided afresh. Changes nothing
 * and returns false if there is no such node. */
static bool cut_only_repeats(struct fuser *fuser)
{
    const size_t count = fuser->planner->graph.node_count;
    bool has_any = false;
    for (size_t id = 0; id < count; id++)
        has_any |= fuser->facts[id].is_repeated;
    for (size_t id = 0; id < count && has_any; id++)
        fuser->facts[id].is_cut = fuser->facts[id].is_repeated;
    return has_any;
}

fw_status fuse_nodes(struct planner *planner)
{
    struct fuser fuser = {
        .planner = planner,
        .arena = &planner->group_arena,
        .facts = fuser_gather_facts(planner),
    };
    if (!fuser.facts)
        return error_no_memory(planner->error);

    TRY(form_groups(&fuser));
    for (size_t i = 0; i < planner->group_count; i++)
        repeats_mark(&fuser, planner->groups[i]);
    if (cut_only_repeats(&fuser))
        TRY(form_groups(&fuser));

    /* In the last round, groups load what they had computed before a later group cut it. */
    return fuser.has_cuts ? form_groups(&fuser) : FW_OK;
}
