/* Lets a test have kernels cut into portions at any size. */
#pragma once

#include <stdlib.h>

#include "engine/backend/backend.h"

static inline void haste_apply(struct backend *backend)
{
    const char *cost = getenv("FUSEWIRE_PORTION_COST");
    if (cost)
        backend->shift_cost = backend->limits.portion_cost = strtod(cost, NULL);
}
