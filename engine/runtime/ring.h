/* Hands out pieces of one block of memory, which come back in the order they were taken. */
#pragma once

#include "common/macros.h"

/* Pieces never share a cache line, on the host or on a GPU. */
#define RING_ALIGNMENT 128

/* The two positions only grow. Setting `returned` to an earlier `taken` gives back all before it.
 */
struct ring {
    char *memory;
    size_t capacity;
    size_t taken;
    size_t returned;
};

/* With nothing out, starts again at the beginning, where the memory is still in the caches. */
static inline void ring_rewind(struct ring *ring)
{
    ring->taken = ring->returned = 0;
}

/* NULL if there is no room yet. An empty ring always has room for half its capacity. */
static inline char *ring_take(struct ring *ring, size_t size_bytes)
{
    const size_t size = ROUND_UP(size_bytes, RING_ALIGNMENT);
    const size_t before_end = ring->capacity - ring->taken % ring->capacity;
    const size_t start = ring->taken + (size > before_end ? before_end : 0);
    if (start + size - ring->returned > ring->capacity)
        return NULL;
    ring->taken = start + size;
    return ring->memory + start % ring->capacity;
}
