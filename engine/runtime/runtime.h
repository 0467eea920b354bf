/* The engine, its tenants and their tensors, as the rest of the runtime sees them. */
#pragma once

#include "engine/cache/plans.h"
#include "engine/engine.h"
#include "engine/runtime/arbiter.h"
#include "engine/runtime/budget.h"

/* The parts of the device that work side by side, and so are shared apart. */
enum resource {
    RESOURCE_PROCESSORS,
    RESOURCE_BUS,
    RESOURCE_COUNT,
};

struct engine {
    struct backend *backend;
    struct engine_info info;
    fw_error device_notice;
    fw_error cache_notice;
    struct budget budget;
    struct arbiter arbiters[RESOURCE_COUNT];

    bool has_disk;
    bool has_kernels;
    bool has_plans;
    struct disk_cache disk;
    struct kernel_cache kernels;
    struct plan_cache plans;

    pthread_mutex_t tenants_lock; /* For the list, and for each one's chores. */
    struct list tenants;

    struct workers steward;          /* One thread, for the slow work on memory. */
    atomic_size_t shared_bytes_used; /* Only the steward changes it. */
    struct {
        struct job job;
        atomic_bool is_busy;
        size_t held_bytes; /* The most that was used since memory was last given back. */
    } trim;

    atomic_bool lost;
    char apart[64]; /* Every lane reads `lost` all the time, so it shares no line with the count. */
    _Atomic uint64_t kernels_launched;
};

struct tenant {
    struct engine *engine;
    struct list link;
    struct budget_share share;
    struct share device_time[RESOURCE_COUNT];
    struct cache_account cache;

    atomic_size_t max_shared_bytes;
    atomic_size_t max_regions;
    atomic_size_t shared_bytes_used; /* Only the steward changes these two. */
    size_t region_count;
    struct list chores; /* Regions to make or to destroy, in order. */
    struct job turn;
    bool awaits_turn;

    _Atomic uint64_t kernels_launched;
};

struct tensor {
    atomic_size_t references;
    atomic_int names;
    struct tenant *tenant;
    struct tensor_type type;
    void *memory; /* NULL if it is empty. */
};

/* As engine_open, but on this back end, which the engine owns from now on, even if it fails. */
fw_status engine_open_on(struct backend *backend, const struct engine_options *options,
                         struct engine **engine, fw_error *error);

/* Passes on a back end's status, noting if it means that the device is lost. */
fw_status engine_observe(struct engine *engine, fw_status status);

fw_status engine_check_alive(const struct engine *engine, fw_error *error);

/* What a buffer of this size takes up, in memory and in the budget. */
static inline size_t padded_size(size_t size_bytes)
{
    return ROUND_UP(size_bytes, PLAN_BUFFER_ALIGNMENT);
}

/* A tensor whose memory the caller accounts for. `stream` is as for the back end's `allocate`. */
fw_status tensor_create(struct tenant *tenant, struct stream *stream,
                        const struct tensor_type *type, struct tensor **tensor, fw_error *error);
void tensor_destroy(struct tensor *tensor);
