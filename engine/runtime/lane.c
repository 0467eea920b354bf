#include "engine/runtime/lane.h"

#include <stdlib.h>

#include "common/clock.h"
#include "engine/cache/signature.h"

/* Spinning notices the end of short work at once. After this long, a timer's millisecond is a small
 * share of the wait. */
#define BUSY_NS 5000000

/* A reply is often followed at once by a request, which a sleeping thread would delay.
 */
#define EXPECTANT_NS 200000

#define NUDGE_INTERVAL_NS (ARBITER_PATIENCE_NS / 4)

#define MAX_SPARE_TASKS 256

static void task_free(struct task *task)
{
    work_free(&task->work);
    free(task);
}

fw_status lane_open(struct engine *engine, void (*wake)(void *context), void *context,
                    struct lane **lane, fw_error *error)
{
    struct lane *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    opened->engine = engine;
    opened->waker = (struct waker){wake, context};
    list_init(&opened->finished);
    list_init(&opened->spare_tasks);
    list_init(&opened->inbox);
    pthread_mutex_init(&opened->inbox_lock, NULL);

    const fw_status status = queues_open(&opened->queues, engine, opened->waker, error);
    if (status == FW_OK)
        *lane = opened;
    else
        lane_close(opened);
    return status;
}

void lane_close(struct lane *lane)
{
    queues_close(&lane->queues);
    while (!list_is_empty(&lane->spare_tasks))
        task_free(LIST_SHIFT_ITEM(&lane->spare_tasks, struct task, link));
    buffer_free(&lane->signature);
    recent_plans_clear(&lane->recent);
    free(lane);
}

static struct task *task_new(struct lane *lane, struct completion completion)
{
    struct task *task;
    if (lane->spare_count > 0) {
        lane->spare_count--;
        task = LIST_SHIFT_ITEM(&lane->spare_tasks, struct task, link);
    } else if (!(task = calloc(1, sizeof *task))) {
        return NULL;
    }
    task->lane = lane;
    task->completion = completion;
    atomic_init(&task->cancelled, false);
    task->started_ns = 0;
    task->shift = (struct shift){0};
    task->plan = NULL;
    task->holds_claim = false;
    task->error.status = FW_OK;
    return task;
}

static void task_recycle(struct task *task)
{
    struct lane *lane = task->lane;
    if (lane->spare_count < MAX_SPARE_TASKS) {
        lane->spare_count++;
        list_prepend(&lane->spare_tasks, &task->link);
    } else {
        task_free(task);
    }
}

static struct budget_share *share_of(const struct task *task)
{
    return &task->completion.tenant->share;
}

static void finish(struct task *task)
{
    task->stage = TASK_FINISHED;
    list_append(&task->lane->finished, &task->link);
}

/* Ends a task's wait, from any thread. Waking with the lock held keeps the lane from completing the
 * task, and perhaps closing, before the waker has returned. */
static void post(struct task *task, const fw_error *error)
{
    struct lane *lane = task->lane;
    if (error)
        task_fail(task, error);
    pthread_mutex_lock(&lane->inbox_lock);
    list_append(&lane->inbox, &task->link);
    lane->has_mail = true;
    lane->waker.wake(lane->waker.context);
    pthread_mutex_unlock(&lane->inbox_lock);
}

static void on_plan(struct cache_waiter *waiter, const fw_error *error)
{
    post(CONTAINER_OF(waiter, struct task, request.waiter), error);
}

static void on_claim(struct claim *claim, const fw_error *error)
{
    post(CONTAINER_OF(claim, struct task, claim), error);
}

static void on_turn(struct turn *turn)
{
    post(CONTAINER_OF(turn, struct task, turn), NULL);
}

static void on_region(struct region_order *order, const fw_error *error)
{
    post(CONTAINER_OF(order, struct task, order), error);
}

const struct plan *lane_find_plan(struct lane *lane, const struct program *program)
{
    return recent_plans_find(&lane->recent, &lane->engine->plans,
                             signature_write(&lane->signature, program));
}

void lane_release_plan(struct lane *lane, const struct plan *plan)
{
    if (plan)
        recent_plans_release(&lane->recent, plan);
}

struct task *lane_plan(struct lane *lane, const struct program *program, const struct plan **plan,
                       struct completion completion)
{
    const struct span signature = signature_write(&lane->signature, program);
    struct task *task = signature.size > 0 ? task_new(lane, completion) : NULL;
    if (!task)
        return NULL;
    task->stage = TASK_PLANNING;
    task->plan = plan;
    task->request.waiter.notify = on_plan;
    task->request.account = &completion.tenant->cache;
    task->request.client = completion.client;

    const enum cache_result result =
        plan_cache_get(&lane->engine->plans, signature, &task->request);
    if (result == CACHE_NO_MEMORY) {
        task_recycle(task);
        return NULL;
    }
    if (result == CACHE_HIT)
        finish(task);
    return task;
}

struct task *lane_share(struct lane *lane, size_t size_bytes, struct region **region,
                        struct completion completion)
{
    struct task *task = task_new(lane, completion);
    if (!task)
        return NULL;
    task->stage = TASK_SHARING;
    task->order = (struct region_order){
        .tenant = completion.tenant,
        .size_bytes = size_bytes,
        .region = region,
        .cancelled = &task->cancelled,
        .notify = on_region,
    };
    region_order_place(&task->order);
    return task;
}

static void fail_as_cancelled(struct task *task)
{
    error_format(&task->error, FW_CANCELLED,
                 task->started_ns > 0 ? "cancelled while it ran" : "cancelled before it ran");
    finish(task);
}

static void enqueue(struct task *task)
{
    if (task->cancelled)
        fail_as_cancelled(task);
    else if (queues_add(&task->lane->queues, task, &task->error) != FW_OK)
        finish(task);
}

static void take_turn(struct task *task)
{
    task->lane->awaited_turns--;
    enqueue(task);
}

static void end_turn(struct task *task)
{
    if (task->turn.arbiter)
        arbiter_end(&task->turn, task->lane->now_ns);
}

/* The task may still have the turn of its last shift. */
static void await_turn(struct task *task)
{
    const double size = shift_begin(&task->shift, &task->work);
    struct arbiter *arbiter = &task->lane->engine->arbiters[task->shift.resource];
    task->stage = TASK_AWAITING_TURN;
    task->lane->awaited_turns++;
    bool is_out;
    if (task->turn.arbiter == arbiter) {
        is_out = arbiter_renew(&task->turn, task->lane->now_ns);
    } else {
        end_turn(task);
        task->turn = (struct turn){
            .account = &task->completion.tenant->device_time[task->shift.resource],
            /* Two lines for each, so that its short tasks do not wait for its long ones to end. */
            .client = 2 * task->completion.client + task->work.is_long,
            .size = MAX((int)(size * TURN_WHOLE), 1),
            .notify = on_turn,
        };
        is_out = arbiter_ask(arbiter, &task->turn, clock_now_ns());
    }
    if (is_out)
        take_turn(task);
}

/* Takes a task on from the answer to its claim. */
static void proceed(struct task *task)
{
    task->holds_claim = task->error.status == FW_OK;
    if (!task->holds_claim)
        finish(task);
    else if (task->cancelled || queues_take_at_once(&task->work))
        enqueue(task);
    else
        await_turn(task);
}

/* Starts a task whose work has been described, or has failed to be. */
static struct task *submit(struct task *task)
{
    struct engine *engine = task->lane->engine;
    task->stage = TASK_CLAIMING;
    task->claim = (struct claim){.size_bytes = task->work.claim_bytes, .notify = on_claim};
    if (task->error.status != FW_OK || engine_check_alive(engine, &task->error) != FW_OK ||
        budget_claim(share_of(task), &task->claim, &task->error) != CLAIM_WAITING)
        proceed(task);
    return task;
}

struct task *lane_run(struct lane *lane, const struct plan *plan, const struct operand *inputs,
                      struct operand *outputs, struct completion completion)
{
    struct task *task = task_new(lane, completion);
    if (!task)
        return NULL;
    work_describe_run(&task->work, lane->engine->backend, plan, inputs, outputs, &task->error);
    return submit(task);
}

struct task *lane_transfer(struct lane *lane, struct transfer transfer,
                           struct completion completion)
{
    struct task *task = task_new(lane, completion);
    if (!task)
        return NULL;
    work_describe_transfer(&task->work, &transfer, &task->error);
    return submit(task);
}

struct task *lane_clone(struct lane *lane, struct tensor *original, struct operand *copy,
                        struct completion completion)
{
    struct task *task = task_new(lane, completion);
    if (!task)
        return NULL;
    work_describe_clone(&task->work, original, copy, &task->error);
    return submit(task);
}

struct task *lane_patch(struct lane *lane, const struct patch *patches, size_t count,
                        struct completion completion)
{
    struct task *task = task_new(lane, completion);
    if (!task)
        return NULL;
    work_describe_patches(&task->work, patches, count, &task->error);
    return submit(task);
}

uint64_t task_device_ns(const struct task *task)
{
    return task->started_ns > 0 ? task->lane->now_ns - task->started_ns : 0;
}

void task_cancel(struct task *task)
{
    if (atomic_exchange(&task->cancelled, true))
        return;
    switch (task->stage) {
    case TASK_PLANNING:
        plan_cache_cancel(&task->request);
        break;
    case TASK_CLAIMING:
        budget_cancel(share_of(task), &task->claim);
        break;
    case TASK_AWAITING_TURN:
        if (arbiter_withdraw(&task->turn))
            take_turn(task);
        break;
    case TASK_QUEUED:
        queue_remove(task->queue, task);
        fail_as_cancelled(task);
        break;
    case TASK_SHARING: /* Whoever has these two watches the flag. */
    case TASK_STARTED:
    case TASK_FINISHED:
        break;
    }
}

static void read_inbox(struct lane *lane)
{
    if (!lane->has_mail)
        return;
    struct list tasks;
    list_init(&tasks);
    pthread_mutex_lock(&lane->inbox_lock);
    list_splice(&tasks, &lane->inbox);
    lane->has_mail = false;
    pthread_mutex_unlock(&lane->inbox_lock);

    while (!list_is_empty(&tasks)) {
        struct task *task = LIST_SHIFT_ITEM(&tasks, struct task, link);
        if (task->stage == TASK_CLAIMING)
            proceed(task);
        else if (task->stage == TASK_AWAITING_TURN)
            take_turn(task);
        else
            finish(task);
    }
}

static void complete(struct task *task)
{
    struct engine *engine = task->lane->engine;
    const bool succeeded = engine_observe(engine, task->error.status) == FW_OK;
    if (task->plan && succeeded) {
        *task->plan = plan_cache_plan(task->request.waiter.entry);
        recent_plans_add(&task->lane->recent, *task->plan);
    } else if (task->plan) {
        cache_release(task->request.waiter.entry);
    }

    const size_t kept_bytes = succeeded ? task->work.kept_bytes : 0;
    const size_t freed_bytes = task->holds_claim ? task->claim.size_bytes - kept_bytes : 0;
    work_end(&task->work, engine->backend);
    budget_release(share_of(task), freed_bytes, freed_bytes);

    task->completion.done(task->completion.context, succeeded ? NULL : &task->error);

    /* Only now do outputs count as resident, for the completion may have released them or what they
     * replace. Sooner, and a waiting run could be refused for memory that was about to be free. */
    budget_release(share_of(task), 0, kept_bytes);
    end_turn(task); /* After the completion too, so that a task which follows can have it. */
    task_recycle(task);
}

static void go_on(struct task *task)
{
    const struct lane *lane = task->lane;
    const uint64_t started_ns = task->shift_started_ns;
    shift_learn(&task->shift, MAX(lane->earlier_ns, started_ns) - started_ns,
                lane->now_ns - started_ns);
    if (task->cancelled)
        fail_as_cancelled(task);
    else
        await_turn(task);
}

/* What finishes meanwhile is left for the next poll, so that a chain of tasks cannot hold it. */
static void complete_finished(struct lane *lane)
{
    struct list tasks;
    list_init(&tasks);
    list_splice(&tasks, &lane->finished);
    while (!list_is_empty(&tasks)) {
        struct task *task = LIST_SHIFT_ITEM(&tasks, struct task, link);
        if (task->error.status == FW_OK && task_has_more(task))
            go_on(task);
        else
            complete(task);
    }
}

static enum lane_state state_after_poll(const struct lane *lane)
{
    bool has_more = !list_is_empty(&lane->finished);
    bool is_running = false;
    EACH_QUEUE(queue, &lane->queues) {
        has_more |= queue_has_yielded(queue);
        is_running |= queue->task_count > 0;
    }
    if (lane->engine->backend->streams_wake)
        return has_more ? LANE_BUSY : lane->awaited_turns > 0 ? LANE_PATIENT : LANE_IDLE;
    is_running |= lane->awaited_turns > 0;

    const uint64_t quiet_ns = lane->now_ns - lane->progress_ns;
    if (!has_more && !is_running)
        return quiet_ns < EXPECTANT_NS ? LANE_EXPECTANT : LANE_IDLE;
    return has_more || quiet_ns < BUSY_NS ? LANE_BUSY : LANE_PATIENT;
}

static void nudge_arbiters(struct lane *lane)
{
    if (lane->awaited_turns == 0 || lane->now_ns - lane->nudged_ns < NUDGE_INTERVAL_NS)
        return;
    lane->nudged_ns = lane->now_ns;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        arbiter_nudge(&lane->engine->arbiters[i], lane->now_ns);
}

void lane_collect(struct lane *lane)
{
    bool progressed = false;
    read_inbox(lane);
    EACH_QUEUE(queue, &lane->queues)
        progressed |= queue_collect(queue, &lane->finished);
    lane->earlier_ns = lane->now_ns;
    lane->now_ns = clock_now_ns();
    if (progressed)
        lane->progress_ns = lane->now_ns;
    complete_finished(lane);
    nudge_arbiters(lane);
}

enum lane_state lane_poll(struct lane *lane)
{
    lane_collect(lane);
    EACH_QUEUE(queue, &lane->queues) {
        if (queue_send(queue))
            lane->progress_ns = lane->now_ns;
    }
    /* Not in the poll that ends a run, since its reply has yet to be sent. */
    for (size_t i = 0; i < EXPRESS_QUEUES && lane->progress_ns < lane->now_ns; i++)
        queue_stand_by(&lane->queues.express[i]);
    queues_shed(&lane->queues);
    return state_after_poll(lane);
}
