#include "common/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"

#define FIRST_BLOCK_BYTES (2 * KIB)
#define LARGEST_SHARED_BLOCK_BYTES MIB
#define FIRST_CAPACITY 8

struct arena_block {
    struct arena_block *older;
    size_t used_bytes;
    size_t size_bytes;
    alignas(max_align_t) char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t needed_bytes)
{
    const size_t usual_bytes =
        MIN(MAX(arena->size_bytes, FIRST_BLOCK_BYTES), LARGEST_SHARED_BLOCK_BYTES);
    const size_t size_bytes = MAX(needed_bytes, usual_bytes);
    struct arena_block *block = malloc(sizeof *block + size_bytes);
    if (!block)
        return NULL;
    *block = (struct arena_block){.older = arena->newest, .size_bytes = size_bytes};
    ASAN_POISON_MEMORY_REGION(block->bytes, size_bytes);
    arena->newest = block;
    arena->size_bytes += size_bytes;
    return block;
}

static void *take(struct arena *arena, size_t count, size_t item_bytes)
{
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes) || size_bytes > SIZE_MAX / 2)
        return NULL;
    static max_align_t nothing;
    if (size_bytes == 0)
        return &nothing;
    const size_t padded_bytes = ROUND_UP(size_bytes, alignof(max_align_t));

    struct arena_block *block = arena->newest;
    if (!block || block->size_bytes - block->used_bytes < padded_bytes)
        block = add_block(arena, padded_bytes);
    if (!block)
        return NULL;
    char *start = block->bytes + block->used_bytes;
    block->used_bytes += padded_bytes;
    ASAN_UNPOISON_MEMORY_REGION(start, size_bytes);
    return start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes)
{
    void *start = take(arena, count, item_bytes);
    return start ? memset(start, 0, count * item_bytes) : NULL;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t item_bytes)
{
    void *copy = take(arena, count, item_bytes);
    if (copy && count > 0)
        memcpy(copy, items, count * item_bytes);
    return copy;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_bytes)
{
    /* Capacities are powers of two, so the count alone tells when the array is full. */
    if (!items)
        return arena_alloc(arena, FIRST_CAPACITY, item_bytes);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return items;
    void *grown = arena_alloc(arena, 2 * count, item_bytes);
    return grown ? memcpy(grown, items, count * item_bytes) : NULL;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *block = arena->newest;
    if (!block || arena->size_bytes > FIRST_BLOCK_BYTES) {
        arena_free(arena);
        return;
    }
    block->used_bytes = 0;
    ASAN_POISON_MEMORY_REGION(block->bytes, block->size_bytes);
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->newest, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
