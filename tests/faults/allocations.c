/* Every way in which our code and msgpack-c get host memory, behind a fuse. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/arena.h"
#include "tests/faults/fuses.h"
#include "tests/faults/wrap.h"

static bool runs_out(void)
{
    if (!fuse_blows(FUSE_ALLOCATION))
        return false;
    errno = ENOMEM;
    return true;
}

WRAPPER(void *, malloc, size_t size_bytes)
{
    return runs_out() ? NULL : __real_malloc(size_bytes);
}

WRAPPER(void *, calloc, size_t count, size_t item_bytes)
{
    return runs_out() ? NULL : __real_calloc(count, item_bytes);
}

WRAPPER(void *, realloc, void *memory, size_t size_bytes)
{
    return runs_out() ? NULL : __real_realloc(memory, size_bytes);
}

WRAPPER(void *, reallocarray, void *memory, size_t count, size_t item_bytes)
{
    return runs_out() ? NULL : __real_reallocarray(memory, count, item_bytes);
}

WRAPPER(void *, aligned_alloc, size_t alignment, size_t size_bytes)
{
    return runs_out() ? NULL : __real_aligned_alloc(alignment, size_bytes);
}

WRAPPER(int, posix_memalign, void **memory, size_t alignment, size_t size_bytes)
{
    return runs_out() ? ENOMEM : __real_posix_memalign(memory, alignment, size_bytes);
}

WRAPPER(char *, strdup, const char *text)
{
    return runs_out() ? NULL : __real_strdup(text);
}

WRAPPER(char *, strndup, const char *text, size_t size_bytes)
{
    return runs_out() ? NULL : __real_strndup(text, size_bytes);
}

WRAPPER(void *, mmap, void *address, size_t size_bytes, int access, int flags, int file, off_t at)
{
    return runs_out() ? MAP_FAILED : __real_mmap(address, size_bytes, access, flags, file, at);
}

WRAPPER(int, memfd_create, const char *name, unsigned flags)
{
    return runs_out() ? -1 : __real_memfd_create(name, flags);
}

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
        void *(*run)(void *), void *context)
{
    return runs_out() ? EAGAIN : __real_pthread_create(thread, attributes, run, context);
}

static bool arena_runs_out(size_t count)
{
    return count > 0 && fuse_blows(FUSE_ARENA);
}

WRAPPER(void *, arena_alloc, struct arena *arena, size_t count, size_t item_bytes)
{
    return arena_runs_out(count) ? NULL : __real_arena_alloc(arena, count, item_bytes);
}

WRAPPER(void *, arena_copy, struct arena *arena, const void *items, size_t count, size_t item_bytes)
{
    return arena_runs_out(count) ? NULL : __real_arena_copy(arena, items, count, item_bytes);
}

WRAPPER(void *, arena_grow, struct arena *arena, void *items, size_t count, size_t item_bytes)
{
    return arena_runs_out(1) ? NULL : __real_arena_grow(arena, items, count, item_bytes);
}
