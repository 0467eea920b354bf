/* Brings an array's data into little-endian C order. */
#pragma once

#include "client/command/files/array.h"

fw_status layout_from_fortran(struct array *array, fw_error *error);

/* In place, so the data must come from array_allocate. */
void layout_swap_bytes(struct array *array);
