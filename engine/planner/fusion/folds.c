#include "engine/planner/fusion/fuser.h"

static bool extents_match(const struct domain *domain, axis_set axes, const struct node *reduction)
{
    int reduced = axis_set_next(reduction->axes, 0);
    EACH_AXIS(axis, axes) {
        if (reduced < 0 ||
            domain->axes[axis].extent != reduction->args[0]->type.shape.sizes[reduced])
            return false;
        reduced = axis_set_next(reduction->axes, reduced + 1);
    }
    return reduced < 0;
}

int64_t folds_length(const struct node *reduction)
{
    return shape_count(&reduction->args[0]->type.shape) / shape_count(&reduction->type.shape);
}

/* Returns no axes if there is no room for them. */
static axis_set add_axes(struct domain *domain, enum axis_role role, const struct node *reduction)
{
    if (domain->count + __builtin_popcount(reduction->axes) > DOMAIN_MAX_AXES)
        return 0;
    axis_set axes = 0;
    EACH_AXIS(i, reduction->axes)
        axes |= AXIS_BIT(domain_add_axis(domain, role, reduction->args[0]->type.shape.sizes[i]));
    return axes;
}

/* Whether computing `node` at each point of `axes` would do some of its work twice. */
static bool would_repeat(const struct domain *domain, axis_set axes, const struct node *node)
{
    return domain_points(domain, axes) > (double)shape_count(&node->type.shape);
}

bool folds_is_contiguous(const struct node *reduction)
{
    const struct shape *operand = &reduction->args[0]->type.shape;
    int64_t last = operand->rank - 1;
    while (operand->sizes[last] == 1)
        last--;
    return reduction->axes >> last & 1;
}

enum row_fit folds_fit(const struct device_limits *limits, double rows,
                       const struct node *reduction)
{
    return schedule_fit(limits, rows, (double)folds_length(reduction),
                        folds_is_contiguous(reduction));
}

/* Whether one kernel should both reduce a row and then pass over it again. */
static bool should_chain(const struct fuser *fuser, axis_set kept, const struct node *reduction)
{
    const double rows = domain_points(&fuser->group->domain, kept);
    return folds_fit(fuser->planner->limits, rows, reduction) != ROW_NEEDS_SPLITTING;
}

/* A group's first reduction decides its row: new axes if the result is used once, or else the axes
 * that the result is broadcast along, as in a softmax. */
static axis_set open_row(struct fuser *fuser, const struct node *reduction, axis_set varying)
{
    struct domain *domain = &fuser->group->domain;
    if (would_repeat(domain, varying, reduction))
        return 0;
    const axis_set broadcast = domain_axes(domain, AXIS_KEPT) & ~varying;
    if (!broadcast)
        return add_axes(domain, AXIS_ROW, reduction);
    if (!extents_match(domain, broadcast, reduction) || !should_chain(fuser, varying, reduction))
        return 0;
    EACH_AXIS(axis, broadcast)
        domain->axes[axis].role = AXIS_ROW;
    return broadcast;
}

/* A long one is serial only where storing it would take more memory than its sources do, as with
 * the distances between all pairs of two sets. */
static axis_set open_serial(struct fuser *fuser, const struct node *reduction, axis_set context)
{
    struct domain *domain = &fuser->group->domain;
    const bool is_pairwise =
        context & domain_axes(domain, AXIS_ROW) &&
        shape_count(&reduction->type.shape) > fuser->facts[reduction->id].largest_source;
    const double around = domain_points(domain, context & domain_axes(domain, AXIS_SERIAL));
    if (reduction->kind == NODE_CENTERED_SUM ||
        around * (double)folds_length(reduction) > KERNEL_LONGEST_SERIAL ||
        (folds_length(reduction) > KERNEL_SHORT_REDUCTION && !is_pairwise))
        return 0;
    const axis_set axes = add_axes(domain, AXIS_SERIAL, reduction);
    EACH_AXIS(axis, axes)
        domain->axes[axis].context = context | axes;
    return axes;
}

axis_set folds_place_reduction(struct fuser *fuser, const struct use *use)
{
    const struct domain *domain = &fuser->group->domain;
    const struct node *node = use->node;
    axis_set varying = 0;
    for (int i = 0; i < node->type.shape.rank; i++)
        varying |= index_axes(domain, &use->at[i]);

    const axis_set row = domain_axes(domain, AXIS_ROW);
    if (!row)
        return open_row(fuser, node, varying);
    const axis_set context = domain_context(domain, varying);
    if (would_repeat(domain, context, node))
        return 0;
    const bool is_passed_again = use->depth > 0 || index_axes(domain, &fuser->group->offset) & row;
    if (!(context & row) && !(context & domain_axes(domain, AXIS_SERIAL)) &&
        fuser->row_use != ROW_TAKEN && extents_match(domain, row, node))
        return !is_passed_again || should_chain(fuser, context, node) ? row : 0;
    return open_serial(fuser, node, context);
}

static enum row_use row_use_of(const struct node *node, int64_t length)
{
    if (node->kind == NODE_SCAN)
        return ROW_SCANNED;
    return node->kind == NODE_SORT && node->run >= length ? ROW_SORTED : ROW_TAKEN;
}

/* The kernel must walk the axis from its start, in order, and once for each row. Only a scan may
 * stop short of its end. */
bool folds_place_in_order(struct fuser *fuser, const struct use *use)
{
    struct domain *domain = &fuser->group->domain;
    const struct node *node = use->node;
    const int scanned = __builtin_ctz(node->axes);
    axis_set others = 0;
    for (int i = 0; i < node->type.shape.rank; i++)
        others |= i == scanned ? 0 : index_axes(domain, &use->at[i]);

    const axis_set kept = domain_axes(domain, AXIS_KEPT);
    const axis_set row = domain_axes(domain, AXIS_ROW);
    const axis_set along = row ? row : kept & ~others;
    const struct index in_order = index_within(domain, along);
    if (__builtin_popcount(along) != 1 || !index_equal(&use->at[scanned], &in_order) ||
        others != (kept & ~along) || would_repeat(domain, kept | along, node))
        return false;

    struct axis *axis = &domain->axes[__builtin_ctz(along)];
    const int64_t length = node->type.shape.sizes[scanned];
    const enum row_use wanted = row_use_of(node, length);
    const bool is_free =
        wanted == ROW_TAKEN ? !row : fuser->row_use == ROW_REDUCED || fuser->row_use == wanted;
    if (!is_free || (wanted != ROW_SCANNED && axis->extent != length))
        return false;
    axis->role = AXIS_ROW;
    fuser->row_use = wanted;
    return true;
}
