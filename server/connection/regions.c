#include "server/connection/regions.h"

#include <stdlib.h>

#include "protocol/limits.h"

fw_status regions_reserve(struct regions *regions, size_t unsent_count, fw_error *error)
{
    if (MAX(regions->count, unsent_count) + regions->reserved_count >= WIRE_MAX_REGIONS)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the connection is at its limit of %d regions", WIRE_MAX_REGIONS);
    if (!regions->entries)
        regions->entries = calloc(WIRE_MAX_REGIONS, sizeof *regions->entries);
    if (!regions->entries)
        return error_no_memory(error);
    regions->reserved_count++;
    return FW_OK;
}

uint64_t regions_add(struct regions *regions, struct region *region)
{
    regions->entries[regions->count++] =
        (struct numbered_region){++regions->last_number, region_retain(region)};
    return regions->last_number;
}

static fw_status find_entry(const struct regions *regions, uint64_t number,
                            struct numbered_region **entry, fw_error *error)
{
    for (size_t i = 0; i < regions->count; i++) {
        *entry = &regions->entries[i];
        if ((*entry)->number == number)
            return FW_OK;
    }
    return error_set(error, FW_NOT_FOUND, "this connection has no region %ju", (uintmax_t)number);
}

fw_status regions_remove(struct regions *regions, uint64_t number, fw_error *error)
{
    struct numbered_region *entry;
    TRY(find_entry(regions, number, &entry, error));
    region_release(entry->region);
    *entry = regions->entries[--regions->count];
    return FW_OK;
}

void regions_clear(struct regions *regions)
{
    for (; regions->count > 0; regions->count--)
        region_release(regions->entries[regions->count - 1].region);
    free(regions->entries);
    regions->entries = NULL;
}

fw_status regions_find(const struct regions *regions, uint64_t number, struct region **region,
                       fw_error *error)
{
    struct numbered_region *entry;
    TRY(find_entry(regions, number, &entry, error));
    *region = region_retain(entry->region);
    return FW_OK;
}

fw_status regions_locate(const struct region *region, struct wire_tensor *tensor, fw_error *error)
{
    const size_t size_bytes = tensor_type_bytes(&tensor->type);
    const size_t region_end = region_size_bytes(region);
    const uint64_t offset_bytes = tensor->place.offset_bytes;
    if (offset_bytes > region_end || size_bytes > region_end - offset_bytes)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "%s of shape %s needs %zu bytes at offset %ju, but region %ju has %zu",
                         fw_dtype_name(tensor->type.dtype), shape_print(&tensor->type.shape).text,
                         size_bytes, (uintmax_t)offset_bytes, (uintmax_t)tensor->place.region,
                         region_end);
    tensor->data = (struct span){region_bytes(region) + offset_bytes, size_bytes};
    return FW_OK;
}
