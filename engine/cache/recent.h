/* The plans that one thread has used lately. Finding one here takes no lock, and writes nothing
 * that other threads read. A zeroed one is empty and ready. */
#pragma once

#include "engine/cache/plans.h"

#define RECENT_PLANS 256

struct recent_plans {
    struct recent_plan {
        struct cache_entry *entry; /* One reference, which stands in for all the loans. */
        size_t loans;
    } slots[RECENT_PLANS];
};

/* NULL if it is not here. */
const struct plan *recent_plans_find(struct recent_plans *recent, const struct plan_cache *plans,
                                     struct span signature);

/* The caller keeps its own reference. */
void recent_plans_add(struct recent_plans *recent, const struct plan *plan);

/* Takes back a plan from recent_plans_find, or drops a reference from the shared cache. */
void recent_plans_release(struct recent_plans *recent, const struct plan *plan);

/* Every plan that was found must have been released. */
void recent_plans_clear(struct recent_plans *recent);
