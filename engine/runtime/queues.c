#include "engine/runtime/queues.h"

#include <stdlib.h>

/* From here on, copies take long enough to be worth overlapping with the client's other work. */
#define OVERLAPPED_BYTES (256 * KIB)

static fw_status add_queue(struct queues *queues, struct queue *queue, bool is_express,
                           fw_error *error)
{
    list_append(&queues->all, &queue->link);
    return queue_open(queue, queues->engine, queues->waker, is_express, error);
}

static void remove_queue(struct queue *queue)
{
    list_remove(&queue->link);
    queue_close(queue);
    if (queue->is_private)
        free(queue);
}

fw_status queues_open(struct queues *queues, struct engine *engine, struct waker waker,
                      fw_error *error)
{
    queues->engine = engine;
    queues->waker = waker;
    list_init(&queues->all);
    for (size_t i = 0; i < EXPRESS_QUEUES; i++)
        TRY(add_queue(queues, &queues->express[i], true, error));
    for (size_t i = 0; i < BULK_QUEUES; i++)
        TRY(add_queue(queues, &queues->bulk[i], false, error));
    return FW_OK;
}

void queues_close(struct queues *queues)
{
    for (struct list *link = queues->all.next, *next; link != &queues->all; link = next) {
        next = link->next;
        remove_queue(CONTAINER_OF(link, struct queue, link));
    }
}

/* Others wait for their tensors. */
static bool is_small_rewrite(const struct work *work)
{
    return work->copied_bytes < OVERLAPPED_BYTES && (work->is_patch || work->original);
}

bool queues_take_at_once(const struct work *work)
{
    return work->is_trifling || is_small_rewrite(work);
}

static bool is_in_use_by(const struct queue *queue, const struct task *task)
{
    return queue->task_count > 0 && queue->latest_client == task->completion.client;
}

/* Light runs go where they can join a batch. A client's other kernels follow one another on the
 * stream that it is using, and the rest goes where there is least. */
static struct queue *choose_shared(struct queues *queues, const struct task *task)
{
    if (task->work.is_light)
        return &queues->express[plan_cache_kernels_hash(task->work.plan) % EXPRESS_QUEUES];
    if (is_small_rewrite(&task->work))
        return &queues->express[task->completion.client % EXPRESS_QUEUES];

    struct queue *emptiest = queues->bulk;
    for (struct queue *queue = queues->bulk; queue < queues->bulk + BULK_QUEUES; queue++) {
        if (task->work.copied_bytes < OVERLAPPED_BYTES && is_in_use_by(queue, task))
            return queue;
        if (queue->task_count < emptiest->task_count)
            emptiest = queue;
    }
    return emptiest;
}

/* Nobody else may have to wait behind a long step that cannot be cut. Only the CPU has those, and
 * its streams are threads, which open quickly. */
static fw_status choose_private(struct queues *queues, const struct task *task,
                                struct queue **chosen, fw_error *error)
{
    *chosen = NULL;
    EACH_QUEUE(queue, queues)
        if (queue->is_private &&
            (is_in_use_by(queue, task) || (!*chosen && queue->task_count == 0)))
            *chosen = queue;
    if (*chosen)
        return FW_OK;

    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return error_no_memory(error);
    queue->is_private = true;
    const fw_status status = add_queue(queues, queue, false, error);
    if (status == FW_OK)
        *chosen = queue;
    else
        remove_queue(queue);
    return status;
}

fw_status queues_add(struct queues *queues, struct task *task, fw_error *error)
{
    struct queue *queue;
    if (task->work.has_unbroken_step)
        TRY(choose_private(queues, task, &queue, error));
    else
        queue = choose_shared(queues, task);
    queue_add(queue, task);
    return FW_OK;
}

void queues_shed(struct queues *queues)
{
    bool has_spare = false;
    for (struct list *link = queues->bulk[BULK_QUEUES - 1].link.next, *next; link != &queues->all;
         link = next) {
        next = link->next;
        struct queue *queue = CONTAINER_OF(link, struct queue, link);
        const bool is_idle = queue->task_count == 0;
        if (is_idle && has_spare)
            remove_queue(queue);
        has_spare |= is_idle;
    }
}
