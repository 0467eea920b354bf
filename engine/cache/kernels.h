/* Loaded kernels by source: from memory, else from disk, else from the compiler. */
#pragma once

#include "engine/backend/backend.h"
#include "engine/cache/account.h"
#include "engine/cache/cache.h"
#include "engine/cache/disk.h"
#include "engine/cache/workers.h"

struct kernel_cache {
    struct cache cache;
    struct backend *backend;
    struct disk_cache *disk;
    unsigned char environment[DISK_KEY_BYTES]; /* A digest of the compiler and the headers. */

    /* Apart, so that a kernel on disk does not queue behind compiles. */
    struct workers loaders;
    struct workers compilers;
    atomic_bool stopping;

    _Atomic uint64_t compiled;
    _Atomic uint64_t read_from_disk;
};

/* The back end must be one that compiles. `disk` may be NULL. Both are borrowed. */
fw_status kernel_cache_open(struct kernel_cache *kernels, struct backend *backend,
                            struct disk_cache *disk, struct cache_limits limits, fw_error *error);

/* Ends every build, failing those that have not begun to compile. */
void kernel_cache_stop(struct kernel_cache *kernels);

/* Every reference must be gone by now. */
void kernel_cache_close(struct kernel_cache *kernels);

/* Notifies the waiter exactly once, perhaps before returning. */
void kernel_cache_get(struct kernel_cache *kernels, const char *source,
                      struct cache_account *account, struct cache_waiter *waiter);

struct module *kernel_cache_module(const struct cache_entry *entry);
