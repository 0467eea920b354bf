#include "engine/backend/cpu/spares.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <string.h>

#include "common/macros.h"

/* malloc reuses smaller ones by itself. */
#define SMALLEST_BYTES MIB

/* A block may be larger than what it is taken for by this fraction. */
#define WASTED_SHARE 16

/* With the lock held. */
static void *remove_at(struct spares *spares, size_t at)
{
    void *block = spares->blocks[at];
    memmove(&spares->blocks[at], &spares->blocks[at + 1], (--spares->count - at) * sizeof block);
    return block;
}

static void release(struct spares *spares, size_t size_bytes)
{
    for (size_t freed_bytes = 0; freed_bytes < size_bytes;) {
        pthread_mutex_lock(&spares->lock);
        void *oldest = spares->count > 0 ? remove_at(spares, 0) : NULL;
        pthread_mutex_unlock(&spares->lock);
        if (!oldest)
            return;
        freed_bytes += malloc_usable_size(oldest);
        free(oldest);
    }
}

void *spares_take(struct spares *spares, size_t size_bytes)
{
    if (size_bytes < SMALLEST_BYTES)
        return NULL;
    void *block = NULL;
    pthread_mutex_lock(&spares->lock);
    for (size_t at = spares->count; at-- > 0 && !block;) {
        const size_t room_bytes = malloc_usable_size(spares->blocks[at]);
        if (room_bytes >= size_bytes && room_bytes - size_bytes <= size_bytes / WASTED_SHARE)
            block = remove_at(spares, at);
    }
    pthread_mutex_unlock(&spares->lock);
    if (block)
        ASAN_UNPOISON_MEMORY_REGION(block, size_bytes);
    else
        release(spares, size_bytes);
    return block;
}

void spares_give(struct spares *spares, void *block)
{
    void *unwanted = block;
    const size_t size_bytes = malloc_usable_size(block);
    if (size_bytes >= SMALLEST_BYTES) {
        ASAN_POISON_MEMORY_REGION(block, size_bytes);
        pthread_mutex_lock(&spares->lock);
        unwanted = spares->count == SPARES_MOST ? remove_at(spares, 0) : NULL;
        spares->blocks[spares->count++] = block;
        pthread_mutex_unlock(&spares->lock);
    }
    free(unwanted);
}

void spares_clear(struct spares *spares)
{
    release(spares, SIZE_MAX);
}
