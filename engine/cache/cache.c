#include "engine/cache/cache.h"

#include <stdlib.h>
#include <uv.h>
#include <xxhash.h>

fw_status cache_init(struct cache *cache, struct cache_limits limits, size_t entry_bytes,
                     void (*destroy)(struct cache_entry *entry), fw_error *error)
{
    *cache = (struct cache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .limits = limits,
        .entry_bytes = entry_bytes,
        .destroy = destroy,
        .bucket_count = 2 * limits.entries,
        .seed = uv_hrtime(), /* So that clients cannot choose keys that share a bucket. */
    };
    list_init(&cache->idle);
    cache->buckets = calloc(cache->bucket_count, sizeof(struct cache_entry *));
    return cache->buckets ? FW_OK : error_no_memory(error);
}

static void destroy_all(struct cache *cache, struct list *entries)
{
    while (!list_is_empty(entries))
        cache->destroy(LIST_SHIFT_ITEM(entries, struct cache_entry, link));
}

void cache_free(struct cache *cache)
{
    if (!cache->buckets)
        return;
    destroy_all(cache, &cache->idle);
    free(cache->buckets);
}

/* The pointer that leads to the entry with this key, or else the NULL that ends its bucket. */
static struct cache_entry **find(struct cache *cache, struct span key, uint64_t hash)
{
    struct cache_entry **slot = &cache->buckets[hash % cache->bucket_count];
    while (*slot && !((*slot)->hash == hash && span_equal((*slot)->key, key)))
        slot = &(*slot)->next_in_bucket;
    return slot;
}

static struct cache_entry *entry_new(struct cache *cache, struct span key, uint64_t hash)
{
    char *memory = calloc(1, cache->entry_bytes + key.size);
    if (!memory)
        return NULL;
    struct cache_entry *entry = (struct cache_entry *)memory;
    *entry = (struct cache_entry){
        .key = {memcpy(memory + cache->entry_bytes, key.bytes, key.size), key.size},
        .cache = cache,
        .hash = hash,
        .references = 1, /* The builder's. */
        .state = ENTRY_BUILDING,
    };
    list_init(&entry->link);
    list_init(&entry->waiters);
    cache->used.entries++;
    return entry;
}

uint64_t cache_hash(const struct cache *cache, struct span key)
{
    return XXH3_64bits_withSeed(key.bytes, key.size, cache->seed);
}

static enum cache_result look_up(struct cache *cache, struct span key, bool adds,
                                 struct cache_waiter *waiter)
{
    const uint64_t hash = cache_hash(cache, key);
    enum cache_result result = CACHE_MISS;

    pthread_mutex_lock(&cache->lock);
    struct cache_entry **slot = find(cache, key, hash);
    if (*slot) {
        result = (*slot)->state == ENTRY_READY ? CACHE_HIT : CACHE_WAIT;
    } else if (adds) {
        *slot = entry_new(cache, key, hash);
        result = *slot ? CACHE_MISS : CACHE_NO_MEMORY;
    }

    struct cache_entry *entry = waiter->entry = *slot;
    if (entry) {
        entry->references++;
        list_remove(&entry->link);
        if (result != CACHE_HIT)
            list_append(&entry->waiters, &waiter->link);
    }
    pthread_mutex_unlock(&cache->lock);
    return result;
}

enum cache_result cache_acquire(struct cache *cache, struct span key, struct cache_waiter *waiter)
{
    return look_up(cache, key, true, waiter);
}

enum cache_result cache_join(struct cache *cache, struct span key, struct cache_waiter *waiter)
{
    return look_up(cache, key, false, waiter);
}

static void forget(struct cache *cache, struct cache_entry *entry)
{
    *find(cache, entry->key, entry->hash) = entry->next_in_bucket;
    entry->state = ENTRY_FORGOTTEN;
    cache->used.entries--;
    cache->used.bytes -= entry->size_bytes;
}

void cache_finish(struct cache_entry *entry, size_t size_bytes, const fw_error *error)
{
    struct cache *cache = entry->cache;

    pthread_mutex_lock(&cache->lock);
    if (!entry->is_abandoned) {
        entry->state = ENTRY_READY;
        entry->size_bytes = cache->entry_bytes + entry->key.size + size_bytes;
        cache->used.bytes += entry->size_bytes;
        /* An entry larger than the whole cache would push out all the others, and then itself. */
        if (error || entry->size_bytes > cache->limits.bytes)
            forget(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);

    /* Nobody joins or leaves the waiters of a finished entry, so they need no lock. */
    while (!list_is_empty(&entry->waiters)) {
        struct cache_waiter *waiter = LIST_SHIFT_ITEM(&entry->waiters, struct cache_waiter, link);
        waiter->notify(waiter, error);
    }
    cache_release(entry);
}

bool cache_stop_waiting(struct cache_waiter *waiter)
{
    struct cache_entry *entry = waiter->entry;
    struct cache *cache = entry->cache;
    pthread_mutex_lock(&cache->lock);
    const bool waiting = entry->state == ENTRY_BUILDING;
    if (waiting)
        list_remove(&waiter->link);
    if (waiting && list_is_empty(&entry->waiters)) {
        entry->is_abandoned = true;
        forget(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    return waiting;
}

static bool is_over_limits(const struct cache *cache)
{
    return cache->used.entries > cache->limits.entries || cache->used.bytes > cache->limits.bytes;
}

struct cache_entry *cache_retain(struct cache_entry *entry)
{
    pthread_mutex_lock(&entry->cache->lock);
    entry->references++;
    pthread_mutex_unlock(&entry->cache->lock);
    return entry;
}

void cache_release(struct cache_entry *entry)
{
    if (!entry)
        return;
    struct cache *cache = entry->cache;
    struct list doomed;
    list_init(&doomed);

    pthread_mutex_lock(&cache->lock);
    if (--entry->references == 0)
        list_append(entry->state == ENTRY_READY ? &cache->idle : &doomed, &entry->link);
    while (is_over_limits(cache) && !list_is_empty(&cache->idle)) {
        struct cache_entry *oldest = LIST_SHIFT_ITEM(&cache->idle, struct cache_entry, link);
        forget(cache, oldest);
        list_append(&doomed, &oldest->link);
    }
    pthread_mutex_unlock(&cache->lock);

    destroy_all(cache, &doomed);
}
