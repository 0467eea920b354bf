/* The daemon. Its main thread accepts connections and takes signals; workers do the rest. */
#pragma once

#include "server/accounts/accounts.h"
#include "server/loop.h"
#include "server/settings.h"

/* The phase only ever advances. */
enum server_phase {
    SERVER_SERVING,
    SERVER_DRAINING, /* What clients have already sent is finished. */
    SERVER_ABORTING, /* What has not committed is answered with `unavailable`. */
};

/* What the workers share. */
struct server {
    struct engine *engine;
    struct accounts accounts;
    bool takes_tokens;
    struct tenant *probe_tenant; /* NULL unless health is being watched. */
    char instance[33];
    time_t start_time;
    struct worker *workers;
    size_t worker_count;
    atomic_size_t incoming_bytes; /* Device memory that requests in flight hold for uploads. */

    atomic_uint reload_count;
    atomic_bool has_reload_failed;
    _Atomic enum server_phase phase;
    atomic_size_t finished_workers;
    uv_async_t attention; /* Tells the main thread that a worker has finished or lost the device. */
};

/* Serves until a signal stops it or the device is lost. */
fw_status server_run(const struct settings *settings, fw_error *error);
