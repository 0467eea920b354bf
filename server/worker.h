/* A thread with its own libuv loop, lane and connections. */
#pragma once

#include "common/spinner.h"
#include "server/connection/block.h"
#include "server/connection/channel.h"
#include "server/monitor/probe.h"
#include "server/server.h"

#define WORKER_STATUSES (FW_INTERNAL + 1)

struct worker {
    struct server *server;
    uv_thread_t thread;

    /* Any thread may read these. */
    atomic_size_t connection_count;
    struct counters stranger_counters;
    _Atomic uint64_t failures[WORKER_STATUSES];
    _Atomic uint64_t latencies[LATENCY_BUCKETS];
    struct probe probe;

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
    struct list touched;   /* To be served before the loop next waits. */
    struct list deferred;  /* To be read in the next turn, whatever their sockets say. */
    struct list strangers; /* Oldest first. */
    size_t stranger_count;
    unsigned reload_count;   /* The server's, when the connections were last reviewed. */
    enum server_phase phase; /* The last that the connections were told of. */
};

/* These four are for the main thread. After a failed start there is nothing to join. */
fw_status worker_start(struct worker *worker, struct server *server, fw_error *error);
bool worker_adopt(struct worker *worker, const struct channel *channel); /* False with no memory. */
void worker_wake(struct worker *worker);

/* A worker ends once the server has left SERVER_SERVING and its last connection is gone. */
void worker_join(struct worker *worker);
