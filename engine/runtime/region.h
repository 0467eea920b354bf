/* Host memory that is shared with a client and pinned for the device. Making it and giving it back
 * both take long, so the engine's steward does them, a piece for each tenant in turn. */
#pragma once

#include "engine/runtime/runtime.h"

/* `notify` is called once, from any thread, with NULL if `*region` has been filled. */
struct region_order {
    struct tenant *tenant;
    size_t size_bytes;
    struct region **region;
    const atomic_bool *cancelled;
    void (*notify)(struct region_order *order, const fw_error *error);
};

void region_order_place(struct region_order *order);
