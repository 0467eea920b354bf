/* The axes that a kernel ranges over, and positions in tensors as functions of them. */
#pragma once

#include "common/arena.h"
#include "common/dtype.h"

/* Enough for any one node: an axis for each of its own, and one for each of its operand's. */
#define DOMAIN_MAX_AXES (2 * FW_MAX_RANK)

typedef uint32_t axis_set;

#define AXIS_BIT(axis) ((axis_set)1 << (axis))

/* Visits the members of a set in increasing order. */
#define EACH_AXIS(axis, set) \
    for (int axis = axis_set_next(set, 0); (axis) >= 0; (axis) = axis_set_next(set, (axis) + 1))

static inline int axis_set_next(axis_set set, int from)
{
    const uint64_t rest = (uint64_t)set >> from;
    return rest ? from + __builtin_ctzll(rest) : -1;
}

/* constant + the sum over axes of stride * coordinate. */
struct index {
    int64_t constant;
    int64_t strides[DOMAIN_MAX_AXES];
};

struct axis {
    enum axis_role {
        AXIS_KEPT,    /* Its points are independent. */
        AXIS_ROW,     /* A team of threads walks it together, and may reduce along it. */
        AXIS_SERIAL,  /* Private to one reduction, which one thread runs as a loop. */
        AXIS_DERIVED, /* source / divisor % extent: what is left of a reshape. */
    } role;
    int64_t extent;

    /* Serial: every axis that is looped over around it, itself included. Derived: the axes of the
     * other three roles that it follows from. */
    axis_set context;

    struct index *source;
    int64_t divisor;
};

/* An axis refers only to those before it, and to the others of the same reduction. */
struct domain {
    struct arena *arena;
    bool out_of_memory; /* Sticky. */
    int count;
    struct axis axes[DOMAIN_MAX_AXES];
};

/* There must be room. */
int domain_add_axis(struct domain *domain, enum axis_role role, int64_t extent);

/* Finds or adds the axis. Returns -1 if there is no room or no memory. */
int domain_derive_axis(struct domain *domain, const struct index *source, int64_t divisor,
                       int64_t extent);

axis_set domain_axes(const struct domain *domain, enum axis_role role);

/* The product of the extents, as a double because it only guides choices and may be huge. */
double domain_points(const struct domain *domain, axis_set axes);

/* The axes looped over where a value that varies along `axes` is computed. */
axis_set domain_context(const struct domain *domain, axis_set axes);

/* The serial axis of `axes` whose loop is innermost, or -1. */
int domain_innermost_serial(const struct domain *domain, axis_set axes);

bool index_equal(const struct index *a, const struct index *b);
void index_add_scaled(struct index *sum, const struct index *term, int64_t scale);

/* The axes with a stride. */
axis_set index_terms(const struct index *index);

/* The same, with each derived axis replaced by those that it follows from. */
axis_set index_axes(const struct domain *domain, const struct index *index);

/* Whether the index is a function of `axis` by way of a derived axis, and so has no stride on it.
 */
bool index_is_irregular(const struct domain *domain, const struct index *index, int axis);

/* The C-order position within `axes`. */
struct index index_within(const struct domain *domain, axis_set axes);

/* The axes of one role, outermost first, walked as one flat range. */
struct space {
    int count;
    int axes[DOMAIN_MAX_AXES];
    axis_set set;
    int64_t points;
};

static inline int space_innermost(const struct space *space)
{
    return space->axes[space->count - 1];
}

void space_append(struct space *space, const struct domain *domain, int axis);
void space_remove(struct space *space, const struct domain *domain, int axis);
void space_move_to_end(struct space *space, const struct domain *domain, int axis);

/* Whether the index moves by one stride, that of the innermost, all along the `count` outermost
 * axes of the space. */
bool index_is_linear(const struct domain *domain, const struct index *index,
                     const struct space *space, int count);
