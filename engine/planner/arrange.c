/* Puts each kernel's axes in the order that its largest access has in memory. */
#include <stdlib.h>

#include "engine/planner/passes.h"

#define SHORTEST_TILED_AXIS 16
#define SHORTEST_UNEVEN_ROW 256
#define SHORTEST_UNEVEN_RUN_BYTES 128
#define USUAL_LANES 8

/* A run of elements that is long enough to be read or written well. */
#define LONG_RUN 64

/* Data is still in the cache after this fraction of its size has been read. */
#define REUSE_CACHE_SHARE 16

/* How far a step along the axis moves in memory. One that does not move at all goes outermost. */
static int64_t reach(const struct index *leader, int axis)
{
    return leader->strides[axis] == 0 ? INT64_MAX : llabs(leader->strides[axis]);
}

/* Folds `outer` into `inner` if every index treats the two as one longer axis. */
static bool join_axes(struct kernel *kernel, int outer, int inner)
{
    struct axis *axes = kernel->domain.axes;
    const int count = kernel_index_slots(kernel);
    for (int n = 0; n < count; n++) {
        const struct index *index = kernel_index(kernel, n);
        if (index && index->strides[outer] != index->strides[inner] * axes[inner].extent)
            return false;
    }
    for (int n = 0; n < count; n++)
        if (kernel_index(kernel, n))
            kernel_index(kernel, n)->strides[outer] = 0;
    axes[inner].extent *= axes[outer].extent;
    axes[outer].extent = 1;
    return true;
}

static struct space sort_axes(const struct domain *domain, axis_set axes,
                              const struct index *leader)
{
    struct space space = {.points = 1};
    EACH_AXIS(axis, axes) {
        space_append(&space, domain, axis);
        int slot = space.count - 1;
        for (; slot > 0 && reach(leader, space.axes[slot - 1]) < reach(leader, axis); slot--)
            space.axes[slot] = space.axes[slot - 1];
        space.axes[slot] = axis;
    }
    return space;
}

static struct space arrange_space(struct kernel *kernel, axis_set axes, const struct index *leader)
{
    const struct space sorted = sort_axes(&kernel->domain, axes, leader);
    struct space space = {.points = 1};
    for (int i = 0; i < sorted.count; i++)
        if (i + 1 == sorted.count || !join_axes(kernel, sorted.axes[i], sorted.axes[i + 1]))
            space_append(&space, &kernel->domain, sorted.axes[i]);
    return space;
}

static int64_t innermost_reach(const struct space *space, const struct index *leader)
{
    return space->count > 0 ? reach(leader, space_innermost(space)) : INT64_MAX;
}

/* The innermost axes of `order`, up to a long run or to one of `taken`. */
static axis_set take_run(const struct domain *domain, const struct space *order, axis_set skipped,
                         axis_set taken)
{
    axis_set run = 0;
    for (int i = order->count - 1; i >= 0 && domain_points(domain, run) < LONG_RUN; i--) {
        if (taken & AXIS_BIT(order->axes[i]))
            break;
        run |= AXIS_BIT(order->axes[i]) & ~skipped;
    }
    return run;
}

/* Makes `row` the row, and keeps the other axes of the one that there was. */
static void divide_row(struct kernel *kernel, axis_set row, const struct index *kept_leader,
                       const struct index *row_leader)
{
    const axis_set kept = kernel->row.set & ~row;
    EACH_AXIS(axis, kept)
        kernel->domain.axes[axis].role = AXIS_KEPT;
    kernel->kept = sort_axes(&kernel->domain, kept, kept_leader);
    kernel->row = arrange_space(kernel, row, row_leader);
}

/* Whether the runs are too short and uneven to make vectors of, but lie end to end along `next`. */
static bool is_awkward(const struct domain *domain, const struct access *access, axis_set run,
                       int next)
{
    const int64_t length = (int64_t)domain_points(domain, run);
    const int64_t size_bytes = length * (int64_t)fw_dtype_size(access->buffer->dtype);
    return size_bytes < SHORTEST_UNEVEN_RUN_BYTES && size_bytes % PLAN_BUFFER_ALIGNMENT != 0 &&
           access->index->strides[next] == length;
}

/* Where a load lies in another order than the store, the row takes the axes that one is contiguous
 * in, and those of the other are the innermost kept ones. Returns false if that gains nothing. */
static bool arrange_crossing(struct kernel *kernel, const struct access *read_by)
{
    const struct access written_by = kernel_store_access(kernel, kernel->stores);
    const struct index *store = written_by.index;
    const struct index *load = read_by->index;
    const struct domain *domain = &kernel->domain;
    const struct space written = kernel->row;
    const struct space read = sort_axes(domain, written.set, load);
    axis_set shared = 0;
    int differing = written.count - 1;
    for (; differing >= 0 && written.axes[differing] == read.axes[differing]; differing--)
        shared |= AXIS_BIT(written.axes[differing]);
    if (differing < 0 || load->strides[written.axes[differing]] == 0 ||
        domain_points(domain, shared) >= LONG_RUN)
        return false;

    const axis_set write_run = take_run(domain, &written, 0, AXIS_BIT(read.axes[differing]));
    const axis_set read_run = take_run(domain, &read, shared, write_run & ~shared);
    const bool writes_runs = domain_points(domain, write_run) >= SHORTEST_TILED_AXIS;
    const bool reads_runs = domain_points(domain, read_run | shared) >= SHORTEST_TILED_AXIS;
    /* As between an image and its planes, a thread may rather take all of one run. */
    const bool takes_written =
        !shared && reads_runs &&
        (!writes_runs || is_awkward(domain, &written_by, write_run, read.axes[differing]));
    const bool takes_read =
        !shared && writes_runs &&
        (!reads_runs || is_awkward(domain, read_by, read_run, written.axes[differing]));
    if (takes_written || takes_read) {
        divide_row(kernel, takes_written ? write_run : read_run, takes_written ? load : store,
                   takes_written ? store : load);
        kernel->kept_is_contiguous = true;
    } else if (writes_runs && reads_runs) {
        divide_row(kernel, write_run, load, store);
        kernel->is_transposed = true;
    }
    return kernel->kept.count > 0;
}

/* Not a small tensor that is broadcast, which stays in the cache however it is read. */
static bool is_large(const struct kernel *kernel, const struct access *access)
{
    return domain_points(&kernel->domain, access->axes) * LONG_RUN > (double)kernel->row.points;
}

/* Whether a step along the axis leads the load to what it, or another load, has read before. */
static bool rereads_along(const struct kernel *kernel, const struct access *load, int axis)
{
    const int64_t stride = load->index->strides[axis];
    struct access other;
    for (int cursor = 0; stride != 0 && kernel_next_access(kernel, &cursor, &other);)
        if (other.buffer == load->buffer && other.index->constant == load->index->constant + stride)
            return true;
    return !(load->axes & AXIS_BIT(axis));
}

/* A broadcast or a stencil along an outer axis may come back to data only after it has left the
 * cache. Then the innermost such axis is walked first instead. Returns false if there is none. */
static bool arrange_far_reuse(struct kernel *kernel, const struct index *store,
                              const struct device_limits *limits)
{
    const struct domain *domain = &kernel->domain;
    const struct space order = kernel->row;
    axis_set inner = 0;
    for (int i = order.count - 1; i >= 0; inner |= AXIS_BIT(order.axes[i--])) {
        struct access load;
        for (int cursor = kernel->store_count; kernel_next_access(kernel, &cursor, &load);) {
            const double between = domain_points(domain, load.axes & inner) *
                                   (double)fw_dtype_size(load.buffer->dtype);
            if (between * REUSE_CACHE_SHARE <= limits->cache_bytes ||
                llabs(load.index->strides[space_innermost(&order)]) != 1 ||
                !rereads_along(kernel, &load, order.axes[i]))
                continue;
            const bool has_long_runs =
                domain->axes[space_innermost(&order)].extent >= SHORTEST_UNEVEN_ROW;
            divide_row(kernel, has_long_runs ? AXIS_BIT(space_innermost(&order)) : inner, store,
                       store);
            space_move_to_end(&kernel->kept, domain, order.axes[i]);
            kernel->rows_share_data = true;
            return true;
        }
    }
    return false;
}

/* Words move well enough one at a time. */
static bool has_small_elements(const struct kernel *kernel)
{
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        if (fw_dtype_size(access.buffer->dtype) < sizeof(uint32_t))
            return true;
    return false;
}

/* With nothing to reduce, all the elements make one long row, which blocks share. But the outer
 * axes are kept apart for a transpose, or where vectors would straddle a long inner one. */
static void arrange_elements(struct kernel *kernel, const struct device_limits *limits)
{
    struct domain *domain = &kernel->domain;
    const struct index *store = kernel->stores[0].index;
    const axis_set all = domain_axes(domain, AXIS_KEPT);
    EACH_AXIS(axis, all)
        domain->axes[axis].role = AXIS_ROW;
    kernel->kept = (struct space){.points = 1};
    kernel->row = sort_axes(domain, all, store);
    if (arrange_far_reuse(kernel, store, limits))
        return;
    kernel->row = arrange_space(kernel, all, store);
    if (kernel->row.count < 2)
        return;

    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        if (is_large(kernel, &access) && arrange_crossing(kernel, &access))
            return;
    const int inner = space_innermost(&kernel->row);
    const int64_t length = domain->axes[inner].extent;
    if (length >= SHORTEST_UNEVEN_ROW && length % USUAL_LANES != 0 && has_small_elements(kernel))
        divide_row(kernel, AXIS_BIT(inner), store, store);
}

/* A kept axis along which large data is contiguous that is not along the row; or -1. Both are long
 * enough to make tiles of. */
static int find_crossing(const struct kernel *kernel)
{
    const struct axis *axes = kernel->domain.axes;
    const int inner = space_innermost(&kernel->row);
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        if (llabs(access.index->strides[inner]) < SHORTEST_TILED_AXIS ||
            axes[inner].extent < SHORTEST_TILED_AXIS)
            continue;
        EACH_AXIS(axis, kernel->kept.set)
            if (llabs(access.index->strides[axis]) == 1 && axes[axis].extent >= SHORTEST_TILED_AXIS)
                return axis;
    }
    return -1;
}

/* Sets `window_step` if neighbouring rows are adjacent in memory, and some of them overlap. */
static void arrange_windows(struct kernel *kernel, const struct index *leader)
{
    if (kernel->row.count == 0 || innermost_reach(&kernel->kept, leader) != 1)
        return;
    const int inner = space_innermost(&kernel->kept);
    const int64_t extent = kernel->domain.axes[inner].extent;
    const int64_t step = reach(leader, kernel->row.axes[0]);
    if (step == INT64_MAX)
        return;
    if (step < extent && extent % step == 0)
        kernel->window_step = step;
    EACH_AXIS(axis, kernel->kept.set) {
        if (kernel->window_step == 0 && reach(leader, axis) == step) {
            space_move_to_end(&kernel->kept, &kernel->domain, axis);
            space_move_to_end(&kernel->kept, &kernel->domain, inner);
            kernel->window_step = extent;
        }
    }
    kernel->kept_is_contiguous |= kernel->window_step > 0;
}

static void arrange_reductions(struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    const struct index *leader = kernel_leading_access(kernel).index;
    kernel->kept = arrange_space(kernel, domain_axes(domain, AXIS_KEPT), leader);
    kernel->row = arrange_space(kernel, domain_axes(domain, AXIS_ROW), leader);
    kernel->kept_is_contiguous =
        innermost_reach(&kernel->kept, leader) < innermost_reach(&kernel->row, leader);
    arrange_windows(kernel, leader);
    if (kernel->kept_is_contiguous || kernel_count_passes(kernel) > 1 || kernel_is_keyed(kernel) ||
        domain_axes(domain, AXIS_SERIAL))
        return;

    const int crossing = find_crossing(kernel);
    kernel->is_transposed = crossing >= 0;
    if (kernel->is_transposed)
        space_move_to_end(&kernel->kept, domain, crossing);
}

void arrange_kernel(struct kernel *kernel, const struct device_limits *limits)
{
    if (domain_axes(&kernel->domain, AXIS_ROW))
        arrange_reductions(kernel);
    else
        arrange_elements(kernel, limits);
    kernel->pass_count = kernel_count_passes(kernel);
}

fw_status arrange_axes(struct planner *planner)
{
    for (size_t i = 0; i < planner->kernel_count; i++) {
        TRY(planner_check(planner));
        struct kernel *kernel = planner->kernels[i];
        arrange_kernel(kernel, planner->limits);
        pairs_find(kernel);
        pairs_turn_product(kernel, planner->limits);
        if (kernel->paired_axes) {
            kernel->kept_is_contiguous = true;
            kernel->is_transposed = false;
        }
    }
    return FW_OK;
}
