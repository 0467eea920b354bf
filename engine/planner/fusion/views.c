#include "engine/planner/fusion/views.h"

/* Splits `whole` into quotient * divisor + rest, with 0 <= rest < divisor at every point of the
 * domain, if moving whole terms is enough to do so. */
static bool divide_by_terms(const struct domain *domain, const struct index *whole, int64_t divisor,
                            struct index *quotient, struct index *rest)
{
    *quotient = *rest = (struct index){0};
    int64_t lowest = 0;
    int64_t highest = 0;
    for (int axis = 0; axis < domain->count; axis++) {
        const int64_t stride = whole->strides[axis];
        if (stride % divisor == 0) {
            quotient->strides[axis] = stride / divisor;
        } else {
            rest->strides[axis] = stride;
            *(stride < 0 ? &lowest : &highest) += stride * (domain->axes[axis].extent - 1);
        }
    }
    const int64_t start = whole->constant + lowest;
    quotient->constant = start / divisor - (start % divisor < 0);
    rest->constant = whole->constant - quotient->constant * divisor;
    return rest->constant + highest < divisor;
}

/* whole / divisor % extent, on a derived axis only where no plain index gives it. */
static bool take_digit(struct domain *domain, const struct index *whole, int64_t divisor,
                       int64_t extent, struct index *digit)
{
    struct index quotient;
    struct index unused;
    if (divide_by_terms(domain, whole, divisor, &quotient, &unused) &&
        divide_by_terms(domain, &quotient, extent, &unused, digit))
        return true;

    const int axis = domain_derive_axis(domain, whole, divisor, extent);
    if (axis < 0)
        return false;
    *digit = (struct index){0};
    digit->strides[axis] = 1;
    return true;
}

/* The axis that is the next digit up from `low`, in its source and in `index` alike; or -1. */
static int next_digit(const struct domain *domain, const struct index *index, int low)
{
    const struct axis *below = &domain->axes[low];
    const axis_set derived = index_terms(index) & domain_axes(domain, AXIS_DERIVED);
    EACH_AXIS(high, derived) {
        const struct axis *above = &domain->axes[high];
        if (above->divisor == below->divisor * below->extent &&
            index->strides[high] == index->strides[low] * below->extent &&
            index_equal(above->source, below->source))
            return high;
    }
    return -1;
}

/* Joins one run of adjacent digits. This is how a reshape of contiguous data comes to cost nothing.
 */
static bool join_digits(struct domain *domain, struct index *index)
{
    const axis_set derived = index_terms(index) & domain_axes(domain, AXIS_DERIVED);
    EACH_AXIS(low, derived) {
        const struct axis *first = &domain->axes[low];
        axis_set run = 0;
        int64_t extent = 1;
        for (int axis = low; axis >= 0; axis = next_digit(domain, index, axis)) {
            run |= AXIS_BIT(axis);
            extent *= domain->axes[axis].extent;
        }
        struct index joined;
        if (run == AXIS_BIT(low) ||
            !take_digit(domain, first->source, first->divisor, extent, &joined))
            continue;

        const int64_t stride = index->strides[low];
        EACH_AXIS(axis, run)
            index->strides[axis] = 0;
        index_add_scaled(index, &joined, stride);
        return true;
    }
    return false;
}

struct index views_locate(struct domain *domain, const struct index *at, const int64_t *strides,
                          int64_t rank)
{
    struct index position = {0};
    for (int64_t i = 0; i < rank; i++)
        index_add_scaled(&position, &at[i], strides[i]);
    while (join_digits(domain, &position))
        continue;
    return position;
}

struct index views_flatten(struct domain *domain, const struct index *at, const int64_t *sizes,
                           int64_t rank)
{
    int64_t strides[FW_MAX_RANK];
    shape_strides(sizes, rank, strides);
    return views_locate(domain, at, strides, rank);
}

static bool unflatten(struct domain *domain, const struct index *position, const int64_t *sizes,
                      int64_t rank, struct index *at)
{
    int64_t divisor = 1;
    for (int64_t i = rank - 1; i >= 0; i--) {
        if (sizes[i] > 1 && !take_digit(domain, position, divisor, sizes[i], &at[i]))
            return false;
        divisor *= sizes[i];
    }
    return true;
}

/* Goes by the shortest runs of axes that hold equally many elements on both sides, so that an axis
 * which the reshape leaves alone keeps its plain coordinate. */
bool views_reshape(struct domain *domain, const struct shape *shape, const struct index *at,
                   const struct shape *other, struct index *other_at)
{
    int64_t end = 0;
    int64_t other_end = 0;
    while (end < shape->rank) {
        const int64_t start = end;
        const int64_t other_start = other_end;
        int64_t count = shape->sizes[end++];
        for (int64_t other_count = 1; other_count != count;) {
            if (other_count < count)
                other_count *= other->sizes[other_end++];
            else
                count *= shape->sizes[end++];
        }
        const struct index position =
            views_flatten(domain, at + start, shape->sizes + start, end - start);
        if (!unflatten(domain, &position, other->sizes + other_start, other_end - other_start,
                       other_at + other_start))
            return false;
    }
    return true;
}

bool views_follow(struct domain *domain, const struct node *view, const struct index *at,
                  struct index *operand_at)
{
    const struct shape *operand = &view->args[0]->type.shape;
    if (view->kind == NODE_RESHAPE)
        return views_reshape(domain, &view->type.shape, at, operand, operand_at);

    for (int i = 0; i < operand->rank; i++) {
        if (view->kind == NODE_PERMUTE) {
            operand_at[view->permutation[i]] = at[i];
        } else if (view->kind == NODE_SLICE) {
            operand_at[i].constant = view->slices[i].start;
            index_add_scaled(&operand_at[i], &at[i], view->slices[i].step);
        } else if (operand->sizes[i] > 1) {
            operand_at[i] = at[i];
        }
    }
    if (view->kind == NODE_WINDOW)
        index_add_scaled(&operand_at[__builtin_ctz(view->axes)], &at[operand->rank], 1);
    return true;
}
