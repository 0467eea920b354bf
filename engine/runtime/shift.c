#include "engine/runtime/shift.h"

/* Less than this is not worth a launch of its own. */
#define SMALLEST_REST 0.25

/* Copies that take this part of a shift go along with the kernels. */
#define SLIGHT_COPIES (1.0 / 16)

/* Others' work lengthens a shift too, so the pace has limits, and grows slowly. */
#define LEAST_PACE (1.0 / 64)
#define MOST_PACE 8
#define MOST_GROWTH 2

static enum resource resource_at(const struct shift *shift, const struct work *work)
{
    const double copying = work_copy_shifts(work->copied_bytes);
    if (!work->is_long)
        return copying > work->step_shifts ? RESOURCE_BUS : RESOURCE_PROCESSORS;
    if (shift_is_at_step(shift, work))
        return RESOURCE_PROCESSORS;
    const bool is_upload = shift->position < work->input_count;
    const size_t side_bytes =
        is_upload ? work->uploaded_bytes : work->copied_bytes - work->uploaded_bytes;
    if (work_copy_shifts(side_bytes) > SLIGHT_COPIES)
        return RESOURCE_BUS;
    return is_upload ? RESOURCE_PROCESSORS : shift->resource;
}

double shift_begin(struct shift *shift, const struct work *work)
{
    shift_seek(shift, work);
    shift->resource = resource_at(shift, work);
    shift->spent = 0;
    return work->is_long ? 1 : MAX(work_copy_shifts(work->copied_bytes), work->step_shifts);
}

bool shift_seek(struct shift *shift, const struct work *work)
{
    for (; shift->position < work->binding_count + work->step_count; shift->position++) {
        if (shift_is_at_step(shift, work) ||
            work->bindings[shift_binding(shift, work)].route == ROUTE_COPIED)
            return true;
    }
    return false;
}

bool shift_is_full(const struct shift *shift, const struct work *work)
{
    if (!work->is_long)
        return false;
    if (resource_at(shift, work) != shift->resource)
        return true;
    if (shift_is_at_step(shift, work))
        return shift->spent >= 1 - SMALLEST_REST;
    return shift->resource == RESOURCE_BUS && shift->spent >= 1;
}

void shift_take_bytes(struct shift *shift, const struct work *work, size_t size_bytes)
{
    shift->spent += work_copy_shifts(size_bytes);
    shift->sent_bytes += size_bytes;
    if (shift->sent_bytes == work->bindings[shift_binding(shift, work)].size_bytes) {
        shift->sent_bytes = 0;
        shift->position++;
    }
}

struct portion shift_take_portion(struct shift *shift, const struct work *work,
                                  const struct backend *backend)
{
    const struct step *step = &work->plan->steps[shift->position - work->input_count];
    if (step->portions.blocks == 0) {
        shift->spent += work_step_shifts(step, backend);
        shift->position++;
        return (struct portion){0};
    }

    if (shift->portion.blocks == 0)
        shift->pace = 1;
    const double whole = backend->shift_cost * shift->pace;
    shift->spent += portion_advance(&shift->portion, step, (1 - shift->spent) * whole) / whole;
    const struct portion portion = shift->portion;
    if (portion_is_last(&portion, step)) {
        shift->portion = (struct portion){0};
        shift->position++;
    }
    return portion;
}

void shift_learn(struct shift *shift, uint64_t least_ns, uint64_t most_ns)
{
    const double expected_ns = shift->spent * SHIFT_NS;
    if ((double)least_ns > expected_ns)
        shift->pace = MAX(shift->pace * expected_ns / (double)least_ns, LEAST_PACE);
    else if ((double)most_ns < expected_ns)
        shift->pace = MIN(shift->pace * MIN(expected_ns / (double)most_ns, MOST_GROWTH), MOST_PACE);
}
