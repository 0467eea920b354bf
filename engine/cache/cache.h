/* A bounded table of reference-counted entries, shared by all threads.
 *
 * The first to miss builds the entry while later callers wait for it. A build is forgotten if it
 * fails, or as soon as nobody waits for it. Past its limits the cache drops the entries that have
 * been unused for longest; one that is in use always stays. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/error.h"
#include "common/list.h"

/* The first member of whatever is cached. Its users may read `key`, `hash`, `size_bytes` and
 * `is_abandoned`. */
struct cache_entry {
    struct span key;
    struct cache *cache;
    struct cache_entry *next_in_bucket;
    struct list link; /* Among the idle entries. */
    struct list waiters;
    uint64_t hash;
    size_t references;
    size_t size_bytes;
    enum entry_state {
        ENTRY_BUILDING,
        ENTRY_READY,
        ENTRY_FORGOTTEN,
    } state;
    atomic_bool is_abandoned; /* It will have no more waiters, so its builder may give up. */
};

struct cache_waiter {
    struct list link;
    struct cache_entry *entry; /* A reference, which the waiter releases whatever happens. */

    /* Called on the builder's thread when the build ends, with NULL for success. */
    void (*notify)(struct cache_waiter *waiter, const fw_error *error);
};

struct cache_limits {
    size_t entries;
    size_t bytes;
};

struct cache {
    pthread_mutex_t lock;
    struct cache_limits limits;
    struct cache_limits used;
    size_t entry_bytes;
    void (*destroy)(struct cache_entry *entry);
    struct cache_entry **buckets;
    size_t bucket_count;
    uint64_t seed;
    struct list idle; /* Unused for longest first. */
};

enum cache_result {
    CACHE_HIT,
    CACHE_WAIT, /* The waiter will be notified. */
    CACHE_MISS, /* The same, once the caller has built the entry and called cache_finish. */
    CACHE_NO_MEMORY,
};

/* Entries are `entry_bytes` long and start zeroed. `destroy` ends with passing one to free(). */
fw_status cache_init(struct cache *cache, struct cache_limits limits, size_t entry_bytes,
                     void (*destroy)(struct cache_entry *entry), fw_error *error);

/* Every reference must be gone by now. A zeroed cache is ignored. */
void cache_free(struct cache *cache);

uint64_t cache_hash(const struct cache *cache, struct span key);

/* Sets `waiter->entry`, which is NULL only with CACHE_NO_MEMORY. */
enum cache_result cache_acquire(struct cache *cache, struct span key, struct cache_waiter *waiter);

/* The same, but CACHE_MISS only means that there is no such entry. */
enum cache_result cache_join(struct cache *cache, struct span key, struct cache_waiter *waiter);

/* Ends a build. `size_bytes` is what the entry holds besides itself, and `error` NULL for success.
 * The builder must not touch the entry afterwards. */
void cache_finish(struct cache_entry *entry, size_t size_bytes, const fw_error *error);

/* True if the waiter will no longer be notified; false if that is already under way. Call it at
 * most once for each wait. */
bool cache_stop_waiting(struct cache_waiter *waiter);

/* For the holder of a reference, which gets another. */
struct cache_entry *cache_retain(struct cache_entry *entry);
void cache_release(struct cache_entry *entry); /* NULL is ignored. */
