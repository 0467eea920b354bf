#include "client/library/mappings.h"

#include <errno.h>
#include <sys/mman.h>

fw_status mappings_add(struct mappings *mappings, uint64_t region, int descriptor,
                       size_t size_bytes, void **bytes, fw_error *error)
{
    if (mappings->count == WIRE_MAX_REGIONS)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the client is at its limit of %d regions",
                         WIRE_MAX_REGIONS);
    if (descriptor < 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the shared memory's descriptor did not arrive; are too many files open?");
    /* The pages exist already, and mapping them all at once is quicker than a fault for each. */
    char *mapped =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (mapped == MAP_FAILED)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot map %zu bytes of shared memory: %s",
                         size_bytes, strerror(errno));
    mappings->entries[mappings->count++] = (struct mapping){mapped, size_bytes, region};
    *bytes = mapped;
    return FW_OK;
}

struct mapping *mappings_find(struct mappings *mappings, const void *bytes)
{
    for (size_t i = 0; i < mappings->count; i++) {
        if (mappings->entries[i].bytes == bytes)
            return &mappings->entries[i];
    }
    return NULL;
}

void mappings_remove(struct mappings *mappings, struct mapping *mapping)
{
    munmap(mapping->bytes, mapping->size_bytes);
    *mapping = mappings->entries[--mappings->count];
}

void mappings_clear(struct mappings *mappings)
{
    while (mappings->count > 0)
        mappings_remove(mappings, mappings->entries);
}

bool mappings_locate(const struct mappings *mappings, struct span data, struct wire_place *place)
{
    for (size_t i = 0; i < mappings->count; i++) {
        const struct mapping *mapping = &mappings->entries[i];
        const uintptr_t offset_bytes = (uintptr_t)data.bytes - (uintptr_t)mapping->bytes;
        if (offset_bytes < mapping->size_bytes && data.size <= mapping->size_bytes - offset_bytes) {
            *place = (struct wire_place){mapping->region, offset_bytes};
            return offset_bytes % WIRE_REGION_ALIGNMENT == 0;
        }
    }
    return false;
}
