#include "engine/plan/plan.h"

#include <inttypes.h>

#include "engine/codegen/emit.h"
#include "engine/language/language.h"
#include "engine/plan/passes.h"

#define SMALL_COST_PER_THREAD 64

const struct device_limits plan_h100_limits = {
    .processors = 132,
    .block_threads = 1024,
    .processor_threads = 2048,
    .held_bytes_per_thread = 128,
    .cluster_blocks = 8,
    .cache_bytes = 50 * MIB,
    .shared_bytes = 227 * KIB,
    .portion_cost = 50e9,
};

fw_status planner_check(struct planner *planner)
{
    const size_t used_bytes = planner->scratch.size_bytes + planner->group_arena.size_bytes +
                              planner->plan->arena.size_bytes;
    if (used_bytes > PLAN_MAX_BUILD_BYTES)
        return error_set(
            planner->error, FW_RESOURCE_EXHAUSTED,
            "planning the program passes the limit of %zu MiB; split it into smaller ones",
            PLAN_MAX_BUILD_BYTES / MIB);
    return graph_status(&planner->graph);
}

static fw_status translate_program(struct planner *planner)
{
    graph_init(&planner->graph, &planner->scratch, planner->error);
    planner->graph.stop = planner->stop;
    planner->graph.input_count = planner->program->input_count;
    planner->graph.sorted_run = schedule_sorted_run(planner->limits);
    planner->graph.spread_bits = __builtin_ctz((unsigned)schedule_sort_threads(planner->limits));
    planner->graph.table_words = schedule_table_words(planner->limits);
    planner->graph.cache_bytes = planner->limits->cache_bytes;
    TRY(language_translate(planner->program, &planner->graph));
    return graph_sort(&planner->graph);
}

static fw_status describe_operands(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct program *program = planner->program;
    plan->given_input_count = program->input_count;
    plan->input_count = program->input_count + planner->graph.hidden_input_count;
    plan->output_count = planner->graph.output_count;
    plan->inputs = ARENA_NEW(&plan->arena, struct plan_input, plan->input_count);
    plan->outputs = ARENA_NEW(&plan->arena, struct tensor_type, plan->output_count);
    if (!plan->inputs || !plan->outputs)
        return error_no_memory(planner->error);

    for (size_t i = 0; i < program->input_count; i++)
        if (program->inputs[i].number.kind == LITERAL_NONE)
            plan->inputs[i].size_bytes = tensor_type_bytes(&program->inputs[i].type);
    for (size_t i = 0; i < plan->output_count; i++)
        plan->outputs[i] = planner->graph.outputs[i]->type;
    return FW_OK;
}

/* What runs need of the graph must outlive it. */
static fw_status keep_tables(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct graph *graph = &planner->graph;
    bool is_kept = true;
    for (size_t i = 0; i < graph->hidden_input_count; i++) {
        const struct hidden_input *hidden = &graph->hidden_inputs[i];
        struct plan_input *input = &plan->inputs[plan->given_input_count + i];
        input->size_bytes = hidden->size_bytes;
        if (hidden->table)
            input->table = arena_copy(&plan->arena, hidden->table, hidden->size_bytes, 1);
        is_kept &= !hidden->table || input->table;
    }

    plan->check_count = graph->check_count;
    plan->checks =
        arena_copy(&plan->arena, graph->checks, graph->check_count, sizeof *plan->checks);
    for (size_t i = 0; plan->checks && i < plan->check_count; i++) {
        const char **message = &plan->checks[i].message;
        *message = arena_copy(&plan->arena, *message, strlen(*message) + 1, 1);
        is_kept &= *message != NULL;
    }
    return is_kept && plan->checks ? FW_OK : error_no_memory(planner->error);
}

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

double plan_small_cost(const struct device_limits *limits)
{
    return (double)limits->processors * limits->processor_threads * SMALL_COST_PER_THREAD;
}

static fw_status estimate_cost(struct planner *planner)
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

static fw_status emit_steps(struct planner *planner)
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

static fw_status total_memory(struct planner *planner)
{
    struct plan *plan = planner->plan;
    plan->peak_bytes = plan->workspace_bytes;
    for (size_t i = 0; i < plan->input_count + plan->output_count; i++) {
        plan->peak_bytes += i < plan->input_count
                                ? plan->inputs[i].size_bytes
                                : tensor_type_bytes(&plan->outputs[i - plan->input_count]);
        if (plan->peak_bytes > SIZE_MAX / 2)
            return error_too_large(planner->error);
    }
    return FW_OK;
}

fw_status plan_build_until(struct plan *plan, const struct program *program,
                           const struct device_limits *limits, const atomic_bool *stop,
                           fw_error *error)
{
    static fw_status (*const passes[])(struct planner *) = {
        /* clang-format off */
        translate_program,
        describe_operands,
        keep_tables,
        center_sums,
        fuse_nodes,
        lower_groups,
        merge_siblings,
        arrange_axes, /* After merging, which needs axes as the tensors have them. */
        share_margins,
        clear_tables,
        lay_out_workspace,
        estimate_cost,
        emit_steps,
        total_memory,
        /* clang-format on */
    };

    *plan = (struct plan){0};
    struct planner planner = {
        .plan = plan, .program = program, .limits = limits, .stop = stop, .error = error};
    fw_status status = FW_OK;
    for (size_t i = 0; i < COUNT_OF(passes) && status == FW_OK; i++) {
        status = passes[i](&planner);
        if (status == FW_OK)
            status = planner_check(&planner);
    }

    arena_free(&planner.group_arena);
    arena_free(&planner.scratch);
    if (status != FW_OK)
        plan_free(plan);
    return status;
}

fw_status plan_build(struct plan *plan, const struct program *program,
                     const struct device_limits *limits, fw_error *error)
{
    return plan_build_until(plan, program, limits, NULL, error);
}

void plan_free(struct plan *plan)
{
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}

static void *address_of(const struct place *place, const struct plan_memory *memory)
{
    switch (place->kind) {
    case PLACE_INPUT:
        return memory->inputs[place->at];
    case PLACE_OUTPUT:
        return memory->outputs[place->at];
    case PLACE_WORKSPACE:
        return memory->workspace ? (char *)memory->workspace + place->at : NULL;
    case PLACE_COUNTERS:
        return memory->counters;
    default:
        return memory->fault;
    }
}

void step_bind(const struct step *step, const struct plan_memory *memory, void *arguments)
{
    void **pointers = memcpy(arguments, step->arguments, step->argument_bytes);
    for (size_t i = 0; i < step->place_count; i++)
        pointers[i] = address_of(&step->places[i], memory);
}

fw_status plan_check_fault(const struct plan *plan, const struct plan_fault *fault, fw_error *error)
{
    if (fault->check == 0)
        return FW_OK;
    const struct check *check = &plan->checks[fault->check - 1];
    if (check->size == 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s", check->message);
    const bool is_negative = !check->is_unsigned && fault->index < 0;
    const uint64_t bits = (uint64_t)fault->index;
    return error_set(error, FW_INVALID_ARGUMENT,
                     "%sindex %s%" PRIu64 " is out of range for size %" PRId64, check->message,
                     is_negative ? "-" : "", is_negative ? -bits : bits, check->size);
}
