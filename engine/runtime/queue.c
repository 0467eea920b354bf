#include "engine/runtime/queue.h"

#include "common/clock.h"

/* Large host data that is not pinned goes through slices that are: one is filled while the others
 * are on the bus. */
#define SLICE_BYTES (512 * KIB)
#define STAGING_BYTES (3 * SLICE_BYTES)
#define MAPPED_BYTES (2 * ROOM_MAPPED_BYTES)

#define COUNTERS_BYTES (PLAN_COUNTERS * sizeof(uint32_t))
#define MIRROR_AT (COUNTERS_BYTES + ROOM_WORKSPACE_BYTES)

static const struct backend_functions *functions_of(const struct queue *queue)
{
    return queue->engine->backend->functions;
}

fw_status queue_open(struct queue *queue, struct engine *engine, struct waker waker,
                     bool is_express, fw_error *error)
{
    struct backend *backend = engine->backend;
    queue->engine = engine;
    list_init(&queue->waiting);
    list_init(&queue->started);
    TRY(backend->functions->stream_open(backend, waker, is_express, &queue->stream, error));

    const size_t staging_bytes = is_express || backend->shares_host_memory ? 0 : STAGING_BYTES;
    void *memory;
    TRY(engine_pin(engine, MAPPED_BYTES + staging_bytes, &memory, error));
    queue->mapped = (struct ring){.memory = memory, .capacity = MAPPED_BYTES};
    queue->staging =
        (struct ring){.memory = (char *)memory + MAPPED_BYTES, .capacity = staging_bytes};

    TRY(backend->functions->allocate(backend, queue->stream, MIRROR_AT + ROOM_MAPPED_BYTES, &memory,
                                     error));
    queue->device_memory = memory;
    return backend->functions->zero(queue->stream, memory, COUNTERS_BYTES, error);
}

void queue_close(struct queue *queue)
{
    if (!queue->stream)
        return;
    functions_of(queue)->stream_close(queue->stream);
    if (queue->device_memory)
        functions_of(queue)->free(queue->engine->backend, queue->device_memory);
    if (queue->mapped.memory)
        engine_unpin(queue->engine, queue->mapped.memory);
}

void queue_add(struct queue *queue, struct task *task)
{
    task->stage = TASK_QUEUED;
    task->queue = queue;
    list_append(&queue->waiting, &task->link);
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

static void set_mark(struct queue *queue, bool ends_shift)
{
    struct checkpoint *checkpoint = next_checkpoint(queue);
    checkpoint->task_count = queue->started_count;
    checkpoint->ends_shift = ends_shift;
    checkpoint->staging_taken = queue->staging.taken;
    checkpoint->mapped_taken = queue->mapped.taken;
    functions_of(queue)->mark(queue->stream);
    queue->marks_set++;
    queue->unmarked_commands = 0;
    queue->unmarked_bytes = 0;
    if (ends_shift)
        queue->started_count = 0;
}

/* Nothing more of it is sent. */
static void fail_batch(struct batch *batch, const fw_error *error)
{
    for (; batch->count > 0; batch->count--)
        task_fail(batch->tasks[batch->count - 1], error);
}

static void place_batch(struct queue *queue, char *mapped)
{
    struct batch *batch = &queue->batch;
    struct room room = {
        .mapped = mapped,
        .mirror = queue->device_memory + MIRROR_AT,
        .workspace = queue->device_memory + COUNTERS_BYTES,
        .counters = (uint32_t *)queue->device_memory,
    };
    const uint64_t now_ns = clock_now_ns();
    queue->started_count = batch->count;
    batch->count = 0;
    for (size_t i = 0; i < queue->started_count; i++) {
        struct task *task = batch->tasks[i];
        const bool is_placed = task->started_ns > 0;
        task->stage = TASK_STARTED;
        task->shift_started_ns = now_ns;
        task->started_ns = is_placed ? task->started_ns : now_ns;
        list_remove(&task->link);
        list_append(&queue->started, &task->link);
        if (is_placed || work_place(&task->work, task->completion.tenant, queue->stream, &room,
                                    &task->error) == FW_OK)
            batch->tasks[batch->count++] = task;
    }
}

/* The functions that send a part of a batch are false if there is no room for it yet. */

static bool start_batch(struct queue *queue)
{
    struct batch *batch = &queue->batch;
    if (list_is_empty(&queue->started))
        ring_rewind(&queue->mapped);
    batch_gather(batch, &queue->waiting, queue->engine->backend);
    char *mapped = ring_take(&queue->mapped, batch->mapped_bytes);
    if (!mapped)
        return false;
    place_batch(queue, mapped);

    fw_error error;
    if (batch->needs_mirror &&
        functions_of(queue)->copy(queue->stream, queue->device_memory + MIRROR_AT, mapped,
                                  batch->mapped_bytes, NULL, &error) != FW_OK)
        fail_batch(batch, &error);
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

static bool send_copy(struct queue *queue, struct task *task)
{
    const struct work *work = &task->work;
    const size_t index = shift_binding(&task->shift, work);
    const size_t sent_bytes = task->shift.sent_bytes;
    const struct binding *binding = &work->bindings[index];
    const bool is_upload = index < work->input_count;
    char *device = (char *)work->addresses[index] + sent_bytes;
    char *host = binding->host + sent_bytes;
    size_t size_bytes = backend_piece_bytes(host, binding->size_bytes - sent_bytes);

    if (!binding->is_pinned && !queue->engine->backend->shares_host_memory) {
        size_bytes = MIN(size_bytes, SLICE_BYTES);
        host = stage(queue, host, size_bytes, is_upload);
        if (!host)
            return false;
    }
    const atomic_bool *stop = work->is_patch ? NULL : &task->cancelled;
    fw_error error;
    if (functions_of(queue)->copy(queue->stream, is_upload ? device : host,
                                  is_upload ? host : device, size_bytes, stop, &error) != FW_OK) {
        /* Half a patch cannot be undone, and nothing may go on to read it. */
        if (work->is_patch && (index > 0 || sent_bytes > 0))
            error.status = FW_UNAVAILABLE;
        fail_batch(&queue->batch, &error);
    }
    queue->unmarked_commands++;
    queue->unmarked_bytes += size_bytes;
    shift_take_bytes(&task->shift, work, size_bytes);
    return true;
}

/* Only a task that is alone has copies or several shifts, so the first speaks for the batch. */
static bool is_all_sent(struct queue *queue)
{
    if (queue->batch.count == 0)
        return true;
    struct task *first = queue->batch.tasks[0];
    return !shift_seek(&first->shift, &first->work) || shift_is_full(&first->shift, &first->work);
}

static bool send_step(struct queue *queue, struct task *first)
{
    const size_t index = first->shift.position - first->work.input_count;
    const struct portion portion =
        shift_take_portion(&first->shift, &first->work, queue->engine->backend);
    fw_error error;
    queue->unmarked_commands++;
    if (batch_launch(&queue->batch, index, &portion, is_all_sent(queue), queue->engine,
                     queue->stream, &error) != FW_OK)
        fail_batch(&queue->batch, &error);
    return true;
}

static bool send_part(struct queue *queue)
{
    if (queue->started_count == 0)
        return start_batch(queue);
    struct task *first = queue->batch.tasks[0];
    /* A mark that failed has given its own error to every task. */
    if (first->error.status != FW_OK || batch_is_cancelled(&queue->batch)) {
        fw_error error;
        error_format(&error, FW_CANCELLED, "cancelled while it ran");
        fail_batch(&queue->batch, &error);
        return true;
    }
    return shift_is_at_step(&first->shift, &first->work) ? send_step(queue, first)
                                                         : send_copy(queue, first);
}

static bool needs_mark(struct queue *queue)
{
    return next_checkpoint(queue)->download.size_bytes > 0 ||
           queue->unmarked_bytes >= SLICE_BYTES ||
           queue->unmarked_commands >= STREAM_COMMANDS_PER_MARK;
}

bool queue_send(struct queue *queue)
{
    const size_t marks_before = queue->marks_set;
    while ((queue->started_count > 0 || !list_is_empty(&queue->waiting)) &&
           queue->marks_set - queue->marks_passed < STREAM_MAX_MARKS) {
        if (!send_part(queue)) {
            if (queue->unmarked_commands > 0) /* Or their slices would never come back. */
                set_mark(queue, false);
            break;
        }
        const bool all_sent = is_all_sent(queue);
        if (all_sent || needs_mark(queue))
            set_mark(queue, all_sent);
    }
    return queue->marks_set != marks_before;
}

void queue_stand_by(struct queue *queue)
{
    if (queue->task_count == 0 && functions_of(queue)->stand_by)
        functions_of(queue)->stand_by(queue->stream);
}

static void fail_started(struct queue *queue, size_t count, const fw_error *error)
{
    engine_observe(queue->engine, error->status);
    for (struct list *link = queue->started.next; count-- > 0; link = link->next)
        task_fail(CONTAINER_OF(link, struct task, link), error);
}

static void pass(struct queue *queue, struct checkpoint *checkpoint, struct list *finished)
{
    const struct task *first = LIST_FIRST_ITEM(&queue->started, struct task, link);
    if (first->error.status == FW_OK && checkpoint->download.size_bytes > 0) {
        memcpy(checkpoint->download.to, checkpoint->download.from, checkpoint->download.size_bytes);
        queue->copied_bytes += checkpoint->download.size_bytes;
    }
    checkpoint->download.size_bytes = 0;
    queue->staging.returned = checkpoint->staging_taken;
    if (!checkpoint->ends_shift)
        return;

    for (size_t i = 0; i < checkpoint->task_count; i++) {
        struct task *task = LIST_SHIFT_ITEM(&queue->started, struct task, link);
        if (task->error.status == FW_OK && !task_has_more(task))
            work_deliver(&task->work, &task->error);
        task->stage = TASK_FINISHED;
        list_append(finished, &task->link);
    }
    queue->mapped.returned = checkpoint->mapped_taken;
    queue->task_count -= checkpoint->task_count;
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
        if (state == MARK_FAILED)
            fail_started(queue, checkpoint->task_count, &error);
        pass(queue, checkpoint, finished);
    }
    return queue->marks_passed != marks_before;
}
