/* The planner: a program and the types of its inputs become a plan. */
#pragma once

#include <stdatomic.h>

#include "engine/plan/plan.h"

/* The plan borrows nothing from the program. After a failure there is nothing to free. It ends soon
 * with FW_CANCELLED once `*stop` is true, unless that is NULL. */
fw_status plan_build(struct plan *plan, const struct program *program,
                     const struct device_limits *limits, const atomic_bool *stop, fw_error *error);
