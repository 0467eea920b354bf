// What every emitted kernel includes; it adds the other headers if it needs them. They use nothing
// from the CUDA toolkit, whose own headers would take longer to compile than most kernels do.
#pragma once

#include "intrinsics.cuh"

#include "memory.cuh"
#include "operations.cuh"
#include "portion.h"
#include "positions.cuh"
#include "reducers.cuh"
#include "team.cuh"
#include "types.cuh"
