/* The CPU back end: host streams that interpret each step. */
#include <stdlib.h>
#include <uv.h>

#include "engine/backend/cpu/courtesy.h"
#include "engine/backend/cpu/host.h"

/* A few times what it costs to hand work to a thread and to hear back. */
#define BATCH_COST 200000

#define SHIFT_COST 1e8

static fw_status run_urgently(const struct launch *launch, fw_error *error)
{
    courtesy_begin(true);
    return host_interpret(launch, error);
}

static fw_status run_in_background(const struct launch *launch, fw_error *error)
{
    courtesy_begin(false);
    return host_interpret(launch, error);
}

static fw_status open_stream(struct backend *backend, struct waker waker, bool is_urgent,
                             struct stream **stream, fw_error *error)
{
    (void)backend;
    return host_stream_open(is_urgent ? run_urgently : run_in_background, waker, stream, error);
}

static void close_backend(struct backend *backend)
{
    free(backend);
}

static const struct backend_functions functions = {
    .close = close_backend,
    .allocate = host_allocate,
    .free = host_free,
    .pin = host_pin,
    .unpin = host_free,
    .stream_open = open_stream,
    .stream_close = host_stream_close,
    .copy = host_stream_copy,
    .zero = host_stream_zero,
    .launch = host_stream_launch,
    .mark = host_stream_mark,
    .poll = host_stream_poll,
};

fw_status cpu_backend_open(struct backend **backend, fw_error *error)
{
    *backend = malloc(sizeof **backend);
    if (!*backend)
        return error_no_memory(error);
    **backend = (struct backend){
        .functions = &functions,
        .kind = "cpu",
        .name = "CPU",
        .limits = plan_h100_limits,
        .default_max_bytes = host_default_max_bytes(),
        .batch_cost = BATCH_COST,
        .shift_cost = SHIFT_COST,
        .shifts_at_once = (int)uv_available_parallelism() + 1,
        .shares_host_memory = true,
        .streams_wake = true,
    };
    (*backend)->limits.portion_cost = 0; /* The interpreter can stop anywhere, and threads share. */
    return FW_OK;
}
