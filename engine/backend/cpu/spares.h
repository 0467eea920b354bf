/* Device memory that keeps a few large blocks once they are freed. The system would hand out fresh
 * pages for each result, and clearing them takes longer than most kernels.
 *
 * The spares and what is in use never add up to more than was once in use. */
#pragma once

#include <pthread.h>

#include "common/error.h"

#define SPARES_MOST 16

struct spares {
    pthread_mutex_t lock;
    size_t count;
    void *blocks[SPARES_MOST]; /* The oldest first. */
};

/* A block of about this size; or NULL, after freeing as much as that. */
void *spares_take(struct spares *spares, size_t size_bytes);

/* Keeps or frees a block from malloc. */
void spares_give(struct spares *spares, void *block);

void spares_clear(struct spares *spares);
