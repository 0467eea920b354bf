#include "server/connection/block.h"

/* Smaller payloads are copied in any case, and must not keep the pool from those that need it. */
#define SMALLEST_POOLED_BYTES (128 * KIB + 1)

static struct block *from_pool(struct block_pool *pool, size_t size_bytes)
{
    if (!pool || !pool->memory || size_bytes < SMALLEST_POOLED_BYTES ||
        size_bytes > BLOCK_POOLED_BYTES)
        return NULL;
    for (size_t i = 0; i < BLOCK_POOL_COUNT; i++) {
        if (pool->blocks[i].references == 0) {
            pool->blocks[i] =
                (struct block){.bytes = pool->memory + i * BLOCK_POOLED_BYTES, .is_pinned = true};
            return &pool->blocks[i];
        }
    }
    return NULL;
}

static struct block *from_heap(size_t size_bytes)
{
    struct block *block = malloc(sizeof *block + size_bytes);
    if (block)
        *block = (struct block){.bytes = (char *)(block + 1)};
    return block;
}

static void set_size(struct block *block, size_t size_bytes)
{
    if (block->tally_bytes)
        *block->tally_bytes += size_bytes - block->size_bytes;
    block->size_bytes = size_bytes;
}

struct block *block_new(struct block_pool *pool, size_t size_bytes, size_t *tally_bytes)
{
    struct block *block = from_pool(pool, size_bytes);
    if (!block && !(block = from_heap(size_bytes)))
        return NULL;
    block->references = 1;
    block->tally_bytes = tally_bytes;
    set_size(block, size_bytes);
    return block;
}

struct block *block_resize(struct block *block, size_t size_bytes)
{
    struct block *resized = realloc(block, sizeof *resized + size_bytes);
    if (!resized)
        return NULL;
    resized->bytes = (char *)(resized + 1);
    set_size(resized, size_bytes);
    return resized;
}

struct block *block_retain(struct block *block)
{
    if (block)
        block->references++;
    return block;
}

void block_release(struct block *block)
{
    if (!block || --block->references > 0)
        return;
    set_size(block, 0);
    if (!block->is_pinned)
        free(block);
}
