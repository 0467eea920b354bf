/* Finds expensive work that a broadcast or a window would repeat, as in x / std(x, axis=0). */
#include "engine/planner/fusion/fuser.h"

#define CHEAPEST_EXPENSIVE_COST 10
#define FEWEST_REPEATS 16

/* With fewer points, another launch takes longer than the repeats do. */
#define FEWEST_POINTS 0x1p20

static bool is_repeated(const struct fuser *fuser, const struct domain *domain,
                        const struct use *use)
{
    const struct shape *shape = &use->node->type.shape;
    axis_set varying = 0;
    for (int i = 0; i < shape->rank; i++)
        varying |= index_axes(domain, &use->at[i]);
    const double points = domain_points(domain, domain_context(domain, varying));
    const double count = (double)shape_count(shape);

    /* Storing it must not take more memory than its sources do. */
    const double room = MAX((double)fuser->facts[use->node->id].largest_source, FEWEST_POINTS);
    return varying && points >= FEWEST_POINTS && points >= FEWEST_REPEATS * count && count <= room;
}

static bool has_expensive_work(const struct use *use)
{
    const struct node *node = use->node;
    bool has_any =
        !use->is_load &&
        (node->kind == NODE_GATHER ||
         (node->kind == NODE_APPLY && op_table[node->op].cost >= CHEAPEST_EXPENSIVE_COST));
    for (int i = 0; i < NODE_MAX_ARGS && use->args[i]; i++)
        has_any |= use->args[i]->is_expensive;
    return has_any;
}

void repeats_mark(struct fuser *fuser, const struct group *group)
{
    for (int i = group->use_count - 1; i >= 0; i--) {
        struct use *use = group->uses[i];
        const struct use *operand = use->args[0];
        use->is_expensive = has_expensive_work(use);
        const bool repeats = use->node->kind == NODE_BROADCAST || use->node->kind == NODE_WINDOW;
        if (repeats && use->is_expensive && is_repeated(fuser, &group->domain, operand)) {
            fuser->facts[operand->node->id].is_repeated = true;
            use->is_expensive = false;
        }
    }
}
