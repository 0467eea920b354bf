/* Memory that is freed all at once. A zeroed arena is empty and ready. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t size_bytes; /* Taken from the system so far. */
};

/* Zeroed memory for `count` items, or NULL when there is none. A count of 0 succeeds. */
void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t item_bytes);

/* Makes room for one more item in an array that only this function has allocated, starting from
 * NULL. Returns the array, which may have moved, or NULL. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_bytes);

/* Both leave the arena empty and ready. The first keeps its memory, if that is little. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
