/* Recognizes work on all pairs from two sets of vectors, such as distances and matrix products. One
 * set lies along the kept axes and the other along the row, and a serial reduction joins them.
 */
#include "engine/planner/passes.h"

/* With fewer, most of a tile would be empty. */
#define FEWEST_KEPT_VECTORS 4
#define FEWEST_PAIRS_PER_PROCESSOR 256

/* Whether all that the loop over `axis` computes comes from the vectors of one set or the other. */
static bool joins_pairs(const struct kernel *kernel, int axis)
{
    const struct domain *domain = &kernel->domain;
    const axis_set kept = AXIS_BIT(space_innermost(&kernel->kept));
    const axis_set row = kernel->row.set;
    int kept_loads = 0;
    int row_loads = 0;
    for (const struct value *value = kernel->values; value < kernel->values + kernel->value_count;
         value++) {
        if (domain_innermost_serial(domain, value->axes) != axis)
            continue;
        if (value->kind == VALUE_LOAD) {
            if (value->axes & kept && value->axes & row)
                return false;
            *(value->axes & row ? &row_loads : &kept_loads) += 1;
        } else if (value->kind != VALUE_APPLY && value->kind != VALUE_CONVERT &&
                   value->kind != VALUE_SELECT) {
            return false;
        }
        for (int i = 0; i < value->arg_count; i++)
            if (kernel_scope(kernel, kernel->values[value->args[i]].axes) == SCOPE_ELEMENT)
                return false;
    }
    return kept_loads > 0 && row_loads > 0 && kept_loads + row_loads <= KERNEL_MOST_PAIRED_LOADS;
}

void pairs_find(struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    if (kernel->kept.count == 0 || kernel->row.count == 0 || kernel_has(kernel, VALUE_SCAN) ||
        kernel_is_keyed(kernel) || innermost_extent(kernel, &kernel->kept) < FEWEST_KEPT_VECTORS)
        return;
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        const int axis = domain_innermost_serial(domain, value->reduced);
        if (axis >= 0 && value->reduced == AXIS_BIT(axis) &&
            __builtin_popcount(kernel->paired_axes) < KERNEL_MOST_PAIRED_AXES &&
            kernel_scope(kernel, value->axes) == SCOPE_ELEMENT &&
            kernel_scope(kernel, kernel->values[value->args[0]].axes) == SCOPE_SERIAL &&
            joins_pairs(kernel, axis))
            kernel->paired_axes |= value->reduced;
    }
}

/* A kept axis that no load along the row shares with `other`, though some load has each. */
static int find_partner(const struct kernel *kernel, int other)
{
    axis_set with = 0;
    axis_set without = 0;
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        if (value->kind == VALUE_LOAD && value->axes & kernel->row.set)
            *(value->axes & AXIS_BIT(other) ? &with : &without) |= value->axes;
    }
    int partner = -1;
    EACH_AXIS(axis, kernel->kept.set & without & ~with)
        if (with &&
            (partner < 0 || kernel->domain.axes[axis].extent > kernel->domain.axes[partner].extent))
            partner = axis;
    return partner;
}

/* Whether it is one plain reduction along one axis, with results enough to fill the device. */
static bool may_be_product(const struct kernel *kernel, const struct device_limits *limits)
{
    const struct domain *domain = &kernel->domain;
    int reductions = 0;
    for (int id = 0; id < kernel->value_count; id++)
        reductions += value_is_reduction(&kernel->values[id]);
    return reductions == 1 && kernel_only_reduces(kernel) &&
           __builtin_popcount(domain_axes(domain, AXIS_ROW)) == 1 &&
           !domain_axes(domain, AXIS_SERIAL) && !kernel_has(kernel, VALUE_SCAN) &&
           !kernel_has(kernel, VALUE_CENTERED_SUM) &&
           kernel->kept.points >= (int64_t)FEWEST_PAIRS_PER_PROCESSOR * limits->processors;
}

void pairs_turn_product(struct kernel *kernel, const struct device_limits *limits)
{
    if (!may_be_product(kernel, limits))
        return;

    /* Threads lie along the axis that the result is contiguous in. */
    int across = -1;
    EACH_AXIS(axis, kernel->kept.set)
        if (kernel->stores[0].index->strides[axis] == 1)
            across = axis;
    const int down = across < 0 ? -1 : find_partner(kernel, across);
    if (down < 0)
        return;

    struct kernel turned = *kernel;
    struct axis *axes = turned.domain.axes;
    const int serial = kernel->row.axes[0];
    axes[serial].role = AXIS_SERIAL;
    axes[serial].context = domain_axes(&kernel->domain, AXIS_KEPT) | AXIS_BIT(serial);
    axes[down].role = AXIS_ROW;
    turned.row = (struct space){.points = 1};
    space_append(&turned.row, &turned.domain, down);
    space_remove(&turned.kept, &turned.domain, down);
    space_move_to_end(&turned.kept, &turned.domain, across);
    pairs_find(&turned);
    if (!turned.paired_axes)
        return;
    *kernel = turned;
    for (int id = 0; id < kernel->value_count; id++)
        kernel->values[id].pass = 0;
}
