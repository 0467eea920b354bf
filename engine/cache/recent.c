#include "engine/cache/recent.h"

/* The shared cache cannot drop what is kept here, so only small plans are. */
#define LARGEST_KEPT_BYTES (128 * KIB)

static struct recent_plan *slot_of(struct recent_plans *recent, uint64_t hash)
{
    return &recent->slots[hash % RECENT_PLANS];
}

const struct plan *recent_plans_find(struct recent_plans *recent, const struct plan_cache *plans,
                                     struct span signature)
{
    struct recent_plan *slot = slot_of(recent, cache_hash(&plans->cache, signature));
    if (!slot->entry || !span_equal(slot->entry->key, signature))
        return NULL;
    slot->loans++;
    return plan_cache_plan(slot->entry);
}

void recent_plans_add(struct recent_plans *recent, const struct plan *plan)
{
    struct cache_entry *entry = plan_cache_entry(plan);
    struct recent_plan *slot = slot_of(recent, entry->hash);
    if (slot->entry == entry || slot->loans > 0 || entry->size_bytes > LARGEST_KEPT_BYTES)
        return;
    cache_release(slot->entry);
    slot->entry = cache_retain(entry);
}

/* A loan and a reference to the same plan are worth the same, so either may pay for the other. */
void recent_plans_release(struct recent_plans *recent, const struct plan *plan)
{
    struct cache_entry *entry = plan_cache_entry(plan);
    struct recent_plan *slot = slot_of(recent, entry->hash);
    if (slot->entry == entry && slot->loans > 0)
        slot->loans--;
    else
        cache_release(entry);
}

void recent_plans_clear(struct recent_plans *recent)
{
    for (size_t i = 0; i < RECENT_PLANS; i++)
        cache_release(recent->slots[i].entry);
    *recent = (struct recent_plans){0};
}
