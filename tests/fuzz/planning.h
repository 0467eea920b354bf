/* Plans a program, checks that the device could launch the plan, and interprets a small one. */
#pragma once

#include "engine/plan/plan.h"

void planning_try(const struct program *program, const struct device_limits *limits);
