/* What the caches keep for one account. A zeroed one is ready. It must outlive the caches. */
#pragma once

#include <stdatomic.h>

#include "engine/threads/shares.h"

/* Each has threads of its own, so that a kernel on disk does not queue behind compiles. */
enum build_stage {
    BUILD_PLAN,
    BUILD_READ,
    BUILD_COMPILE,
    BUILD_STAGES,
};

struct cache_account {
    /* A build that several accounts wait for counts for the one whose turn it took. */
    _Atomic uint64_t plans_built;
    _Atomic uint64_t kernels_compiled;
    _Atomic uint64_t kernels_read_from_disk;

    struct share shares[BUILD_STAGES];
};
