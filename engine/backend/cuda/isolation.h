/* NVRTC in processes of its own. Its callback for stopping is asked only between phases, and one of
 * these can take seconds. */
#pragma once

#include "engine/backend/isolated/isolated.h"
#include "engine/plan/plan.h"

#define CUDA_EMPTY_KERNEL "extern \"C\" __global__ void " PLAN_KERNEL_NAME "() {}"

/* As cuda_compiler_open. */
fw_status cuda_isolated_open(int architecture, struct isolated_compiler **compiler,
                             fw_error *error);
