/* Where the points of a block lie in a tensor. */
#include "engine/backend/cpu/interpreter/machine.h"

static int64_t sum_terms(const struct index *index, const int64_t *coordinates, int axis_count)
{
    int64_t sum = index->constant;
    for (int axis = 0; axis < axis_count; axis++)
        sum += index->strides[axis] * coordinates[axis];
    return sum;
}

int64_t address_first(struct machine *machine, const struct index *index)
{
    const struct domain *domain = &machine->kernel->domain;
    int64_t *coordinates = machine->coordinates;
    EACH_AXIS(axis, machine->derived_axes) {
        const struct axis *derived = &domain->axes[axis];
        coordinates[axis] =
            sum_terms(derived->source, coordinates, axis) / derived->divisor % derived->extent;
    }
    return sum_terms(index, coordinates, domain->count);
}

/* After `address_first`: for how many lanes, up to `most`, every coordinate moves by a constant
 * step. */
static int64_t find_run(const struct machine *machine, int64_t most, int64_t *steps)
{
    const struct domain *domain = &machine->kernel->domain;
    for (int axis = 0; axis < domain->count; axis++) {
        const struct axis *derived = &domain->axes[axis];
        steps[axis] = axis == machine->layout.lane_axis;
        if (derived->role != AXIS_DERIVED)
            continue;
        const int64_t step = sum_terms(derived->source, steps, axis) - derived->source->constant;
        if (step == 0)
            continue;
        /* The lowest digit follows its source until it wraps; any other stands until a carry. */
        const int64_t period = derived->divisor == 1 ? derived->extent : derived->divisor;
        const int64_t phase = sum_terms(derived->source, machine->coordinates, axis) % period;
        most = MIN(most, (step > 0 ? period - 1 - phase : -phase) / step + 1);
        steps[axis] = derived->divisor == 1 && most > 1 ? step : 0;
    }
    return most;
}

static struct lattice address_run(struct machine *machine, const struct index *index, size_t done)
{
    int64_t *lane = &machine->coordinates[machine->layout.lane_axis];
    int64_t steps[DOMAIN_MAX_AXES];
    struct lattice run = {.rows = 1};
    *lane += (int64_t)done;
    run.first = address_first(machine, index);
    run.width = (size_t)find_run(machine, (int64_t)(machine->width - done), steps);
    run.step = sum_terms(index, steps, machine->kernel->domain.count) - index->constant;
    *lane -= (int64_t)done;
    return run;
}

struct lattice address_lattice(struct machine *machine, const struct index *index, axis_set axes,
                               size_t done)
{
    const struct layout *layout = &machine->layout;
    const bool has_lanes = axes & machine->lane_bit;
    if (has_lanes && machine->derived_axes &&
        index_is_irregular(&machine->kernel->domain, index, layout->lane_axis))
        return address_run(machine, index, done);
    return (struct lattice){
        .first = address_first(machine, index),
        .step = has_lanes ? index->strides[layout->lane_axis] : 0,
        .pitch = axes & machine->stack_bit ? index->strides[layout->stack_axis] : 0,
        .width = machine_width(machine, axes),
        .rows = machine_rows(machine, axes),
    };
}

int64_t *address_all(struct machine *machine, const struct index *index, axis_set axes,
                     int64_t *offsets)
{
    for (size_t done = 0; done < machine_count(machine, axes);) {
        const struct lattice lattice = address_lattice(machine, index, axes, done);
        machine->loops->moves->list_offsets(offsets + done, &lattice);
        done += lattice_count(&lattice);
    }
    return offsets;
}
