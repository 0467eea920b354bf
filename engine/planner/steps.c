/* Schedules and emits each kernel, and notes what it costs and reads. */
#include "engine/codegen/emit.h"
#include "engine/planner/passes.h"

static void note_reads(struct plan *plan, const struct kernel_buffer *buffer, double size_bytes)
{
    if (buffer->place.kind != PLACE_INPUT)
        return;
    plan->inputs[buffer->place.at].is_used = true;
    plan->inputs[buffer->place.at].read_bytes += size_bytes;
}

static double times_computed(const struct kernel *kernel, const struct value *value)
{
    return domain_points(&kernel->domain, domain_context(&kernel->domain, value->axes));
}

static void note_input_uses(struct plan *plan, const struct kernel *kernel,
                            const struct schedule *schedule)
{
    const int passes = schedule_sweeps(schedule, kernel);
    for (const struct value *value = kernel->values; value < kernel->values + kernel->value_count;
         value++) {
        if (value->kind != VALUE_LOAD && value->kind != VALUE_GATHER)
            continue;
        const struct kernel_buffer *buffer = &kernel->buffers[value->buffer];
        const size_t each_bytes =
            value->kind == VALUE_GATHER ? SECTOR_BYTES : fw_dtype_size(buffer->dtype);
        note_reads(plan, buffer, passes * times_computed(kernel, value) * (double)each_bytes);
    }
}

fw_status estimate_cost(struct planner *planner)
{
    for (size_t i = 0; i < planner->kernel_count; i++) {
        const struct kernel *kernel = planner->kernels[i];
        const struct domain *domain = &kernel->domain;
        /* Even a constant has to be stored or summed at each point. */
        planner->plan->cost += domain_points(domain, kernel->kept.set | kernel->row.set);
        for (int id = 0; id < kernel->value_count; id++)
            planner->plan->cost += times_computed(kernel, &kernel->values[id]);
    }
    return FW_OK;
}

fw_status emit_steps(struct planner *planner)
{
    struct plan *plan = planner->plan;
    plan->step_count = planner->kernel_count;
    plan->steps = ARENA_NEW(&plan->arena, struct step, plan->step_count);
    if (!plan->steps)
        return error_no_memory(planner->error);

    /* What blocks tell each other lasts for one step, so all keep it just past the temporaries. */
    const struct emit_options options = {
        .scratch_at = plan->workspace_bytes,
        .is_batched = plan->cost <= plan_small_cost(planner->limits),
    };
    plan->batch_runs = BATCH_MAX_RUNS;
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct kernel *kernel = planner->kernels[i];
        struct step *step = &plan->steps[i];
        struct schedule schedule;
        TRY(planner_check(planner));
        TRY(schedule_choose(&schedule, kernel, planner->limits, planner->error));
        TRY(emit_step(step, kernel, &schedule, options, &plan->arena, planner->error));
        plan->workspace_bytes =
            MAX(plan->workspace_bytes, options.scratch_at + schedule_scratch_bytes(&schedule));
        plan->batch_runs = MIN(plan->batch_runs, step->batch_runs);
        /* One call clears a batch's ledgers, and would clear the temporaries between them too. */
        if (step->ledger_bytes > 0 && options.scratch_at > 0)
            plan->batch_runs = MIN(plan->batch_runs, 1);
        plan->counter_count = MAX(plan->counter_count, step->counter_count);
        step->kernel = spell_out_centered_sums(planner, kernel);
        if (!step->kernel)
            return error_no_memory(planner->error);
        note_input_uses(plan, kernel, &schedule);
    }
    return FW_OK;
}
