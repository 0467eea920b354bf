/* Kernels of one level do not depend on each other. Where two load the same data, the guest's
 * values move into the host, and the data is read once. */
#include <stdlib.h>

#include "engine/planner/passes.h"
#include "engine/schedule/schedule.h"

/* How many earlier kernels a guest tries, which keeps the pass linear. */
#define HOSTS_TRIED 16

/* Any pairing would be correct; this one makes the two loads equal. */
bool merge_pair_axes(struct import *import, axis_set axes, const struct index *guest_load,
                     axis_set candidates, const struct index *host_load)
{
    const struct domain *host = &import->kernel->domain;
    EACH_AXIS(axis, axes) {
        int match = -1;
        EACH_AXIS(candidate, candidates)
            if (match < 0 && host->axes[candidate].extent == import->from->axes[axis].extent &&
                host_load->strides[candidate] == guest_load->strides[axis])
                match = candidate;
        if (match < 0)
            return false;
        import->axis_map[axis] = match;
        candidates &= ~AXIS_BIT(match);
    }
    return candidates == 0;
}

/* A guest without a row may range over the host's kept axes, or over all of its elements. */
static bool align(struct import *import, const struct kernel *guest, const struct index *guest_load,
                  const struct index *host_load)
{
    const axis_set kept = domain_axes(&guest->domain, AXIS_KEPT);
    const axis_set row = domain_axes(&guest->domain, AXIS_ROW);
    const axis_set host_kept = domain_axes(&import->kernel->domain, AXIS_KEPT);
    const axis_set host_row = domain_axes(&import->kernel->domain, AXIS_ROW);
    if (merge_pair_axes(import, kept, guest_load, host_kept, host_load))
        return !row || merge_pair_axes(import, row, guest_load, host_row, host_load);
    return !row && merge_pair_axes(import, kept, guest_load, host_kept | host_row, host_load);
}

size_t merge_align(struct import *import, const struct kernel *guest, merge_rule *rule)
{
    struct access ours;
    struct access theirs;
    for (int i = 0; kernel_next_access(guest, &i, &ours);) {
        for (int j = 0; !ours.is_store && kernel_next_access(import->kernel, &j, &theirs);) {
            if (place_equal(ours.buffer->place, theirs.buffer->place) &&
                rule(import, guest, ours.index, theirs.index))
                return fw_dtype_size(ours.buffer->dtype);
        }
    }
    return 0;
}

/* `moved` has room for one id for each of the guest's values. */
static void move_values(struct import *import, const struct kernel *guest, int *moved)
{
    import_begin(import);
    for (int id = 0; id < guest->value_count; id++) {
        struct value value = guest->values[id];
        for (int i = 0; i < value.arg_count; i++)
            value.args[i] = moved[value.args[i]];
        moved[id] = import_value(import, guest, value);
    }
    for (int i = 0; i < guest->store_count; i++)
        import_store(import, guest, &guest->stores[i], moved[guest->stores[i].value]);
}

static bool has_room(const struct kernel *host, const struct kernel *guest)
{
    const axis_set own_axes =
        domain_axes(&guest->domain, AXIS_SERIAL) | domain_axes(&guest->domain, AXIS_DERIVED);
    return host->domain.count + __builtin_popcount(own_axes) <= DOMAIN_MAX_AXES &&
           kernel_cost(host) + kernel_cost(guest) <= KERNEL_MAX_COST;
}

static bool sorts_across_blocks(const struct kernel *kernel)
{
    const double run = (double)kernel_sorted_run(kernel);
    return kernel_has(kernel, VALUE_MERGE) ||
           (run > 0 &&
            run < domain_points(&kernel->domain, domain_axes(&kernel->domain, AXIS_ROW)));
}

/* The rules of `enum row_use`, for kernels. */
static bool can_share_row(const struct kernel *a, const struct kernel *b,
                          const struct device_limits *limits)
{
    if (kernel_tallies(a) || kernel_tallies(b))
        return kernel_tallies(a) && kernel_tallies(b) && schedule_tallies_together(a, b, limits);
    const bool sorts = kernel_sorted_run(a) > 0 || kernel_sorted_run(b) > 0;
    return !sorts || !(sorts_across_blocks(a) || sorts_across_blocks(b) ||
                       kernel_has(a, VALUE_SCAN) || kernel_has(b, VALUE_SCAN));
}

static const struct index *first_position(const struct kernel *kernel)
{
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].kind == VALUE_INDEX)
            return kernel->values[id].index;
    return NULL;
}

/* Scans of what is made from positions alone, as random numbers are, have no load in common. */
static bool align_generated(struct import *import, const struct kernel *guest)
{
    const struct index *ours = first_position(guest);
    const struct index *theirs = first_position(import->kernel);
    return ours && theirs && kernel_has(guest, VALUE_SCAN) &&
           kernel_has(import->kernel, VALUE_SCAN) && align(import, guest, ours, theirs);
}

/* Moves the guest into one of the planner's kernels so far, or else adds it to them. */
static fw_status settle(struct planner *planner, struct kernel *guest)
{
    TRY(planner_check(planner));
    const size_t count = planner->kernel_count;
    for (size_t back = 1; back <= MIN(count, HOSTS_TRIED); back++) {
        struct kernel *host = planner->kernels[count - back];
        struct import import = {.kernel = host, .from = &guest->domain};
        if (host->level != guest->level || !has_room(host, guest) ||
            !can_share_row(host, guest, planner->limits) ||
            !(merge_align(&import, guest, align) || align_generated(&import, guest)))
            continue;

        int *moved = ARENA_NEW(&planner->scratch, int, (size_t)guest->value_count);
        if (!moved)
            return error_no_memory(planner->error);
        move_values(&import, guest, moved);
        return host->domain.out_of_memory ? error_no_memory(planner->error) : FW_OK;
    }
    planner->kernels[planner->kernel_count++] = guest;
    return FW_OK;
}

struct ranked {
    int64_t rank;
    struct kernel *kernel;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

fw_status merge_siblings(struct planner *planner)
{
    const size_t count = planner->kernel_count;
    struct ranked *order = ARENA_NEW(&planner->scratch, struct ranked, count);
    if (!order)
        return error_no_memory(planner->error);

    /* By level; within one, kernels with a row come first, since they can host both kinds. */
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = planner->kernels[i];
        const int64_t tier = 2 * (int64_t)kernel->level + !domain_axes(&kernel->domain, AXIS_ROW);
        order[i] = (struct ranked){tier * (int64_t)count + (int64_t)i, kernel};
    }
    qsort(order, count, sizeof *order, compare_ranks);

    planner->kernel_count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(settle(planner, order[i].kernel));
    return FW_OK;
}
