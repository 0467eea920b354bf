#include "engine/runtime/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Between pieces, so that launches which waited for the driver get their turn. */
#define PAUSE_US 50

struct region {
    size_t references;
    struct engine *engine;
    struct job job;
    int descriptor;
    char *bytes;
    size_t size_bytes;
    size_t pinned_bytes;
};

static fw_status system_error(const struct region *region, fw_error *error)
{
    return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot make %zu bytes of shared memory: %s",
                     region->size_bytes, strerror(errno));
}

/* Sealed, or the client could shrink the file and so crash whoever touches what is gone. */
static fw_status map(struct region *region, fw_error *error)
{
    region->descriptor = memfd_create("fusewire", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (region->descriptor < 0 || ftruncate(region->descriptor, (off_t)region->size_bytes) != 0 ||
        fcntl(region->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return system_error(region, error);
    void *bytes =
        mmap(NULL, region->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, region->descriptor, 0);
    if (bytes == MAP_FAILED)
        return system_error(region, error);
    region->bytes = bytes;
    return FW_OK;
}

static fw_status pin_next_piece(struct region *region, fw_error *error)
{
    struct backend *backend = region->engine->backend;
    char *start = region->bytes + region->pinned_bytes;
    const size_t size_bytes = backend_piece_bytes(start, region->size_bytes - region->pinned_bytes);
    if (fallocate(region->descriptor, 0, (off_t)region->pinned_bytes, (off_t)size_bytes) != 0)
        return system_error(region, error);
    if (backend->functions->pin_piece) {
        /* Pinning would fault the pages in as well, but with the driver's lock held. */
        madvise(start, size_bytes, MADV_POPULATE_WRITE);
        TRY(engine_observe(region->engine,
                           backend->functions->pin_piece(backend, start, size_bytes, error)));
    }
    region->pinned_bytes += size_bytes;
    return FW_OK;
}

static void unpin(struct region *region)
{
    struct backend *backend = region->engine->backend;
    for (size_t done = 0; backend->functions->unpin_piece && done < region->pinned_bytes;) {
        if (done > 0)
            usleep(PAUSE_US);
        backend->functions->unpin_piece(backend, region->bytes + done);
        done += backend_piece_bytes(region->bytes + done, region->pinned_bytes - done);
    }
}

/* Pages are pinned whole, so that is how they count. */
static size_t charged_bytes(size_t size_bytes)
{
    const size_t page_bytes = (size_t)getpagesize();
    return ROUND_UP(size_bytes, page_bytes);
}

static void destroy(struct job *job)
{
    struct region *region = CONTAINER_OF(job, struct region, job);
    unpin(region);
    if (region->bytes)
        munmap(region->bytes, region->size_bytes);
    if (region->descriptor >= 0)
        close(region->descriptor);
    region->engine->shared_bytes_used -= charged_bytes(region->size_bytes);
    free(region);
}

static fw_status fill(struct region *region, const atomic_bool *cancelled, fw_error *error)
{
    TRY(map(region, error));
    while (region->pinned_bytes < region->size_bytes) {
        if (*cancelled)
            return error_set(error, FW_CANCELLED, "cancelled while its memory was being pinned");
        TRY(pin_next_piece(region, error));
    }
    return FW_OK;
}

static fw_status check_fit(const struct region_order *order, size_t held_bytes, fw_error *error)
{
    const size_t max_bytes = order->engine->info.max_shared_bytes;
    if (order->size_bytes > max_bytes || charged_bytes(order->size_bytes) > max_bytes - held_bytes)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "this needs %zu bytes of shared memory, and regions hold %zu of the "
                         "limit of %zu",
                         order->size_bytes, (size_t)order->engine->shared_bytes_used, max_bytes);
    return FW_OK;
}

/* One thread makes and destroys regions in order, so what was freed before has been given back. */
static fw_status create(const struct region_order *order, fw_error *error)
{
    struct engine *engine = order->engine;
    TRY(check_fit(order, engine->shared_bytes_used, error));
    struct region *region = malloc(sizeof *region);
    if (!region)
        return error_no_memory(error);
    *region = (struct region){.references = 1, .engine = engine, .size_bytes = order->size_bytes};
    engine->shared_bytes_used += charged_bytes(order->size_bytes);

    const fw_status status = fill(region, order->cancelled, error);
    if (status == FW_OK)
        *order->region = region;
    else
        destroy(&region->job);
    return status;
}

static void carry_out(struct job *job)
{
    struct region_order *order = CONTAINER_OF(job, struct region_order, job);
    fw_error error;
    order->notify(order, create(order, &error) == FW_OK ? NULL : &error);
}

void region_order_place(struct region_order *order)
{
    fw_error error;
    if (check_fit(order, 0, &error) == FW_OK)
        workers_submit(&order->engine->pinner, &order->job, carry_out);
    else
        order->notify(order, &error);
}

struct region *region_retain(struct region *region)
{
    if (region)
        region->references++;
    return region;
}

void region_release(struct region *region)
{
    if (region && --region->references == 0)
        workers_submit(&region->engine->pinner, &region->job, destroy);
}

char *region_bytes(const struct region *region)
{
    return region->bytes;
}

size_t region_size_bytes(const struct region *region)
{
    return region->size_bytes;
}

int region_take_descriptor(struct region *region)
{
    const int descriptor = region->descriptor;
    region->descriptor = -1;
    return descriptor;
}
