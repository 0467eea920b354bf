/* The regions that a client shares with its daemon. A zeroed table is empty and ready. */
#pragma once

#include "protocol/limits.h"
#include "protocol/tensor.h"

struct mappings {
    struct mapping {
        char *bytes;
        size_t size_bytes;
        uint64_t region;
    } entries[WIRE_MAX_REGIONS];
    size_t count;
};

/* Maps the region's memfd, which stays the caller's. */
fw_status mappings_add(struct mappings *mappings, uint64_t region, int descriptor,
                       size_t size_bytes, void **bytes, fw_error *error);

/* The mapping that starts there, or NULL. */
struct mapping *mappings_find(struct mappings *mappings, const void *bytes);
void mappings_remove(struct mappings *mappings, struct mapping *mapping);
void mappings_clear(struct mappings *mappings);

/* True if the daemon can reach the data where it lies. */
bool mappings_locate(const struct mappings *mappings, struct span data, struct wire_place *place);
