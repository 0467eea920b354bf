/* A connection's shared memory, by the numbers that its client knows. A zeroed table is empty. */
#pragma once

#include "engine/engine.h"
#include "protocol/tensor.h"

struct regions {
    struct numbered_region {
        uint64_t number;
        struct region *region;
    } * entries;
    size_t count;
    size_t reserved_count; /* For allocs in flight. */
    uint64_t last_number;
};

/* Sets a place aside, for regions_add or until `reserved_count` is lowered. `unsent_count` regions
 * count against the limit besides those in the table. */
fw_status regions_reserve(struct regions *regions, size_t unsent_count, fw_error *error);

/* Retains the region, and returns its number. */
uint64_t regions_add(struct regions *regions, struct region *region);
fw_status regions_remove(struct regions *regions, uint64_t number, fw_error *error);
void regions_clear(struct regions *regions);

/* The caller releases `*region`. */
fw_status regions_find(const struct regions *regions, uint64_t number, struct region **region,
                       fw_error *error);

/* Points `tensor->data` at the tensor's place in its region, if it fits there. */
fw_status regions_locate(const struct region *region, struct wire_tensor *tensor, fw_error *error);
