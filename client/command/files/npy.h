/* NumPy's .npy files. */
#pragma once

#include <stdio.h>

#include "client/command/files/array.h"

/* Reads a file or a pipe ("-" is standard input) into little-endian C order. A regular file that
 * is in that order already is mapped, not copied. Without `with_data`, the data may be left out. On
 * failure there is nothing to free. */
fw_status npy_read(const char *path, bool with_data, struct array *array, fw_error *error);

/* The format has no bfloat16, so that is widened to float32, which is exact. Returns false, with
 * errno set, if a write fails. */
bool npy_write(FILE *file, const fw_tensor *tensor);
