#include "client/command/files/array.h"

#include <sys/mman.h>

#include "common/half.h"

#define RANDOM_INTEGER_LIMIT 100

fw_status array_describe(struct array *array, const struct tensor_type *type, fw_error *error)
{
    TRY(shape_check(&type->shape, error));
    *array = (struct array){.tensor = {.dtype = type->dtype, .rank = (int)type->shape.rank}};
    memcpy(array->tensor.shape, type->shape.sizes, sizeof array->tensor.shape);
    return FW_OK;
}

fw_status array_allocate(struct array *array, fw_error *error)
{
    const size_t size_bytes = MAX(fw_tensor_bytes(&array->tensor), 1);
    void *mapping =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "no host memory for %zu bytes", size_bytes);
    madvise(mapping, size_bytes, MADV_HUGEPAGE);
    array->tensor.data = array->mapping = mapping;
    array->mapping_bytes = size_bytes;
    return FW_OK;
}

void array_free(struct array *array)
{
    if (array->mapping)
        munmap(array->mapping, array->mapping_bytes);
    array->tensor.data = array->mapping = NULL;
}

struct shape array_shape(const fw_tensor *tensor)
{
    struct shape shape = {.rank = tensor->rank};
    memcpy(shape.sizes, tensor->shape, (size_t)tensor->rank * sizeof shape.sizes[0]);
    return shape;
}

size_t array_count(const fw_tensor *tensor)
{
    return fw_tensor_bytes(tensor) / fw_dtype_size(tensor->dtype);
}

static uint64_t splitmix64(uint64_t counter)
{
    uint64_t bits = counter * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* With no more digits than its format holds, a fraction cannot round up to 1. */
static double fraction(uint64_t bits, int digits)
{
    return (double)(int64_t)(bits >> (64 - digits)) / (double)(INT64_C(1) << digits);
}

/* The element is in the low bytes of the result. */
static uint64_t random_element(fw_dtype dtype, uint64_t bits)
{
    switch (dtype) {
    case FW_BOOL:
        return bits >> 63;
    case FW_FLOAT16:
        return float16_narrow((float)fraction(bits, 11));
    case FW_BFLOAT16:
        return bfloat16_narrow((float)fraction(bits, 8));
    case FW_FLOAT32:
        return float_to_bits((float)fraction(bits, 24));
    case FW_FLOAT64:
        memcpy(&bits, &(double){fraction(bits, 53)}, sizeof bits);
        return bits;
    default:
        return (bits >> 32) * RANDOM_INTEGER_LIMIT >> 32;
    }
}

fw_status array_randomize(struct array *array, uint64_t seed, fw_error *error)
{
    TRY(array_allocate(array, error));
    const fw_dtype dtype = array->tensor.dtype;
    const size_t element_bytes = fw_dtype_size(dtype);
    const size_t size_bytes = fw_tensor_bytes(&array->tensor);
    char *data = array->mapping;
    uint64_t counter = splitmix64(seed + 1);

    for (size_t at = 0; at < size_bytes; at += element_bytes) {
        const uint64_t element = random_element(dtype, splitmix64(++counter));
        /* A whole word is one store, and the next element overwrites the excess. */
        if (size_bytes - at >= sizeof element)
            memcpy(data + at, &element, sizeof element);
        else
            memcpy(data + at, &element, element_bytes);
    }
    return FW_OK;
}
