#include "server/worker.h"

#include "server/accounts/admission.h"
#include "server/connection/intake.h"
#include "server/request/request.h"

#define PATIENT_POLL_MS 1
#define FEW_TASKS 8

void worker_wake(struct worker *worker)
{
    uv_async_send(&worker->wake);
}

static void wake(void *worker)
{
    worker_wake(worker);
}

bool worker_adopt(struct worker *worker, const struct channel *channel)
{
    struct connection *connection = connection_new(worker, channel);
    if (!connection)
        return false;
    pthread_mutex_lock(&worker->arrivals_lock);
    list_append(&worker->arrivals, &connection->link);
    pthread_mutex_unlock(&worker->arrivals_lock);
    worker_wake(worker);
    return true;
}

static void open_arrivals(struct worker *worker)
{
    struct list arrivals;
    list_init(&arrivals);
    pthread_mutex_lock(&worker->arrivals_lock);
    list_splice(&arrivals, &worker->arrivals);
    pthread_mutex_unlock(&worker->arrivals_lock);
    while (!list_is_empty(&arrivals))
        connection_open(LIST_SHIFT_ITEM(&arrivals, struct connection, link));
}

static void on_wake(uv_async_t *handle)
{
    struct worker *worker = handle->loop->data;
    /* Read first: every connection was handed over before the phase changed. */
    const enum server_phase phase = worker->server->phase;
    open_arrivals(worker);
    const unsigned reload_count = worker->server->reload_count;
    if (worker->reload_count != reload_count)
        admission_review(worker);
    worker->reload_count = reload_count;
    if (worker->phase == phase)
        return;
    worker->phase = phase;
    probe_stop(&worker->probe);
    for (struct list *link = worker->connections.next; link != &worker->connections;
         link = link->next)
        connection_wind_down(CONTAINER_OF(link, struct connection, link), phase);
}

/* These two handles only keep the loop from sleeping; the work is in on_before_wait. */
static void on_spin(uv_idle_t *handle)
{
    (void)handle;
}

static void on_tick(uv_timer_t *handle)
{
    (void)handle;
}

/* Whether to go round again without sleeping, for what the device or a client will soon have. */
static bool polls(struct worker *worker, enum lane_state state, bool was_idle)
{
    if (state != LANE_BUSY && state != LANE_EXPECTANT)
        return false;
    const uint64_t now_ns = clock_now_ns();
    if (spinner_is_resting(&worker->spinner, now_ns))
        return state == LANE_BUSY;
    if (was_idle)
        spinner_give_way(&worker->spinner, now_ns);
    return true;
}

static void choose_wait(struct worker *worker, enum lane_state state, bool was_idle)
{
    if (worker->changed_tasks > 0 || worker->mailbox.has_mail ||
        !list_is_empty(&worker->deferred) || polls(worker, state, was_idle))
        uv_idle_start(&worker->spin, on_spin);
    else
        uv_idle_stop(&worker->spin);

    if (state == LANE_PATIENT)
        uv_timer_start(&worker->tick, on_tick, PATIENT_POLL_MS, 0);
    else
        uv_timer_stop(&worker->tick);
}

/* False if there were none to serve. */
static bool serve_touched(struct worker *worker)
{
    const bool has_any = !list_is_empty(&worker->touched);
    while (!list_is_empty(&worker->touched))
        connection_serve(LIST_FIRST_ITEM(&worker->touched, struct connection, touched_link));
    return has_any;
}

/* Reading and replying took a while, and a launch costs ten times as much as a look at the sockets.
 * So before launching for only a few, other clients get one more chance to join it. */
static bool looks_again(struct worker *worker)
{
    worker->is_looking_again = !worker->is_looking_again && worker->changed_tasks > 0 &&
                               worker->changed_tasks < FEW_TASKS && worker->connection_count > 1;
    return worker->is_looking_again;
}

/* Runs once a turn of the loop, after all that the sockets had was read. So requests that arrive
 * together reach the lane together, and replies that are ready together share a write. */
static void on_before_wait(uv_prepare_t *handle)
{
    struct worker *worker = handle->loop->data;
    struct server *server = worker->server;

    intake_resume(worker);
    for (struct transaction *ready; (ready = mailbox_take(&worker->mailbox));)
        request_advance(CONTAINER_OF(ready, struct request, transaction));
    lane_collect(worker->lane);
    bool was_idle = !serve_touched(worker);

    enum lane_state state = LANE_BUSY;
    if (!looks_again(worker)) {
        worker->changed_tasks = 0;
        state = lane_poll(worker->lane);
        was_idle &= !serve_touched(worker);
    }
    if (worker->phase != SERVER_ABORTING && engine_is_lost(server->engine))
        uv_async_send(&server->attention);

    choose_wait(worker, state, was_idle);
    if (worker->phase != SERVER_SERVING && worker->connection_count == 0 && !worker->probe.task)
        uv_stop(&worker->loop);
}

/* Lives on the main thread's stack until `done` is posted. */
struct launch {
    struct worker *worker;
    uv_sem_t done;
    fw_status status;
    fw_error *error;
};

static void run(void *argument)
{
    struct launch *launch = argument;
    struct worker *worker = launch->worker;
    struct server *server = worker->server;
    const fw_status status = lane_open(server->engine, wake, worker, &worker->lane, launch->error);
    launch->status = status;
    uv_sem_post(&launch->done);
    if (status != FW_OK)
        return;

    if (server->probe_tenant)
        probe_start(&worker->probe, &worker->loop, worker->lane, server->probe_tenant);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    lane_release_plan(worker->lane, worker->probe.plan);
    request_free_spares(worker);
    lane_close(worker->lane);
    server->finished_workers++;
    uv_async_send(&server->attention);
}

static fw_status launch_thread(struct worker *worker, fw_error *error)
{
    struct launch launch = {.worker = worker, .error = error};
    TRY(loop_check(uv_sem_init(&launch.done, 0), error));
    const int result = uv_thread_create(&worker->thread, run, &launch);
    if (result == 0) {
        uv_sem_wait(&launch.done);
        if (launch.status != FW_OK)
            uv_thread_join(&worker->thread);
    }
    uv_sem_destroy(&launch.done);
    return result == 0 ? launch.status : loop_check(result, error);
}

static fw_status add_handles(struct worker *worker, fw_error *error)
{
    worker->loop.data = worker;
    uv_idle_init(&worker->loop, &worker->spin);
    uv_timer_init(&worker->loop, &worker->tick);
    uv_prepare_init(&worker->loop, &worker->before_wait);
    uv_prepare_start(&worker->before_wait, on_before_wait);
    return loop_check(uv_async_init(&worker->loop, &worker->wake, on_wake), error);
}

static fw_status fill_pool(struct worker *worker, fw_error *error)
{
    void *memory;
    TRY(engine_pin(worker->server->engine, BLOCK_POOL_BYTES, &memory, error));
    worker->pool.memory = memory;
    return FW_OK;
}

static void tear_down(struct worker *worker)
{
    loop_close(&worker->loop);
    if (worker->pool.memory)
        engine_unpin(worker->server->engine, worker->pool.memory);
}

fw_status worker_start(struct worker *worker, struct server *server, fw_error *error)
{
    *worker = (struct worker){.server = server, .arrivals_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&worker->arrivals);
    list_init(&worker->connections);
    list_init(&worker->touched);
    list_init(&worker->deferred);
    list_init(&worker->strangers);
    list_init(&worker->spare_requests);
    mailbox_init(&worker->mailbox, wake, worker);

    TRY(loop_check(uv_loop_init(&worker->loop), error));
    if (add_handles(worker, error) == FW_OK && fill_pool(worker, error) == FW_OK &&
        launch_thread(worker, error) == FW_OK)
        return FW_OK;
    tear_down(worker);
    return error->status;
}

/* The handles close only here, so that waking a worker that has ended is harmless. */
void worker_join(struct worker *worker)
{
    uv_thread_join(&worker->thread);
    tear_down(worker);
}
