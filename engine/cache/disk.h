/* Compiled kernels on disk, one file for each. Threads and daemons may share a directory.
 *
 * Once it is open nothing can fail: what cannot be read is a miss, and what cannot be written is
 * compiled again next time. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "common/error.h"

#define DISK_KEY_BYTES 32
#define DISK_BLOCK_BYTES (4 * KIB) /* A file counts as a whole number of these. */

struct disk_cache {
    int directory;
    size_t max_bytes;
    atomic_size_t unswept_bytes; /* Written since the directory was last measured. */
};

/* Creates the directory and its parents if need be. Refuses one that another user could write to,
 * since its files are run. */
fw_status disk_cache_open(struct disk_cache *disk, const char *path, size_t max_bytes,
                          fw_error *error);
void disk_cache_close(struct disk_cache *disk);

/* Fills `binary`, which must be empty, and leaves it so on a miss. */
bool disk_cache_read(struct disk_cache *disk, const void *key, struct buffer *binary);
void disk_cache_write(struct disk_cache *disk, const void *key, struct span binary);

/* Call this after writing. Now and then it removes the files that were used longest ago. */
void disk_cache_sweep(struct disk_cache *disk);
