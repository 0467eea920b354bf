/* The emitter: a kernel and its schedule become CUDA source and the arguments to launch it with. */
#pragma once

#include "engine/schedule/schedule.h"

struct emit_options {
    size_t scratch_at; /* The byte of the workspace where blocks that share a row meet. */
    bool is_batched;   /* Several runs may share a launch. */
};

/* The step lives in `arena` and points to the kernel. */
fw_status emit_step(struct step *step, const struct kernel *kernel, const struct schedule *schedule,
                    struct emit_options options, struct arena *arena, fw_error *error);
