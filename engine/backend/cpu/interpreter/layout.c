#include "engine/backend/cpu/interpreter/layout.h"

/* Of one value. Enough to hide the cost of dispatch, while a few fit in the first-level cache. */
#define BLOCK_BYTES INT64_C(8192)

/* A lane axis up to this long is not cut. Then memory is read in order, and a row's values last
 * from one pass to the next. */
#define WIDEST_BLOCK 4096

/* A contiguous axis shorter than this loses to a long strided one, if it takes a loop per row. */
#define SHORTEST_LANE_AXIS 16

/* Where operands are contiguous along different axes, a tile uses whole cache lines of both. */
#define TILE_WIDTH 128
#define TILE_ROWS 32

/* The kept and row axes, roughly from the innermost in memory. */
static struct space order_axes(const struct kernel *kernel)
{
    const struct space *spaces[] = {
        kernel->kept_is_contiguous ? &kernel->kept : &kernel->row,
        kernel->kept_is_contiguous ? &kernel->row : &kernel->kept,
    };
    struct space order = {.points = 1};
    for (size_t s = 0; s < COUNT_OF(spaces); s++)
        for (int i = spaces[s]->count - 1; i >= 0; i--)
            space_append(&order, &kernel->domain, spaces[s]->axes[i]);
    return order;
}

static int64_t extent_of(const struct kernel *kernel, int axis)
{
    return kernel->domain.axes[axis].extent;
}

/* A paired axis that is long enough, if its vectors are all contiguous; or -1. */
static int find_vector_axis(const struct kernel *kernel)
{
    const int axis = axis_set_next(kernel->paired_axes, 0);
    if (axis < 0 || extent_of(kernel, axis) < 3 * SHORTEST_LANE_AXIS)
        return -1;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        if (access.axes & AXIS_BIT(axis) && access.index->strides[axis] != 1)
            return -1;
    return axis;
}

/* The offsets of a reshape are found a row at a time. A strip's number is only used alone. */
static bool can_stack(const struct kernel *kernel)
{
    return kernel->strip_width > 0 || (!domain_axes(&kernel->domain, AXIS_DERIVED) &&
                                       !kernel_has(kernel, VALUE_MERGE) && !kernel_spreads(kernel));
}

/* Whether short rows along `inner` can be treated as one long one, when stacked along `outer`. */
static bool rows_join(const struct kernel *kernel, int inner, int outer)
{
    if (!can_stack(kernel) || kernel_has(kernel, VALUE_SCAN))
        return false;
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].reduced & AXIS_BIT(inner))
            return false;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        const int64_t *strides = access.index->strides;
        if (strides[outer] != 0 && strides[outer] != strides[inner] * extent_of(kernel, inner))
            return false;
    }
    return true;
}

/* The innermost axis that is long enough, or else the longest. */
static int choose_lane_axis(const struct kernel *kernel, const struct space *order)
{
    if (kernel_sorted_run(kernel) > 0)
        return kernel->row.axes[0];
    if (kernel->strip_width > 0)
        return space_innermost(&kernel->kept);
    const int vector_axis = find_vector_axis(kernel);
    if (vector_axis >= 0)
        return vector_axis;
    if (order->count > 1 && rows_join(kernel, order->axes[0], order->axes[1]))
        return order->axes[0];

    const int64_t enough = can_stack(kernel) ? SHORTEST_LANE_AXIS : 3 * SHORTEST_LANE_AXIS;
    int chosen = -1;
    int64_t longest = 0;
    for (int i = 0; i < order->count && longest < enough; i++) {
        if (extent_of(kernel, order->axes[i]) > longest) {
            chosen = order->axes[i];
            longest = extent_of(kernel, chosen);
        }
    }
    return chosen;
}

/* The innermost other axis that fills half of the room, or else the longest. */
static int choose_stack_axis(const struct kernel *kernel, const struct space *order, int lane_axis,
                             int64_t room)
{
    int chosen = -1;
    int64_t longest = 1;
    for (int i = 0; i < order->count && 2 * longest <= room; i++) {
        if (order->axes[i] != lane_axis && extent_of(kernel, order->axes[i]) > longest) {
            chosen = order->axes[i];
            longest = extent_of(kernel, chosen);
        }
    }
    return chosen;
}

/* A block of narrow elements has more of them. */
static int64_t choose_points(const struct kernel *kernel, int lane_axis)
{
    size_t widest_bytes = 1;
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].axes & AXIS_BIT(lane_axis))
            widest_bytes = MAX(widest_bytes, fw_dtype_size(kernel->values[id].dtype));
    return BLOCK_BYTES / (int64_t)widest_bytes;
}

static int64_t choose_width(const struct kernel *kernel, int64_t extent, int64_t points)
{
    if (kernel_has(kernel, VALUE_SORT))
        return MIN(extent, kernel_sorted_run(kernel));
    if (kernel_has(kernel, VALUE_MERGE))
        return MIN(extent, MIN(kernel_sorted_run(kernel), WIDEST_BLOCK));
    return extent <= MAX(points, WIDEST_BLOCK) ? extent : points;
}

struct layout layout_choose(const struct kernel *kernel)
{
    const struct space order = order_axes(kernel);
    struct layout layout = {choose_lane_axis(kernel, &order), -1, 1, 1};
    if (layout.lane_axis < 0)
        return layout;
    const int64_t extent = extent_of(kernel, layout.lane_axis);
    if (kernel->is_transposed && can_stack(kernel) && extent > TILE_WIDTH &&
        kernel->row.set & AXIS_BIT(layout.lane_axis)) {
        const int across = space_innermost(&kernel->kept);
        const int64_t rows = MIN(extent_of(kernel, across), TILE_ROWS);
        return (struct layout){layout.lane_axis, across, TILE_WIDTH, (size_t)rows};
    }
    const int64_t points = choose_points(kernel, layout.lane_axis);
    layout.width = (size_t)choose_width(kernel, extent, points);
    if ((int64_t)layout.width < extent || !can_stack(kernel))
        return layout;

    const int64_t room = points / extent;
    layout.stack_axis = choose_stack_axis(kernel, &order, layout.lane_axis, room);
    if (layout.stack_axis >= 0)
        layout.rows = (size_t)MIN(room, extent_of(kernel, layout.stack_axis));
    return layout;
}

int64_t layout_count_blocks(const struct layout *layout, const struct domain *domain,
                            const struct space *space)
{
    int64_t count = 1;
    for (int i = 0; i < space->count; i++) {
        const int axis = space->axes[i];
        count *= DIVIDE_UP(domain->axes[axis].extent, layout_reach(layout, axis));
    }
    return count;
}
