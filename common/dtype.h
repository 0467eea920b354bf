/* Element types, shapes, and the sizes that follow from them. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define DTYPE_COUNT (FW_FLOAT64 + 1)

enum dtype_kind {
    KIND_BOOL,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT,
};

enum dtype_kind dtype_kind(fw_dtype dtype);
bool dtype_from_name(struct span name, fw_dtype *dtype);

/* The type that arithmetic on `dtype` is done in: float32 for the 16-bit floats. */
fw_dtype dtype_computed(fw_dtype dtype);

/* Sizes past `rank` are zero, so that shapes can be compared and hashed as bytes. */
struct shape {
    int64_t rank;
    int64_t sizes[FW_MAX_RANK];
};

struct tensor_type {
    fw_dtype dtype;
    struct shape shape;
};

/* Refuses negative sizes, and shapes whose nonzero sizes multiply to more than 2^59. Counts,
 * strides and byte sizes of a shape that passes cannot overflow. */
fw_status shape_check(const struct shape *shape, fw_error *error);

bool shape_equal(const struct shape *a, const struct shape *b);

/* Fills the strides of C order, in elements. */
void shape_strides(const int64_t *sizes, int64_t rank, int64_t *strides);
int64_t shape_count(const struct shape *shape);
size_t tensor_type_bytes(const struct tensor_type *type);

bool tensor_type_equal(const struct tensor_type *a, const struct tensor_type *b);

/* Fails with "WHAT is ..., not ...". */
fw_status tensor_type_mismatch(const struct tensor_type *actual, const struct tensor_type *expected,
                               const char *what, fw_error *error);

struct shape_text {
    char text[FW_MAX_RANK * sizeof "-9223372036854775808, " + sizeof "()"];
};

/* As NumPy prints it: (), (3,), (2, 3). Use as `shape_print(shape).text` within one expression. */
struct shape_text shape_print(const struct shape *shape);
