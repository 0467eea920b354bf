// The one header that emitted kernels include. It uses nothing from the CUDA toolkit, whose own
// headers would take longer to compile than most kernels do.
#pragma once

#include "intrinsics.cuh"

#include "centered.cuh"
#include "division.cuh"
#include "meeting.cuh"
#include "memory.cuh"
#include "operations.cuh"
#include "positions.cuh"
#include "reducers.cuh"
#include "scan.cuh"
#include "staging.cuh"
#include "team.cuh"
#include "types.cuh"
