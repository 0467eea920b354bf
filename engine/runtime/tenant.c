#include <stdlib.h>

#include "engine/runtime/runtime.h"

struct tenant *tenant_new(struct engine *engine)
{
    struct tenant *tenant = malloc(sizeof *tenant);
    if (!tenant)
        return NULL;
    *tenant =
        (struct tenant){.engine = engine, .max_shared_bytes = SIZE_MAX, .max_regions = SIZE_MAX};
    budget_share_init(&tenant->share, &engine->budget);
    list_init(&tenant->chores);

    pthread_mutex_lock(&engine->tenants_lock);
    list_append(&engine->tenants, &tenant->link);
    pthread_mutex_unlock(&engine->tenants_lock);
    return tenant;
}

void tenant_set_quota(struct tenant *tenant, struct tenant_quota quota)
{
    budget_set_quota(&tenant->share, quota.device_bytes);
    tenant->max_shared_bytes = quota.shared_bytes;
    tenant->max_regions = quota.regions;
}

struct engine_counters tenant_counters(const struct tenant *tenant)
{
    return (struct engine_counters){
        .plans_built = tenant->cache.plans_built,
        .kernels_compiled = tenant->cache.kernels_compiled,
        .kernels_read_from_disk = tenant->cache.kernels_read_from_disk,
        .kernels_launched = tenant->kernels_launched,
        .device_bytes_used = tenant->share.balance.used_bytes,
        .shared_bytes_used = tenant->shared_bytes_used,
    };
}
