/* A file that the user names for reading. */
#pragma once

#include <stdio.h>

#include "common/error.h"

/* Whether `path` is "-", for standard input. */
bool input_file_is_standard(const char *path);

/* Opens the file for `reader`, and names it in any error. */
fw_status input_file_read(const char *path,
                          fw_status (*reader)(FILE *file, void *context, fw_error *error),
                          void *context, fw_error *error);

/* For a reader: the error that errno stands for. */
fw_status input_file_failure(fw_error *error);
