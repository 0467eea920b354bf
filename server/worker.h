/* A thread with its own libuv loop, lane and connections. */
#pragma once

#include "common/spinner.h"
#include "server/block.h"
#include "server/server.h"

#define WORKER_COUNTER_TABLE(ROW) \
    ROW(requests)                 \
    ROW(requests_failed)          \
    ROW(connections)              \
    ROW(bytes_received)           \
    ROW(bytes_sent)               \
    ROW(evals)                    \
    ROW(eval_queue_ns)            \
    ROW(eval_compile_ns)          \
    ROW(eval_run_ns)

struct worker_counters {
#define ROW(name) _Atomic uint64_t name;
    WORKER_COUNTER_TABLE(ROW)
#undef ROW
};

/* For those that only the worker's thread changes, which spares them a locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t more)
{
    const uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, before + more, memory_order_relaxed);
}

struct worker {
    struct server *server;
    uv_thread_t thread;
    struct worker_counters counters; /* Any thread may read these. */

    pthread_mutex_t arrivals_lock;
    struct list arrivals; /* From the main thread. */

    uv_loop_t loop;
    uv_async_t wake;
    uv_prepare_t before_wait;
    uv_idle_t spin;
    uv_timer_t tick;
    struct spinner spinner;

    struct lane *lane;
    size_t changed_tasks; /* Started or cancelled since the lane was last polled. */
    bool is_looking_again;
    struct mailbox mailbox;
    struct block_pool pool;

    struct list spare_requests;
    size_t spare_count;

    struct list connections;
    struct list touched;     /* To be served before the loop next waits. */
    enum server_phase phase; /* The last that the connections were told of. */
};

/* These four are for the main thread. After a failed start there is nothing to join. */
fw_status worker_start(struct worker *worker, struct server *server, fw_error *error);
void worker_adopt(struct worker *worker, int socket, bool is_unix);
void worker_wake(struct worker *worker);

/* A worker ends once the server has left SERVER_SERVING and its last connection is gone. */
void worker_join(struct worker *worker);
