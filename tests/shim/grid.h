/* Runs a kernel's grid on the calling thread: block after block, with a fiber for each thread. */
#pragma once

#include "common/error.h"
#include "engine/backend/backend.h"
#include "tests/shim/intrinsics.h"

#define GRID_MAX_THREADS 128
#define GRID_MAX_CLUSTER 4

/* Fails if threads disagree about a barrier or a shuffle. Calls from several threads take turns. */
fw_status grid_run(const struct shim_kernel *kernel, const struct launch *launch, fw_error *error);
