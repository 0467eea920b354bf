#include "engine/runtime/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Between pieces, so that launches which waited for the driver get their turn. */
#define PAUSE_US 50

struct region {
    size_t references; /* At 0 it is being destroyed. */
    struct tenant *tenant;
    struct list link;
    struct region_order *order; /* Until that has been answered. */
    fw_error failure;
    int descriptor;
    char *bytes;
    size_t size_bytes;
    size_t charged_bytes;
    size_t pinned_bytes;
    size_t unpinned_bytes;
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
    struct engine *engine = region->tenant->engine;
    struct backend *backend = engine->backend;
    char *start = region->bytes + region->pinned_bytes;
    const size_t size_bytes = backend_piece_bytes(start, region->size_bytes - region->pinned_bytes);
    if (fallocate(region->descriptor, 0, (off_t)region->pinned_bytes, (off_t)size_bytes) != 0)
        return system_error(region, error);
    if (backend->functions->pin_piece) {
        /* Pinning would fault the pages in as well, but with the driver's lock held. */
        madvise(start, size_bytes, MADV_POPULATE_WRITE);
        TRY(engine_observe(engine,
                           backend->functions->pin_piece(backend, start, size_bytes, error)));
    }
    region->pinned_bytes += size_bytes;
    return FW_OK;
}

/* Pages are pinned whole, so that is how they count. */
static size_t whole_pages_bytes(size_t size_bytes)
{
    const size_t page_bytes = (size_t)getpagesize();
    return ROUND_UP(size_bytes, page_bytes);
}

static fw_status check_room(size_t size_bytes, size_t held_bytes, size_t max_bytes,
                            const char *title, fw_error *error)
{
    if (size_bytes <= max_bytes &&
        whole_pages_bytes(size_bytes) <= max_bytes - MIN(held_bytes, max_bytes))
        return FW_OK;
    return error_set(error, FW_RESOURCE_EXHAUSTED,
                     "this needs %zu bytes of shared memory, and regions hold %zu of %s of %zu",
                     size_bytes, held_bytes, title, max_bytes);
}

static fw_status check_fit(const struct tenant *tenant, size_t size_bytes, fw_error *error)
{
    const struct engine *engine = tenant->engine;
    if (tenant->max_shared_bytes < engine->info.max_shared_bytes)
        TRY(check_room(size_bytes, tenant->shared_bytes_used, tenant->max_shared_bytes,
                       "the account's shared quota", error));
    return check_room(size_bytes, engine->shared_bytes_used, engine->info.max_shared_bytes,
                      "the limit", error);
}

/* A tenant's regions are made and destroyed in order, so what it freed has been given back. */
static fw_status charge(struct region *region, fw_error *error)
{
    struct tenant *tenant = region->tenant;
    TRY(check_fit(tenant, region->size_bytes, error));
    if (tenant->region_count >= tenant->max_regions)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the account is at its quota of %zu regions",
                         (size_t)tenant->max_regions);
    region->charged_bytes = whole_pages_bytes(region->size_bytes);
    tenant->region_count++;
    tenant->shared_bytes_used += region->charged_bytes;
    tenant->engine->shared_bytes_used += region->charged_bytes;
    return FW_OK;
}

static fw_status grow(struct region *region, fw_error *error)
{
    if (*region->order->cancelled)
        return error_set(error, FW_CANCELLED, "cancelled while its memory was being pinned");
    if (!region->bytes) {
        TRY(charge(region, error));
        TRY(map(region, error));
    }
    return pin_next_piece(region, error);
}

/* The steps return whether the region needs more of them. */

static bool step_to_make(struct region *region)
{
    if (grow(region, &region->failure) != FW_OK)
        region->references = 0;
    if (region->references == 0 || region->pinned_bytes < region->size_bytes)
        return true;
    struct region_order *order = region->order;
    region->order = NULL;
    *order->region = region;
    order->notify(order, NULL);
    return false;
}

static void destroy(struct region *region)
{
    struct tenant *tenant = region->tenant;
    if (region->bytes)
        munmap(region->bytes, region->size_bytes);
    if (region->descriptor >= 0)
        close(region->descriptor);
    tenant->region_count -= region->charged_bytes > 0;
    tenant->shared_bytes_used -= region->charged_bytes;
    tenant->engine->shared_bytes_used -= region->charged_bytes;
    if (region->order)
        region->order->notify(region->order, &region->failure);
    free(region);
}

static bool step_to_destroy(struct region *region)
{
    struct backend *backend = region->tenant->engine->backend;
    const size_t left_bytes = region->pinned_bytes - region->unpinned_bytes;
    if (left_bytes == 0 || !backend->functions->unpin_piece) {
        destroy(region);
        return false;
    }
    if (region->unpinned_bytes > 0)
        usleep(PAUSE_US);
    char *start = region->bytes + region->unpinned_bytes;
    backend->functions->unpin_piece(backend, start);
    region->unpinned_bytes += backend_piece_bytes(start, left_bytes);
    return true;
}

static void take_turn(struct job *job)
{
    struct tenant *tenant = CONTAINER_OF(job, struct tenant, turn);
    struct engine *engine = tenant->engine;
    pthread_mutex_lock(&engine->tenants_lock);
    struct region *region = LIST_SHIFT_ITEM(&tenant->chores, struct region, link);
    pthread_mutex_unlock(&engine->tenants_lock);

    const bool needs_more = region->references > 0 ? step_to_make(region) : step_to_destroy(region);

    pthread_mutex_lock(&engine->tenants_lock);
    if (needs_more)
        list_prepend(&tenant->chores, &region->link);
    const bool has_more = !list_is_empty(&tenant->chores);
    tenant->awaits_turn = has_more;
    pthread_mutex_unlock(&engine->tenants_lock);
    if (has_more)
        workers_submit(&engine->steward, job, take_turn);
}

static void add_chore(struct region *region)
{
    struct tenant *tenant = region->tenant;
    pthread_mutex_lock(&tenant->engine->tenants_lock);
    list_append(&tenant->chores, &region->link);
    const bool was_waiting = tenant->awaits_turn;
    tenant->awaits_turn = true;
    pthread_mutex_unlock(&tenant->engine->tenants_lock);
    if (!was_waiting)
        workers_submit(&tenant->engine->steward, &tenant->turn, take_turn);
}

static fw_status accept_order(struct region_order *order, fw_error *error)
{
    const struct tenant *tenant = order->tenant;
    if (order->size_bytes > MIN(tenant->max_shared_bytes, tenant->engine->info.max_shared_bytes))
        TRY(check_fit(tenant, order->size_bytes, error));
    struct region *region = malloc(sizeof *region);
    if (!region)
        return error_no_memory(error);
    *region = (struct region){
        .references = 1,
        .tenant = order->tenant,
        .order = order,
        .descriptor = -1,
        .size_bytes = order->size_bytes,
    };
    add_chore(region);
    return FW_OK;
}

void region_order_place(struct region_order *order)
{
    fw_error error;
    if (accept_order(order, &error) != FW_OK)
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
        add_chore(region);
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
