/* What the caches keep for one account. A zeroed one is ready. It must outlive the caches. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Each build counts for the account whose request caused it. */
struct cache_account {
    _Atomic uint64_t plans_built;
    _Atomic uint64_t kernels_compiled;
    _Atomic uint64_t kernels_read_from_disk;
};
