#include "engine/planner/planner.h"

#include "engine/language/language.h"
#include "engine/planner/passes.h"
#include "engine/schedule/schedule.h"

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

fw_status plan_build(struct plan *plan, const struct program *program,
                     const struct device_limits *limits, const atomic_bool *stop, fw_error *error)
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
