#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Appends a step's source to `trapped`, with a trap as its kernel's first statement. */
fw_status trap_insert(const char *source, struct buffer *trapped, fw_error *error);
