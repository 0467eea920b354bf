/* Plans by signature, each holding on to the loaded kernels of its steps. */
#pragma once

#include "engine/cache/builders.h"
#include "engine/cache/kernels.h"

struct plan_cache {
    struct cache cache;
    const struct device_limits *device;
    struct kernel_cache *kernels;
    struct builders builders[BUILD_STAGES];
    size_t stage_count; /* Only the first where nothing is compiled. */
    _Atomic uint64_t built;
};

struct plan_request {
    struct cache_waiter waiter; /* The caller sets its `notify`, and the next two. */
    struct cache_account *account;
    uint32_t client; /* The connection's number. */
    struct bid bids[BUILD_STAGES];
};

/* `kernels` is NULL where nothing is compiled. It and `device` are borrowed. */
fw_status plan_cache_open(struct plan_cache *plans, const struct device_limits *device,
                          struct kernel_cache *kernels, struct cache_limits limits,
                          fw_error *error);

/* Every request must have ended, and every plan be released. */
void plan_cache_close(struct plan_cache *plans);

/* As cache_acquire, but a miss is built here. The request must stay valid until it has been
 * notified and this has returned. */
enum cache_result plan_cache_get(struct plan_cache *plans, struct span signature,
                                 struct plan_request *request);

/* Notifies a waiting request with FW_CANCELLED, unless its build has just ended. The build goes on
 * only if others wait for it. Call it at most once. */
void plan_cache_cancel(struct plan_request *request);

/* From the entry of a request that succeeded to its plan, and back. */
const struct plan *plan_cache_plan(const struct cache_entry *entry);
struct cache_entry *plan_cache_entry(const struct plan *plan);

struct module *plan_cache_module(const struct plan *plan, size_t step);

/* Whether the steps of two plans have the same sources. Where nothing is compiled, only a plan's
 * own are known to. If so, their hashes are equal. */
bool plan_cache_same_kernels(const struct plan *a, const struct plan *b);
uint64_t plan_cache_kernels_hash(const struct plan *plan);
