/* The header of a .npy file: a Python dict that gives the dtype, the order and the shape. */
#pragma once

#include "common/buffer.h"
#include "common/dtype.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_BYTES (sizeof NPY_MAGIC - 1)

struct npy_header {
    struct tensor_type type; /* The shape is unchecked. */
    bool big_endian;
    bool fortran_order;
};

/* Parses the dict alone. */
fw_status npy_header_parse(const char *text, struct npy_header *header, fw_error *error);

/* Appends everything that precedes the data. The dtype must not be bfloat16. */
void npy_header_format(struct buffer *out, const struct tensor_type *type);
