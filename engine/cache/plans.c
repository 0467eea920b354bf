#include "engine/cache/plans.h"

#include <stdlib.h>

#define MAX_PLANNERS 4

struct step_kernel {
    struct cache_waiter waiter;
    struct cached_plan *owner;
};

/* The planner reads the program of the request that missed, so that request cannot end meanwhile.
 */
enum loan {
    LOAN_OUT,
    LOAN_RECALLED, /* The lender was cancelled, which takes effect when the planner is done. */
    LOAN_RETURNED,
};

struct cached_plan {
    struct cache_entry entry;
    struct plan plan;
    bool is_planned;
    struct step_kernel *kernels; /* One for each step, or NULL. */

    struct job job;
    struct cache_account *account;
    const struct program *program;
    struct plan_request *lender;
    _Atomic enum loan loan;

    atomic_size_t unfinished_parts; /* Planning is one, and each kernel another. */
    atomic_bool failed;
    fw_error error;
};

static struct plan_cache *cache_of(const struct cached_plan *cached)
{
    return CONTAINER_OF(cached->entry.cache, struct plan_cache, cache);
}

static void finish_part(struct cached_plan *cached, const fw_error *error)
{
    if (error && !atomic_exchange(&cached->failed, true))
        cached->error = *error;
    if (--cached->unfinished_parts == 0)
        cache_finish(&cached->entry, cached->plan.arena.size_bytes,
                     cached->failed ? &cached->error : NULL);
}

static void on_kernel(struct cache_waiter *waiter, const fw_error *error)
{
    finish_part(CONTAINER_OF(waiter, struct step_kernel, waiter)->owner, error);
}

static fw_status request_kernels(struct cached_plan *cached, fw_error *error)
{
    struct kernel_cache *kernels = cache_of(cached)->kernels;
    struct plan *plan = &cached->plan;
    if (!kernels)
        return FW_OK;
    cached->kernels = ARENA_NEW(&plan->arena, struct step_kernel, plan->step_count);
    if (!cached->kernels)
        return error_no_memory(error);

    cached->unfinished_parts += plan->step_count;
    for (size_t i = 0; i < plan->step_count; i++) {
        cached->kernels[i] = (struct step_kernel){.waiter.notify = on_kernel, .owner = cached};
        kernel_cache_get(kernels, plan->steps[i].source, cached->account,
                         &cached->kernels[i].waiter);
    }
    return FW_OK;
}

static void stop_waiting(struct plan_request *request)
{
    if (!cache_stop_waiting(&request->waiter))
        return;
    fw_error error;
    error_format(&error, FW_CANCELLED, "cancelled while its plan was being built");
    request->waiter.notify(&request->waiter, &error);
}

static void build(struct job *job)
{
    struct cached_plan *cached = CONTAINER_OF(job, struct cached_plan, job);
    struct plan_cache *plans = cache_of(cached);
    fw_error error;

    fw_status status = plan_build(&cached->plan, cached->program, plans->device, &error);
    if (atomic_exchange(&cached->loan, LOAN_RETURNED) == LOAN_RECALLED)
        stop_waiting(cached->lender);
    if (status == FW_OK) {
        cached->is_planned = true;
        plans->built++;
        if (cached->account)
            cached->account->plans_built++;
        status = request_kernels(cached, &error);
    }
    finish_part(cached, status == FW_OK ? NULL : &error);
}

static void destroy(struct cache_entry *entry)
{
    struct cached_plan *cached = (struct cached_plan *)entry;
    for (size_t i = 0; cached->kernels && i < cached->plan.step_count; i++)
        cache_release(cached->kernels[i].waiter.entry);
    if (cached->is_planned)
        plan_free(&cached->plan);
    free(cached);
}

fw_status plan_cache_open(struct plan_cache *plans, const struct device_limits *device,
                          struct kernel_cache *kernels, struct cache_limits limits, fw_error *error)
{
    *plans = (struct plan_cache){.device = device, .kernels = kernels};
    TRY(cache_init(&plans->cache, limits, sizeof(struct cached_plan), destroy, error));
    const fw_status status = workers_start(&plans->planners, MAX_PLANNERS, error);
    if (status != FW_OK)
        cache_free(&plans->cache);
    return status;
}

void plan_cache_close(struct plan_cache *plans)
{
    /* Builds whose requests were cancelled may still be under way. */
    workers_stop(&plans->planners);
    if (plans->kernels)
        kernel_cache_stop(plans->kernels);
    cache_free(&plans->cache);
}

enum cache_result plan_cache_get(struct plan_cache *plans, const struct program *program,
                                 struct span signature, struct plan_request *request)
{
    const enum cache_result result = cache_acquire(&plans->cache, signature, &request->waiter);
    request->lends_program = result == CACHE_MISS;
    if (request->lends_program) {
        struct cached_plan *cached = (struct cached_plan *)request->waiter.entry;
        cached->account = request->account;
        cached->program = program;
        cached->lender = request;
        cached->unfinished_parts = 1;
        workers_submit(&plans->planners, &cached->job, build);
    }
    return result;
}

void plan_cache_cancel(struct plan_request *request)
{
    struct cached_plan *cached = (struct cached_plan *)request->waiter.entry;
    enum loan out = LOAN_OUT;
    const bool recalled = request->lends_program &&
                          atomic_compare_exchange_strong(&cached->loan, &out, LOAN_RECALLED);
    if (!recalled)
        stop_waiting(request);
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
