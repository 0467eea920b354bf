/* Tensors in the command's own memory. */
#pragma once

#include "client/include/fusewire.h"
#include "common/dtype.h"

/* A zeroed array owns nothing. */
struct array {
    fw_tensor tensor;
    void *mapping; /* Holds the data: fresh pages, or a file, which is read-only. */
    size_t mapping_bytes;
};

/* Checks the shape and fills in all but the data. */
fw_status array_describe(struct array *array, const struct tensor_type *type, fw_error *error);

/* Gives a described array zeroed data, which starts at `mapping`. */
fw_status array_allocate(struct array *array, fw_error *error);

/* Gives a described array random data: floats in [0, 1), integers in [0, 100). */
fw_status array_randomize(struct array *array, uint64_t seed, fw_error *error);

/* Releases the data and keeps the description. */
void array_free(struct array *array);

struct shape array_shape(const fw_tensor *tensor);
size_t array_count(const fw_tensor *tensor);
