/* A back end for tests, linked in place of the CUDA one: it runs the emitted kernels on the host.
 * To the runtime it looks like a GPU, with memory of its own and streams that must be polled. */
#include <dlfcn.h>
#include <stdlib.h>

#include "engine/backend/cpu/host.h"
#include "tests/faults/haste.h"
#include "tests/shim/compiler.h"
#include "tests/shim/grid.h"

#define JUNK 0xff /* NaN in every float type, so that it shows in any result that it reaches. */

struct shim {
    struct backend backend;
    struct compiler compiler;
};

static struct compiler *compiler_of(struct backend *backend)
{
    return &CONTAINER_OF(backend, struct shim, backend)->compiler;
}

static void shim_close(struct backend *backend)
{
    compiler_close(compiler_of(backend));
    free(CONTAINER_OF(backend, struct shim, backend));
}

static fw_status shim_allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                               void **memory, fw_error *error)
{
    TRY(host_allocate(backend, stream, size_bytes, memory, error));
    memset(*memory, JUNK, size_bytes);
    return FW_OK;
}

static fw_status shim_pin(struct backend *backend, size_t size_bytes, void **memory,
                          fw_error *error)
{
    return shim_allocate(backend, NULL, size_bytes, memory, error);
}

static fw_status run_step(const struct launch *launch, fw_error *error)
{
    return grid_run(dlsym(launch->module, "shim_kernel"), launch, error);
}

static void wake_nobody(void *context)
{
    (void)context;
}

static fw_status shim_stream_open(struct backend *backend, struct waker waker, bool is_urgent,
                                  struct stream **stream, fw_error *error)
{
    (void)backend, (void)waker, (void)is_urgent;
    return host_stream_open(run_step, (struct waker){.wake = wake_nobody}, stream, error);
}

static fw_status shim_compile(struct backend *backend, const char *source, const atomic_bool *stop,
                              struct buffer *binary, fw_error *error)
{
    return compiler_compile(compiler_of(backend), source, stop, binary, error);
}

static fw_status shim_load(struct backend *backend, struct span binary, struct module **module,
                           fw_error *error)
{
    void *library = NULL;
    TRY(compiler_load(compiler_of(backend), binary, &library, error));
    *module = library;
    return FW_OK;
}

static void shim_unload(struct backend *backend, struct module *module)
{
    (void)backend;
    dlclose(module);
}

static const struct backend_functions functions = {
    .close = shim_close,
    .allocate = shim_allocate,
    .free = host_free,
    .pin = shim_pin,
    .unpin = host_free,
    .stream_open = shim_stream_open,
    .stream_close = host_stream_close,
    .copy = host_stream_copy,
    .zero = host_stream_zero,
    .launch = host_stream_launch,
    .mark = host_stream_mark,
    .poll = host_stream_poll,
    .compile = shim_compile,
    .load = shim_load,
    .unload = shim_unload,
};

/* Tiny, so that small shapes reach every schedule. */
static const struct device_limits limits = {
    .processors = 2,
    .block_threads = GRID_MAX_THREADS,
    .processor_threads = 2 * GRID_MAX_THREADS,
    .held_bytes_per_thread = 64,
    .cluster_blocks = GRID_MAX_CLUSTER,
    .cache_bytes = 64 * KIB,
    .shared_bytes = 32 * KIB,
    .portion_cost = 4e6,
};

fw_status cuda_backend_open(int ordinal, struct backend **backend, fw_error *error)
{
    if (ordinal != 0)
        return error_set(error, FW_INVALID_ARGUMENT, "the shim has no device %d", ordinal);
    struct shim *shim = calloc(1, sizeof *shim);
    if (!shim)
        return error_no_memory(error);
    shim->backend = (struct backend){
        .functions = &functions,
        .kind = "cuda",
        .name = "shim",
        .limits = limits,
        .default_max_bytes = host_default_max_bytes(),
        .batch_cost = 2 * plan_small_cost(&limits),
        .shift_cost = limits.portion_cost,
        .shifts_at_once = 2,
        .compiler_identity = "shim",
    };
    if (compiler_open(&shim->compiler, error) != FW_OK) {
        shim_close(&shim->backend);
        return error->status;
    }
    *backend = &shim->backend;
    haste_apply(*backend);
    return FW_OK;
}
