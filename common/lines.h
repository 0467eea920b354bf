#pragma once

#include <stdio.h>

#include "common/error.h"

/* `line` has its line end, if any, and then a terminator. It may be changed, and does not last. */
typedef fw_status line_fn(void *context, char *line, size_t size_bytes, fw_error *error);

/* Passes on each line, less a byte order mark, until one fails. The error then has its number.
 * It also fails if the file cannot be read to its end. */
fw_status lines_read(FILE *file, line_fn *take, void *context, fw_error *error);
