#include "engine/plan/domain.h"

#include <assert.h>

int domain_add_axis(struct domain *domain, enum axis_role role, int64_t extent)
{
    assert(domain->count < DOMAIN_MAX_AXES);
    domain->axes[domain->count] = (struct axis){.role = role, .extent = extent};
    return domain->count++;
}

int domain_derive_axis(struct domain *domain, const struct index *source, int64_t divisor,
                       int64_t extent)
{
    const axis_set derived = domain_axes(domain, AXIS_DERIVED);
    EACH_AXIS(axis, derived) {
        const struct axis *known = &domain->axes[axis];
        if (known->divisor == divisor && known->extent == extent &&
            index_equal(known->source, source))
            return axis;
    }
    if (domain->count == DOMAIN_MAX_AXES)
        return -1;
    struct index *copy = arena_copy(domain->arena, source, 1, sizeof *source);
    if (!copy) {
        domain->out_of_memory = true;
        return -1;
    }
    domain->axes[domain->count] = (struct axis){
        .role = AXIS_DERIVED,
        .extent = extent,
        .context = index_axes(domain, source),
        .source = copy,
        .divisor = divisor,
    };
    return domain->count++;
}

axis_set domain_axes(const struct domain *domain, enum axis_role role)
{
    axis_set axes = 0;
    for (int axis = 0; axis < domain->count; axis++)
        if (domain->axes[axis].role == role)
            axes |= AXIS_BIT(axis);
    return axes;
}

double domain_points(const struct domain *domain, axis_set axes)
{
    double points = 1;
    EACH_AXIS(axis, axes)
        points *= (double)domain->axes[axis].extent;
    return points;
}

int domain_innermost_serial(const struct domain *domain, axis_set axes)
{
    const axis_set serial = axes & domain_axes(domain, AXIS_SERIAL);
    return serial ? DOMAIN_MAX_AXES - 1 - __builtin_clz(serial) : -1;
}

axis_set domain_context(const struct domain *domain, axis_set axes)
{
    const int serial = domain_innermost_serial(domain, axes);
    if (serial >= 0)
        return domain->axes[serial].context;
    const axis_set row = domain_axes(domain, AXIS_ROW);
    return domain_axes(domain, AXIS_KEPT) | (axes & row ? row : 0);
}

bool index_equal(const struct index *a, const struct index *b)
{
    return a == b || (a && b && memcmp(a, b, sizeof *a) == 0);
}

void index_add_scaled(struct index *sum, const struct index *term, int64_t scale)
{
    sum->constant += term->constant * scale;
    for (int axis = 0; axis < DOMAIN_MAX_AXES; axis++)
        sum->strides[axis] += term->strides[axis] * scale;
}

axis_set index_terms(const struct index *index)
{
    axis_set terms = 0;
    for (int axis = 0; axis < DOMAIN_MAX_AXES; axis++)
        terms |= (axis_set)(index->strides[axis] != 0) << axis;
    return terms;
}

axis_set index_axes(const struct domain *domain, const struct index *index)
{
    const axis_set terms = index_terms(index);
    axis_set axes = 0;
    EACH_AXIS(axis, terms)
        axes |=
            domain->axes[axis].role == AXIS_DERIVED ? domain->axes[axis].context : AXIS_BIT(axis);
    return axes;
}

bool index_is_irregular(const struct domain *domain, const struct index *index, int axis)
{
    const axis_set derived = index_terms(index) & domain_axes(domain, AXIS_DERIVED);
    EACH_AXIS(term, derived)
        if (domain->axes[term].context & AXIS_BIT(axis))
            return true;
    return false;
}

struct index index_within(const struct domain *domain, axis_set axes)
{
    struct index position = {0};
    int64_t stride = 1;
    for (int axis = domain->count - 1; axis >= 0; axis--) {
        if (axes & AXIS_BIT(axis)) {
            position.strides[axis] = stride;
            stride *= domain->axes[axis].extent;
        }
    }
    return position;
}

void space_append(struct space *space, const struct domain *domain, int axis)
{
    space->axes[space->count++] = axis;
    space->set |= AXIS_BIT(axis);
    space->points *= domain->axes[axis].extent;
}

void space_remove(struct space *space, const struct domain *domain, int axis)
{
    struct space rest = {.points = 1};
    for (int i = 0; i < space->count; i++)
        if (space->axes[i] != axis)
            space_append(&rest, domain, space->axes[i]);
    *space = rest;
}

void space_move_to_end(struct space *space, const struct domain *domain, int axis)
{
    space_remove(space, domain, axis);
    space_append(space, domain, axis);
}

bool index_is_linear(const struct domain *domain, const struct index *index,
                     const struct space *space, int count)
{
    for (int i = 0; i < count; i++) {
        const int axis = space->axes[i];
        if (index_is_irregular(domain, index, axis) ||
            (i > 0 && index->strides[space->axes[i - 1]] !=
                          index->strides[axis] * domain->axes[axis].extent))
            return false;
    }
    return true;
}
