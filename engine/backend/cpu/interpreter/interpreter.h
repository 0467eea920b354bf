/* Runs a step's kernel on the calling thread, with the help of the crew if it is long. */
#pragma once

#include <stdatomic.h>

#include "engine/plan/plan.h"

/* `arguments` comes from step_bind. Once `*stop` is true, ends soon with FW_CANCELLED. */
fw_status interpreter_run(const struct step *step, const void *arguments, const atomic_bool *stop,
                          fw_error *error);
