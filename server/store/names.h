#pragma once

#include "common/macros.h"
#include "common/span.h"

/* Orders names as strcmp would. */
static inline int names_compare(struct span a, struct span b)
{
    const int order = memcmp(a.bytes, b.bytes, MIN(a.size, b.size));
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}
