#include "engine/runtime/batch.h"

/* Keeps the work linear when many different kernels are waiting. */
#define MOST_CONSIDERED 256

static bool can_join(const struct batch *batch, const struct work *work,
                     const struct backend *backend)
{
    const struct plan *plan = work->plan;
    /* The grid is as wide for every run as for the longest. */
    const double cost = MAX(batch->most_cost, plan->cost) * (double)(batch->count + 1);
    return plan_cache_same_kernels(batch->tasks[0]->work.plan, plan) &&
           batch->count < plan->batch_runs && cost <= backend->batch_cost &&
           batch->mapped_bytes + work->mapped_bytes <= ROOM_MAPPED_BYTES &&
           batch->workspace_bytes + work->room_workspace_bytes <= ROOM_WORKSPACE_BYTES &&
           batch->counter_count + plan->counter_count <= PLAN_COUNTERS;
}

static void add(struct batch *batch, struct task *task)
{
    const struct work *work = &task->work;
    batch->tasks[batch->count++] = task;
    batch->mapped_bytes += work->mapped_bytes;
    batch->workspace_bytes += work->room_workspace_bytes;
    batch->needs_mirror |= work->needs_mirror;
    if (work->is_light) {
        batch->counter_count += work->plan->counter_count;
        batch->most_cost = MAX(batch->most_cost, work->plan->cost);
    }
}

void batch_gather(struct batch *batch, const struct list *waiting, const struct backend *backend)
{
    struct task *first = LIST_FIRST_ITEM(waiting, struct task, link);
    *batch = (struct batch){0};
    add(batch, first);
    const size_t most_runs = first->work.is_light ? first->work.plan->batch_runs : 1;

    const struct list *link = first->link.next;
    for (size_t i = 0; i < MOST_CONSIDERED && link != waiting && batch->count < most_runs; i++) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        if (task->work.is_light && can_join(batch, &task->work, backend))
            add(batch, task);
        link = link->next;
    }
}

static void add_run(struct launch *launch, const struct work *work, const struct step *step)
{
    const size_t run = launch->run_count++;
    launch->steps[run] = step;
    launch->blocks = MAX(launch->blocks, step->blocks);
    launch->shared_bytes = MAX(launch->shared_bytes, step->shared_bytes);
    work_bind(work, step, (char *)launch->parameter + step_arguments_at(step, run));
    if (step->batch_runs > 0) {
        struct batch_header *header = launch->parameter;
        header->blocks[run] = step->blocks;
        header->all_blocks += step->blocks;
    }
}

/* The runs' workspaces lie in order, so one call does. */
static fw_status clear_ledgers(const struct batch *batch, size_t index,
                               const struct backend_functions *functions, struct stream *stream,
                               fw_error *error)
{
    const struct work *first = &batch->tasks[0]->work;
    const struct work *last = &batch->tasks[batch->count - 1]->work;
    const struct step *last_step = &last->plan->steps[index];
    if (last_step->ledger_bytes == 0)
        return FW_OK;
    char *start = (char *)first->workspace + first->plan->steps[index].ledger_at;
    char *end = (char *)last->workspace + last_step->ledger_at + last_step->ledger_bytes;
    return functions->zero(stream, start, (size_t)(end - start), error);
}

static void count_launch(const struct batch *batch, struct engine *engine)
{
    engine->kernels_launched++;
    for (size_t i = 0; i < batch->count; i++) {
        struct tenant *tenant = batch->tasks[i]->completion.tenant;
        size_t first = 0;
        while (batch->tasks[first]->completion.tenant != tenant)
            first++;
        if (first == i)
            tenant->kernels_launched++;
    }
}

fw_status batch_launch(const struct batch *batch, size_t index, const struct portion *portion,
                       bool precedes_mark, struct engine *engine, struct stream *stream,
                       fw_error *error)
{
    static const atomic_bool never;
    const struct backend_functions *functions = engine->backend->functions;
    union {
        struct batch_header header;
        char bytes[PLAN_MAX_ARGUMENT_BYTES];
    } parameter;
    parameter.header = (struct batch_header){0};
    struct launch launch = {
        .module = plan_cache_module(batch->tasks[0]->work.plan, index),
        .parameter = &parameter,
        .stop = batch->count == 1 ? &batch->tasks[0]->cancelled : &never,
        .precedes_mark = precedes_mark,
    };
    for (size_t i = 0; i < batch->count; i++) {
        const struct work *work = &batch->tasks[i]->work;
        add_run(&launch, work, &work->plan->steps[index]);
    }
    if (portion->blocks > 0) {
        portion_bind(portion, &batch->tasks[0]->work.plan->steps[index], &parameter);
        launch.blocks = portion->blocks;
    }
    if (portion_is_first(portion))
        TRY(clear_ledgers(batch, index, functions, stream, error));
    TRY(functions->launch(stream, &launch, error));
    if (portion_is_first(portion))
        count_launch(batch, engine);
    return FW_OK;
}
