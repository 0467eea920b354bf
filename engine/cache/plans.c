/* A build has parts: the planning, and each kernel that memory lacks. Such a kernel is sought on
 * the disk and then compiled, unless another build has begun to do either by the time its turn
 * comes. So a kernel that two plans need is made at the earlier of their turns. */
#include "engine/cache/plans.h"

#include <stdlib.h>

#include "common/clock.h"
#include "engine/cache/signature.h"
#include "engine/planner/planner.h"

#define MAX_PLANNERS 4
#define MAX_READERS 4

struct step_kernel {
    struct cache_waiter waiter;
    struct build_job job;
    struct kernel_key key;
    struct cached_plan *owner;
};

struct cached_plan {
    struct cache_entry entry;
    struct plan plan;
    struct step_kernel *kernels; /* One for each step, or NULL. */

    struct build_job job;
    struct backlog backlogs[BUILD_STAGES];

    pthread_mutex_t lock; /* For what follows, and for `kernels` during the build. */
    size_t unfinished_parts;
    fw_error error; /* The first. */
};

static struct plan_cache *cache_of(const struct cached_plan *cached)
{
    return CONTAINER_OF(cached->entry.cache, struct plan_cache, cache);
}

static bool submit(struct cached_plan *cached, enum build_stage stage, struct build_job *job)
{
    return builders_submit(&cache_of(cached)->builders[stage], &cached->backlogs[stage], job);
}

/* Returns how many jobs it dropped. */
static size_t close_backlogs(struct cached_plan *cached)
{
    struct plan_cache *plans = cache_of(cached);
    size_t dropped = 0;
    for (size_t stage = 0; stage < plans->stage_count; stage++)
        dropped += builders_close(&plans->builders[stage], &cached->backlogs[stage]);
    return dropped;
}

/* Drops the parts that are queued or wait for a kernel, and returns their number. */
static size_t drop_parts(struct cached_plan *cached)
{
    size_t dropped = close_backlogs(cached);
    for (size_t i = 0; cached->kernels && i < cached->plan.step_count; i++) {
        struct cache_waiter *waiter = &cached->kernels[i].waiter;
        dropped += waiter->entry && cache_stop_waiting(waiter);
    }
    return dropped;
}

/* An error also ends the other parts, as soon as they can be. */
static void end_parts(struct cached_plan *cached, size_t count, const fw_error *error)
{
    pthread_mutex_lock(&cached->lock);
    if (error && cached->error.status == FW_OK && cached->unfinished_parts > 0) {
        cached->error = *error;
        count += drop_parts(cached);
    }
    cached->unfinished_parts -= count;
    const bool were_last = count > 0 && cached->unfinished_parts == 0;
    pthread_mutex_unlock(&cached->lock);

    if (were_last) {
        close_backlogs(cached);
        cache_finish(&cached->entry, cached->plan.arena.size_bytes,
                     cached->error.status == FW_OK ? NULL : &cached->error);
    }
}

/* False if the build has failed meanwhile. */
static bool pass_to_compilers(struct step_kernel *kernel)
{
    struct cached_plan *cached = kernel->owner;
    pthread_mutex_lock(&cached->lock);
    cache_release(kernel->waiter.entry);
    kernel->waiter.entry = NULL;
    const bool is_queued = submit(cached, BUILD_COMPILE, &kernel->job);
    pthread_mutex_unlock(&cached->lock);
    return is_queued;
}

static void on_kernel(struct cache_waiter *waiter, const fw_error *error)
{
    struct step_kernel *kernel = CONTAINER_OF(waiter, struct step_kernel, waiter);
    if (!error || error->status != FW_NOT_FOUND || !pass_to_compilers(kernel))
        end_parts(kernel->owner, 1, error);
}

static struct span key_of(const struct step_kernel *kernel)
{
    return (struct span){(const char *)kernel->key.bytes, sizeof kernel->key.bytes};
}

/* The entry, if the caller has to build it. Otherwise the part has ended, or waits for it. */
static struct cache_entry *take_on(struct step_kernel *kernel)
{
    struct cached_plan *cached = kernel->owner;
    struct cache *kernels = &cache_of(cached)->kernels->cache;
    enum cache_result result = CACHE_HIT; /* A build that has failed needs nothing more. */
    pthread_mutex_lock(&cached->lock);
    if (cached->error.status == FW_OK)
        result = cache_acquire(kernels, key_of(kernel), &kernel->waiter);
    struct cache_entry *missed = result == CACHE_MISS ? kernel->waiter.entry : NULL;
    pthread_mutex_unlock(&cached->lock);

    if (result == CACHE_HIT) {
        end_parts(cached, 1, NULL);
    } else if (result == CACHE_NO_MEMORY) {
        fw_error error;
        (void)error_no_memory(&error);
        end_parts(cached, 1, &error);
    }
    return missed;
}

static void read_kernel(struct build_job *job, struct cache_account *payer)
{
    struct cache_entry *missed = take_on(CONTAINER_OF(job, struct step_kernel, job));
    if (missed)
        kernel_cache_read(missed, payer);
}

static void compile_kernel(struct build_job *job, struct cache_account *payer)
{
    struct step_kernel *kernel = CONTAINER_OF(job, struct step_kernel, job);
    struct cached_plan *cached = kernel->owner;
    /* The source is this plan's, and others may still want the kernel when the plan has ended. */
    cache_retain(&cached->entry);
    struct cache_entry *missed = take_on(kernel);
    if (missed)
        kernel_cache_compile(missed, cached->plan.steps[kernel - cached->kernels].source, payer);
    cache_release(&cached->entry);
}

static fw_status request_kernel(struct cached_plan *cached, struct step_kernel *kernel,
                                fw_error *error)
{
    pthread_mutex_lock(&cached->lock);
    if (cached->error.status == FW_OK) {
        const enum cache_result result =
            cache_join(&cache_of(cached)->kernels->cache, key_of(kernel), &kernel->waiter);
        cached->unfinished_parts += result != CACHE_HIT;
        if (result == CACHE_MISS)
            submit(cached, BUILD_READ, &kernel->job);
    } else {
        *error = cached->error;
    }
    const fw_status status = cached->error.status;
    pthread_mutex_unlock(&cached->lock);
    return status;
}

static fw_status request_kernels(struct cached_plan *cached, fw_error *error)
{
    struct plan *plan = &cached->plan;
    struct step_kernel *kernels = ARENA_NEW(&plan->arena, struct step_kernel, plan->step_count);
    if (!kernels)
        return error_no_memory(error);
    pthread_mutex_lock(&cached->lock);
    cached->kernels = kernels;
    pthread_mutex_unlock(&cached->lock);

    for (size_t i = 0; i < plan->step_count; i++) {
        kernels[i].waiter.notify = on_kernel;
        kernels[i].owner = cached;
        TRY(kernel_cache_key(cache_of(cached)->kernels, plan->steps[i].source, &kernels[i].key,
                             error));
        TRY(request_kernel(cached, &kernels[i], error));
    }
    return FW_OK;
}

/* The program is read back from the key, so the request that missed is free to end at any time. */
static void make_plan(struct build_job *job, struct cache_account *payer)
{
    struct cached_plan *cached = CONTAINER_OF(job, struct cached_plan, job);
    struct plan_cache *plans = cache_of(cached);
    struct arena arena = {0};
    struct program program;
    fw_error error;

    fw_status status = signature_read(cached->entry.key, &arena, &program, &error);
    if (status == FW_OK)
        status =
            plan_build(&cached->plan, &program, plans->device, &cached->entry.is_abandoned, &error);
    arena_free(&arena);
    if (status == FW_OK) {
        plans->built++;
        payer->plans_built++;
        if (plans->kernels)
            status = request_kernels(cached, &error);
    }
    end_parts(cached, 1, status == FW_OK ? NULL : &error);
}

static void destroy(struct cache_entry *entry)
{
    struct cached_plan *cached = (struct cached_plan *)entry;
    for (size_t i = 0; cached->kernels && i < cached->plan.step_count; i++)
        cache_release(cached->kernels[i].waiter.entry);
    plan_free(&cached->plan);
    pthread_mutex_destroy(&cached->lock);
    free(cached);
}

fw_status plan_cache_open(struct plan_cache *plans, const struct device_limits *device,
                          struct kernel_cache *kernels, struct cache_limits limits, fw_error *error)
{
    const struct builders_options stages[] = {
        {BUILD_PLAN, workers_count(MAX_PLANNERS), make_plan, clock_now_ns},
        {BUILD_READ, workers_count(MAX_READERS), read_kernel, clock_now_ns},
        {BUILD_COMPILE, workers_count(WORKERS_MAX), compile_kernel, clock_now_ns},
    };
    *plans = (struct plan_cache){.device = device, .kernels = kernels};
    fw_status status =
        cache_init(&plans->cache, limits, sizeof(struct cached_plan), destroy, error);
    while (status == FW_OK && plans->stage_count < (kernels ? BUILD_STAGES : 1)) {
        const size_t stage = plans->stage_count++;
        status = builders_start(&plans->builders[stage], stages[stage], error);
    }
    if (status != FW_OK)
        plan_cache_close(plans);
    return status;
}

void plan_cache_close(struct plan_cache *plans)
{
    /* Builds that were abandoned may not have noticed yet. */
    for (size_t stage = 0; stage < plans->stage_count; stage++)
        builders_stop(&plans->builders[stage]);
    cache_free(&plans->cache);
}

enum cache_result plan_cache_get(struct plan_cache *plans, struct span signature,
                                 struct plan_request *request)
{
    const enum cache_result result = cache_acquire(&plans->cache, signature, &request->waiter);
    if (result == CACHE_HIT || result == CACHE_NO_MEMORY)
        return result;

    struct cached_plan *cached = (struct cached_plan *)request->waiter.entry;
    for (size_t stage = 0; stage < plans->stage_count; stage++)
        builders_bid(&plans->builders[stage], &cached->backlogs[stage], &request->bids[stage],
                     request->account, request->client);
    if (result == CACHE_MISS) {
        pthread_mutex_init(&cached->lock, NULL);
        cached->unfinished_parts = 1;
        submit(cached, BUILD_PLAN, &cached->job);
    }
    return result;
}

void plan_cache_cancel(struct plan_request *request)
{
    static const fw_error cancelled = {FW_CANCELLED, "cancelled while its plan was being built"};
    struct cached_plan *cached = (struct cached_plan *)request->waiter.entry;
    struct plan_cache *plans = cache_of(cached);
    if (!cache_stop_waiting(&request->waiter))
        return;
    for (size_t stage = 0; stage < plans->stage_count; stage++)
        builders_withdraw(&plans->builders[stage], &request->bids[stage]);
    if (cached->entry.is_abandoned)
        end_parts(cached, 0, &cancelled);
    request->waiter.notify(&request->waiter, &cancelled);
}

const struct plan *plan_cache_plan(const struct cache_entry *entry)
{
    return &((const struct cached_plan *)entry)->plan;
}

struct cache_entry *plan_cache_entry(const struct plan *plan)
{
    return &CONTAINER_OF(plan, struct cached_plan, plan)->entry;
}

/* NULL where nothing is compiled. */
static const struct cache_entry *kernel_of(const struct plan *plan, size_t step)
{
    const struct step_kernel *kernels = CONTAINER_OF(plan, struct cached_plan, plan)->kernels;
    return kernels && step < plan->step_count ? kernels[step].waiter.entry : NULL;
}

struct module *plan_cache_module(const struct plan *plan, size_t step)
{
    const struct cache_entry *kernel = kernel_of(plan, step);
    return kernel ? kernel_cache_module(kernel) : NULL;
}

bool plan_cache_same_kernels(const struct plan *a, const struct plan *b)
{
    if (a == b)
        return true;
    bool same = a->step_count == b->step_count && kernel_of(a, 0);
    for (size_t step = 0; same && step < a->step_count; step++)
        same = kernel_of(a, step) == kernel_of(b, step);
    return same;
}

uint64_t plan_cache_kernels_hash(const struct plan *plan)
{
    const struct cache_entry *first = kernel_of(plan, 0);
    return (first ? first : plan_cache_entry(plan))->hash;
}
