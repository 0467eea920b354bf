/* The CPU back end: host streams that interpret each step. */
#include <stdlib.h>
#include <uv.h>

#include "engine/backend/cpu/courtesy.h"
#include "engine/backend/cpu/crew.h"
#include "engine/backend/cpu/host.h"
#include "engine/backend/cpu/spares.h"

/* A few times what it costs to hand work to a thread and to hear back. */
#define BATCH_COST 200000

#define SHIFT_COST 1e8

struct cpu {
    struct backend backend;
    struct spares spares;
};

static struct spares *spares_of(struct backend *backend)
{
    return &CONTAINER_OF(backend, struct cpu, backend)->spares;
}

static fw_status allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                          void **memory, fw_error *error)
{
    *memory = spares_take(spares_of(backend), size_bytes);
    return *memory ? FW_OK : host_allocate(backend, stream, size_bytes, memory, error);
}

static void free_memory(struct backend *backend, void *memory)
{
    spares_give(spares_of(backend), memory);
}

static void trim(struct backend *backend, size_t kept_bytes)
{
    (void)kept_bytes;
    spares_clear(spares_of(backend));
}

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
    TRY(host_stream_open(is_urgent ? run_urgently : run_in_background, waker, stream, error));
    if (is_urgent)
        host_stream_expect_brief_work(*stream);
    return FW_OK;
}

static void close_backend(struct backend *backend)
{
    crew_close();
    spares_clear(spares_of(backend));
    free(backend);
}

static const struct backend_functions functions = {
    .close = close_backend,
    .allocate = allocate,
    .free = free_memory,
    .trim = trim,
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
    TRY(crew_open(error));
    struct cpu *cpu = malloc(sizeof *cpu);
    if (!cpu) {
        crew_close();
        return error_no_memory(error);
    }
    cpu->spares = (struct spares){.lock = PTHREAD_MUTEX_INITIALIZER};
    *backend = &cpu->backend;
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
