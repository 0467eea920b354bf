/* Loaded kernels by source. Whoever misses builds the entry on its own thread, from the disk or
 * with the compiler, so an entry that is not ready is always being worked on. */
#pragma once

#include "engine/backend/backend.h"
#include "engine/cache/account.h"
#include "engine/cache/cache.h"
#include "engine/cache/disk.h"
#include "engine/threads/workers.h"

struct kernel_key {
    unsigned char bytes[DISK_KEY_BYTES];
};

struct kernel_cache {
    struct cache cache; /* By kernel_key. */
    struct backend *backend;
    struct disk_cache *disk;
    struct kernel_key environment; /* A digest of the compiler and the headers. */
    struct workers unloader;

    _Atomic uint64_t compiled;
    _Atomic uint64_t read_from_disk;
};

/* The back end must be one that compiles. `disk` may be NULL. Both are borrowed. */
fw_status kernel_cache_open(struct kernel_cache *kernels, struct backend *backend,
                            struct disk_cache *disk, struct cache_limits limits, fw_error *error);

/* Every reference must be gone by now. */
void kernel_cache_close(struct kernel_cache *kernels);

fw_status kernel_cache_key(const struct kernel_cache *kernels, const char *source,
                           struct kernel_key *key, fw_error *error);

/* Either one finishes an entry that the caller has missed. The first fails only with FW_NOT_FOUND.
 * The second stops early if the entry is abandoned. */
void kernel_cache_read(struct cache_entry *entry, struct cache_account *payer);
void kernel_cache_compile(struct cache_entry *entry, const char *source,
                          struct cache_account *payer);

struct module *kernel_cache_module(const struct cache_entry *entry);
