/* Chooses among the instruction sets that the loops are compiled for. */
#pragma once

#include "engine/backend/cpu/loops/loops.h"

/* The same on every call. */
const struct loops *processor_loops(void);
