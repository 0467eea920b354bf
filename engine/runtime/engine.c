#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

#include "engine/backend/cpu/host.h"
#include "engine/runtime/runtime.h"

#define MAX_DISK_BYTES GIB

/* Less is not worth getting from the system again. */
#define LEAST_TRIMMED_BYTES (32 * MIB)

static const struct cache_limits plan_limits = {.entries = 4096, .bytes = 256 * MIB};
static const struct cache_limits kernel_limits = {.entries = 4096, .bytes = 256 * MIB};

static bool parse_ordinal(const char *device, int *ordinal)
{
    static const char prefix[] = "cuda:";
    if (strncmp(device, prefix, strlen(prefix)) != 0)
        return false;
    const char *digits = device + strlen(prefix);
    char *end;
    const unsigned long number = strtoul(digits, &end, 10);
    *ordinal = (int)number;
    return *digits >= '0' && *digits <= '9' && *end == '\0' && number <= INT_MAX;
}

/* Fills `notice` only if "auto" finds no GPU. */
static fw_status open_backend(const char *device, struct backend **backend, fw_error *notice,
                              fw_error *error)
{
    if (strcmp(device, "cpu") == 0)
        return cpu_backend_open(backend, error);

    const bool automatic = strcmp(device, "auto") == 0;
    int ordinal = 0;
    if (!automatic && !parse_ordinal(device, &ordinal))
        return error_set(error, FW_INVALID_ARGUMENT, "device %s is not auto, cpu or cuda:N",
                         quote(span_of(device)).text);

    const fw_status status = cuda_backend_open(ordinal, backend, error);
    if (status == FW_OK)
        return FW_OK;
    if (status == FW_NOT_FOUND && automatic) {
        *notice = *error;
        return cpu_backend_open(backend, error);
    }
    error_prefix(error, "cannot use cuda:%d: ", ordinal);
    return status;
}

static fw_status open_kernel_cache(struct engine *engine, const char *directory, fw_error *error)
{
    if (directory) {
        engine->has_disk = disk_cache_open(&engine->disk, directory, MAX_DISK_BYTES,
                                           &engine->cache_notice) == FW_OK;
        if (!engine->has_disk)
            engine->info.cache_notice = engine->cache_notice.message;
    }
    TRY(kernel_cache_open(&engine->kernels, engine->backend,
                          engine->has_disk ? &engine->disk : NULL, kernel_limits, error));
    engine->has_kernels = true;
    return FW_OK;
}

static fw_status open_caches(struct engine *engine, const char *directory, fw_error *error)
{
    if (engine->backend->functions->compile)
        TRY(open_kernel_cache(engine, directory, error));
    TRY(plan_cache_open(&engine->plans, &engine->backend->limits,
                        engine->has_kernels ? &engine->kernels : NULL, plan_limits, error));
    engine->has_plans = true;
    return FW_OK;
}

fw_status engine_open_on(struct backend *backend, const struct engine_options *options,
                         struct engine **engine, fw_error *error)
{
    struct engine *opened = calloc(1, sizeof *opened);
    if (!opened) {
        backend->functions->close(backend);
        return error_no_memory(error);
    }
    const size_t max_bytes =
        options->max_device_bytes > 0 ? options->max_device_bytes : backend->default_max_bytes;
    const size_t host_bytes = host_memory_bytes();
    opened->backend = backend;
    opened->info = (struct engine_info){
        .device_kind = backend->kind,
        .device_name = backend->name,
        .max_device_bytes = max_bytes,
        .max_shared_bytes =
            options->max_shared_bytes > 0 ? options->max_shared_bytes : host_bytes / 4,
        .host_bytes = host_bytes,
    };
    budget_init(&opened->budget, max_bytes);
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        arbiter_init(&opened->arbiters[i], backend->shifts_at_once);
    pthread_mutex_init(&opened->tenants_lock, NULL);
    list_init(&opened->tenants);

    fw_status status = workers_start(&opened->steward, 1, error);
    if (status == FW_OK)
        status = open_caches(opened, options->cache_dir, error);
    if (status == FW_OK)
        *engine = opened;
    else
        engine_close(opened);
    return status;
}

fw_status engine_open(const struct engine_options *options, struct engine **engine, fw_error *error)
{
    struct backend *backend;
    fw_error notice = {.status = FW_OK};
    TRY(open_backend(options->device, &backend, &notice, error));
    TRY(engine_open_on(backend, options, engine, error));
    if (notice.status != FW_OK) {
        (*engine)->device_notice = notice;
        (*engine)->info.device_notice = (*engine)->device_notice.message;
    }
    return FW_OK;
}

void engine_close(struct engine *engine)
{
    workers_stop(&engine->steward);
    if (engine->has_plans)
        plan_cache_close(&engine->plans);
    if (engine->has_kernels)
        kernel_cache_close(&engine->kernels);
    if (engine->has_disk)
        disk_cache_close(&engine->disk);
    engine->backend->functions->close(engine->backend);
    while (!list_is_empty(&engine->tenants))
        free(LIST_SHIFT_ITEM(&engine->tenants, struct tenant, link));
    free(engine);
}

const struct engine_info *engine_info(const struct engine *engine)
{
    return &engine->info;
}

struct engine_counters engine_counters(const struct engine *engine)
{
    return (struct engine_counters){
        .plans_built = engine->plans.built,
        .kernels_compiled = engine->kernels.compiled,
        .kernels_read_from_disk = engine->kernels.read_from_disk,
        .kernels_launched = engine->kernels_launched,
        .device_bytes_used = engine->budget.balance.used_bytes,
        .shared_bytes_used = engine->shared_bytes_used,
    };
}

bool engine_is_lost(const struct engine *engine)
{
    return engine->lost;
}

fw_status engine_observe(struct engine *engine, fw_status status)
{
    if (status == FW_UNAVAILABLE)
        engine->lost = true;
    return status;
}

fw_status engine_check_alive(const struct engine *engine, fw_error *error)
{
    if (engine->lost)
        return error_set(error, FW_UNAVAILABLE, "the device has failed; the daemon must restart");
    return FW_OK;
}

fw_status engine_pin(struct engine *engine, size_t size_bytes, void **memory, fw_error *error)
{
    return engine->backend->functions->pin(engine->backend, padded_size(size_bytes), memory, error);
}

void engine_unpin(struct engine *engine, void *memory)
{
    engine->backend->functions->unpin(engine->backend, memory);
}

static void trim(struct job *job)
{
    struct engine *engine = CONTAINER_OF(job, struct engine, trim.job);
    if (engine->backend->functions->trim)
        engine->backend->functions->trim(engine->backend, engine->trim.held_bytes);
    malloc_trim(0);
    engine->trim.is_busy = false;
}

void engine_trim(struct engine *engine)
{
    if (engine->trim.is_busy)
        return;
    const size_t needed_bytes = budget_restart_peak(&engine->budget);
    engine->trim.held_bytes = MAX(engine->trim.held_bytes, needed_bytes);
    if (engine->trim.held_bytes - needed_bytes < LEAST_TRIMMED_BYTES)
        return;
    engine->trim.held_bytes = needed_bytes;
    engine->trim.is_busy = true;
    workers_submit(&engine->steward, &engine->trim.job, trim);
}
