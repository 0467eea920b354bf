/* libuv aborts if it cannot grow a loop's table of descriptors, so its allocations never fail. */
#include <stdlib.h>
#include <uv.h>

__typeof__(malloc) __real_malloc;
__typeof__(realloc) __real_realloc;
__typeof__(calloc) __real_calloc;

__attribute__((constructor)) static void spare_libuv(void)
{
    uv_replace_allocator(__real_malloc, __real_realloc, __real_calloc, free);
}
