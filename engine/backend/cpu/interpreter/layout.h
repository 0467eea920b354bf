/* The shape of the blocks in which a kernel is interpreted. A block's rows lie along the lane axis.
 * If that is short, or for a transpose, the block has several rows, which lie stacked along a
 * second axis. */
#pragma once

#include "engine/plan/kernel.h"

struct layout {
    int lane_axis; /* Either is -1 if there is none. */
    int stack_axis;
    size_t width; /* Of a full block. */
    size_t rows;
};

/* It depends on the kernel alone, since the order of a sum follows from it. */
struct layout layout_choose(const struct kernel *kernel);

/* How far a full block reaches along any axis. */
static inline int64_t layout_reach(const struct layout *layout, int axis)
{
    return (int64_t)(axis == layout->lane_axis    ? layout->width
                     : axis == layout->stack_axis ? layout->rows
                                                  : 1);
}

int64_t layout_count_blocks(const struct layout *layout, const struct domain *domain,
                            const struct space *space);
