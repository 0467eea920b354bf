/* Reference-counted host memory, so that payloads pass between the socket and the device without
 * being copied. A block belongs to one thread. */
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stdlib.h>

#include "protocol/limits.h"

/* Each of a pool's blocks holds a usual chunk, with its header and the start of what follows. */
#define BLOCK_POOLED_BYTES (WIRE_CHUNK_BYTES + 4 * KIB)
#define BLOCK_POOL_COUNT 8
#define BLOCK_POOL_BYTES (BLOCK_POOL_COUNT * BLOCK_POOLED_BYTES)

struct block {
    alignas(max_align_t) char *bytes;
    size_t size_bytes;
    size_t references;
    size_t *tally_bytes;
    bool is_pinned; /* It is a pool's. */
};

/* Pinned memory for large blocks. When all of it is taken, they come from the heap, and the engine
 * copies them. A zeroed pool has none. */
struct block_pool {
    char *memory; /* BLOCK_POOL_BYTES of it. */
    struct block blocks[BLOCK_POOL_COUNT];
};

/* The caller owns one reference. Unless `tally_bytes` is NULL, the size counts there until the
 * block is freed. NULL when there is no memory. */
struct block *block_new(struct block_pool *pool, size_t size_bytes, size_t *tally_bytes);

/* For the holder of the last reference to a block that is not pinned. After a failure the block is
 * unchanged. */
struct block *block_resize(struct block *block, size_t size_bytes);

/* Both ignore NULL. */
struct block *block_retain(struct block *block);
void block_release(struct block *block);
