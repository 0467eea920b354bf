#include "common/dtype.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_ELEMENTS (INT64_C(1) << 59)

static const struct {
    const char *name;
    enum dtype_kind kind;
    size_t size_bytes;
} dtypes[DTYPE_COUNT] = {
#define ROW(id, name, kind, size_bytes) [FW_##id] = {name, KIND_##kind, size_bytes},
    FW_DTYPE_TABLE(ROW)
#undef ROW
};

const char *fw_dtype_name(fw_dtype dtype)
{
    return (size_t)dtype < DTYPE_COUNT ? dtypes[dtype].name : "unknown";
}

size_t fw_dtype_size(fw_dtype dtype)
{
    return (size_t)dtype < DTYPE_COUNT ? dtypes[dtype].size_bytes : 0;
}

enum dtype_kind dtype_kind(fw_dtype dtype)
{
    return dtypes[dtype].kind;
}

bool dtype_from_name(struct span name, fw_dtype *dtype)
{
    for (size_t i = 0; i < DTYPE_COUNT; i++) {
        if (span_is(name, dtypes[i].name)) {
            *dtype = (fw_dtype)i;
            return true;
        }
    }
    return false;
}

fw_dtype dtype_computed(fw_dtype dtype)
{
    return dtype == FW_FLOAT16 || dtype == FW_BFLOAT16 ? FW_FLOAT32 : dtype;
}

fw_status shape_check(const struct shape *shape, fw_error *error)
{
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t size = shape->sizes[i];
        if (size < 0)
            return error_set(error, FW_INVALID_ARGUMENT, "shape %s has a negative size",
                             shape_print(shape).text);
        if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > MAX_ELEMENTS))
            return error_set(error, FW_INVALID_ARGUMENT, "shape %s has more than 2^59 elements",
                             shape_print(shape).text);
    }
    return FW_OK;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof a->sizes[0]) == 0;
}

int64_t shape_count(const struct shape *shape)
{
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        count *= shape->sizes[i];
    return count;
}

size_t tensor_type_bytes(const struct tensor_type *type)
{
    return (size_t)shape_count(&type->shape) * fw_dtype_size(type->dtype);
}

struct shape_text shape_print(const struct shape *shape)
{
    struct shape_text printed = {"("};
    char *out = printed.text + 1;
    for (int i = 0; i < shape->rank; i++)
        out += sprintf(out, "%s%" PRId64, i > 0 ? ", " : "", shape->sizes[i]);
    sprintf(out, "%s)", shape->rank == 1 ? "," : "");
    return printed;
}

void shape_strides(const int64_t *sizes, int64_t rank, int64_t *strides)
{
    for (int64_t i = rank - 1, stride = 1; i >= 0; stride *= sizes[i--])
        strides[i] = stride;
}

bool tensor_type_equal(const struct tensor_type *a, const struct tensor_type *b)
{
    return a->dtype == b->dtype && shape_equal(&a->shape, &b->shape);
}

fw_status tensor_type_mismatch(const struct tensor_type *actual, const struct tensor_type *expected,
                               const char *what, fw_error *error)
{
    return error_set(error, FW_INVALID_ARGUMENT, "%s is %s of shape %s, not %s of shape %s", what,
                     fw_dtype_name(actual->dtype), shape_print(&actual->shape).text,
                     fw_dtype_name(expected->dtype), shape_print(&expected->shape).text);
}
