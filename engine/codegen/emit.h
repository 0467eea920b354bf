/* The emitter: a kernel and its schedule become CUDA source and the arguments to launch it with. */
#pragma once

#include "engine/codegen/schedule.h"

/* The step lives in `arena` and points to the kernel. Blocks that share a row meet at byte
 * `scratch_at` of the workspace. */
fw_status emit_step(struct step *step, const struct kernel *kernel, const struct schedule *schedule,
                    size_t scratch_at, struct arena *arena, fw_error *error);
