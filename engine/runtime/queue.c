#include "engine/runtime/queue.h"

#include <stdalign.h>

/* Large host data goes through pinned slices: one is filled while the others are on the bus. */
#define SLICE_BYTES (512 * KIB)
#define STAGING_BYTES (3 * SLICE_BYTES)
#define MAPPED_BYTES (4 * WORK_MAX_MAPPED_BYTES)

/* A launch blocks once about a thousand are outstanding on its stream. With STREAM_MAX_MARKS, this
 * keeps well below that. */
#define COMMANDS_PER_MARK 8

#define COUNTERS_BYTES (PLAN_COUNTERS * sizeof(uint32_t))

static const struct backend_functions *functions_of(const struct queue *queue)
{
    return queue->engine->backend->functions;
}

/* What spares a small run every allocation and copy call, where those are costly. */
static fw_status open_buffers(struct queue *queue, fw_error *error)
{
    struct backend *backend = queue->engine->backend;
    void *memory;
    TRY(backend->functions->pin(backend, STAGING_BYTES + MAPPED_BYTES, &memory, error));
    queue->staging = (struct ring){.memory = memory, .capacity = STAGING_BYTES};
    queue->mapped =
        (struct ring){.memory = (char *)memory + STAGING_BYTES, .capacity = MAPPED_BYTES};

    TRY(backend->functions->allocate(backend, queue->stream, WORK_STREAM_WORKSPACE_BYTES, &memory,
                                     error));
    queue->workspace = memory;
    return FW_OK;
}

fw_status queue_open(struct queue *queue, struct engine *engine, struct waker waker,
                     fw_error *error)
{
    struct backend *backend = engine->backend;
    queue->engine = engine;
    list_init(&queue->unsent);
    TRY(backend->functions->stream_open(backend, waker, &queue->stream, error));

    void *counters;
    TRY(backend->functions->allocate(backend, queue->stream, COUNTERS_BYTES, &counters, error));
    queue->counters = counters;
    TRY(backend->functions->zero(queue->stream, counters, COUNTERS_BYTES, error));
    return backend->shares_host_memory ? FW_OK : open_buffers(queue, error);
}

void queue_close(struct queue *queue)
{
    if (!queue->stream)
        return;
    struct backend *backend = queue->engine->backend;
    backend->functions->stream_close(queue->stream);
    if (queue->counters)
        backend->functions->free(backend, queue->counters);
    if (queue->workspace)
        backend->functions->free(backend, queue->workspace);
    if (queue->staging.memory)
        backend->functions->unpin(backend, queue->staging.memory);
}

void queue_add(struct queue *queue, struct task *task)
{
    task->stage = TASK_QUEUED;
    task->queue = queue;
    list_append(&queue->unsent, &task->link);
    queue->task_count++;
    queue->latest_client = task->completion.client;
}

void queue_remove(struct queue *queue, struct task *task)
{
    list_remove(&task->link);
    queue->task_count--;
}

bool queue_has_yielded(const struct queue *queue)
{
    return queue->copied_bytes >= SLICE_BYTES;
}

/* The checkpoint of the mark that will be set next. */
static struct checkpoint *next_checkpoint(struct queue *queue)
{
    return &queue->checkpoints[queue->marks_set % STREAM_MAX_MARKS];
}

static void set_mark(struct queue *queue, struct task *task, bool ends_task)
{
    struct checkpoint *checkpoint = next_checkpoint(queue);
    checkpoint->task = task;
    checkpoint->ends_task = ends_task;
    checkpoint->staging_taken = queue->staging.taken;
    checkpoint->mapped_taken = queue->mapped.taken;
    functions_of(queue)->mark(queue->stream);
    queue->marks_set++;
    queue->unmarked_commands = 0;
    queue->unmarked_bytes = 0;
}

/* The functions that send a part of a task are false if there is no room for it yet. */

static bool start(struct queue *queue, struct task *task)
{
    char *mapped = NULL;
    if (task->work.mapped_bytes > 0 &&
        !(mapped = ring_take(&queue->mapped, task->work.mapped_bytes)))
        return false;
    task->stage = TASK_STARTED;
    queue->position = 0;
    queue->sent_bytes = 0;
    work_place(&task->work, queue->engine, queue->stream, mapped, queue->workspace, &task->error);
    return true;
}

/* Returns the pinned slice that stands in for `host`, or NULL. */
static char *stage(struct queue *queue, char *host, size_t size_bytes, bool is_upload)
{
    if (is_upload && queue_has_yielded(queue))
        return NULL;
    char *slice = ring_take(&queue->staging, size_bytes);
    if (!slice)
        return NULL;

    queue->unmarked_bytes += size_bytes;
    if (is_upload) {
        memcpy(slice, host, size_bytes);
        queue->copied_bytes += size_bytes;
    } else {
        struct checkpoint *checkpoint = next_checkpoint(queue);
        checkpoint->download.to = host;
        checkpoint->download.from = slice;
        checkpoint->download.size_bytes = size_bytes;
    }
    return slice;
}

static bool send_copy(struct queue *queue, struct task *task, size_t index)
{
    const struct binding *binding = &task->work.bindings[index];
    const bool is_upload = index < task->work.input_count;
    char *device = (char *)task->work.addresses[index] + queue->sent_bytes;
    char *host = binding->host + queue->sent_bytes;
    size_t size_bytes = binding->size_bytes - queue->sent_bytes;

    if (!queue->engine->backend->shares_host_memory) {
        size_bytes = MIN(size_bytes, SLICE_BYTES);
        host = stage(queue, host, size_bytes, is_upload);
        if (!host)
            return false;
    }
    functions_of(queue)->copy(queue->stream, is_upload ? device : host, is_upload ? host : device,
                              size_bytes, &task->error);
    queue->unmarked_commands++;
    queue->sent_bytes += size_bytes;
    if (queue->sent_bytes == binding->size_bytes) {
        queue->sent_bytes = 0;
        queue->position++;
    }
    return true;
}

static fw_status clear_ledger(struct queue *queue, struct task *task, const struct step *step)
{
    if (step->ledger_bytes == 0)
        return FW_OK;
    queue->unmarked_commands++;
    return functions_of(queue)->zero(queue->stream, (char *)task->work.workspace + step->ledger_at,
                                     step->ledger_bytes, &task->error);
}

static bool send_step(struct queue *queue, struct task *task, size_t index)
{
    const struct work *work = &task->work;
    alignas(max_align_t) char arguments[PLAN_MAX_ARGUMENT_BYTES];
    const struct launch launch = {
        .step = &work->plan->steps[index],
        .module = plan_cache_module(work->plan, index),
        .arguments = arguments,
        .stop = &task->cancelled,
    };
    const struct plan_memory memory = {
        .inputs = work->addresses,
        .outputs = work->addresses + work->input_count,
        .workspace = work->workspace,
        .counters = queue->counters,
        .fault = work_fault(work),
    };
    step_bind(launch.step, &memory, arguments);
    if (clear_ledger(queue, task, launch.step) == FW_OK &&
        functions_of(queue)->launch(queue->stream, &launch, &task->error) == FW_OK)
        queue->engine->kernels_launched++;
    queue->unmarked_commands++;
    queue->position++;
    return true;
}

static bool is_at_step(const struct queue *queue, const struct work *work)
{
    return queue->position >= work->input_count &&
           queue->position < work->input_count + work->step_count;
}

static size_t binding_at(const struct queue *queue, const struct work *work)
{
    return queue->position - (queue->position < work->input_count ? 0 : work->step_count);
}

/* Moves past the buffers that need no copy. False if nothing is left to send. */
static bool seek_command(struct queue *queue, const struct work *work)
{
    for (; queue->position < work->binding_count + work->step_count; queue->position++) {
        if (is_at_step(queue, work) ||
            work->bindings[binding_at(queue, work)].route == ROUTE_COPIED)
            return true;
    }
    return false;
}

static bool send_part(struct queue *queue, struct task *task)
{
    if (task->error.status != FW_OK)
        return true;
    if (task->cancelled) {
        error_format(&task->error, FW_CANCELLED, "cancelled while it ran");
        return true;
    }
    if (task->stage == TASK_QUEUED)
        return start(queue, task);
    if (is_at_step(queue, &task->work))
        return send_step(queue, task, queue->position - task->work.input_count);
    return send_copy(queue, task, binding_at(queue, &task->work));
}

static bool needs_mark(struct queue *queue)
{
    return next_checkpoint(queue)->download.size_bytes > 0 ||
           queue->unmarked_bytes >= SLICE_BYTES || queue->unmarked_commands >= COMMANDS_PER_MARK;
}

bool queue_send(struct queue *queue)
{
    const size_t marks_before = queue->marks_set;
    while (!list_is_empty(&queue->unsent) &&
           queue->marks_set - queue->marks_passed < STREAM_MAX_MARKS) {
        struct task *task = LIST_FIRST_ITEM(&queue->unsent, struct task, link);
        if (!send_part(queue, task)) {
            if (queue->unmarked_commands > 0) /* Or their slices would never come back. */
                set_mark(queue, task, false);
            break;
        }
        const bool all_sent = task->error.status != FW_OK || !seek_command(queue, &task->work);
        if (all_sent)
            list_remove(&task->link);
        if (all_sent || needs_mark(queue))
            set_mark(queue, task, all_sent);
    }
    return queue->marks_set != marks_before;
}

static void pass(struct queue *queue, struct checkpoint *checkpoint, struct list *finished)
{
    struct task *task = checkpoint->task;
    const bool succeeding = task->error.status == FW_OK;
    if (succeeding && checkpoint->download.size_bytes > 0) {
        memcpy(checkpoint->download.to, checkpoint->download.from, checkpoint->download.size_bytes);
        queue->copied_bytes += checkpoint->download.size_bytes;
    }
    checkpoint->download.size_bytes = 0;
    queue->staging.returned = checkpoint->staging_taken;
    if (!checkpoint->ends_task)
        return;

    if (succeeding)
        work_deliver(&task->work, &task->error);
    queue->mapped.returned = checkpoint->mapped_taken;
    queue->task_count--;
    task->stage = TASK_FINISHED;
    list_append(finished, &task->link);
}

bool queue_collect(struct queue *queue, struct list *finished)
{
    const size_t marks_before = queue->marks_passed;
    queue->copied_bytes = 0;
    while (queue->marks_passed < queue->marks_set && !queue_has_yielded(queue)) {
        fw_error error;
        const enum mark_state state = functions_of(queue)->poll(queue->stream, &error);
        if (state == MARK_PENDING)
            break;
        struct checkpoint *checkpoint =
            &queue->checkpoints[queue->marks_passed++ % STREAM_MAX_MARKS];
        if (state == MARK_FAILED) {
            engine_observe(queue->engine, error.status);
            task_fail(checkpoint->task, &error);
        }
        pass(queue, checkpoint, finished);
    }
    return queue->marks_passed != marks_before;
}
