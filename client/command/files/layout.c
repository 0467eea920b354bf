#include "client/command/files/layout.h"

#include <byteswap.h>

/* Elements along a side. A tile stays in the first-level cache. */
#define TILE 64

/* Calls an inline function with a constant last argument, so that its copies become moves. */
#define WITH_ELEMENT_BYTES(size, function, ...) \
    ((size) == 8   ? function(__VA_ARGS__, 8)   \
     : (size) == 4 ? function(__VA_ARGS__, 4)   \
     : (size) == 2 ? function(__VA_ARGS__, 2)   \
                   : function(__VA_ARGS__, 1))

/* Fortran order runs along the first axis and C order along the last, so the conversion is one
 * transposition of those two for each index into the axes between them. Steps are in elements. */
struct plane {
    size_t rows, columns;
    size_t to_row_step, from_column_step;
    size_t element_bytes;
};

static inline void gather_row(char *to, const char *tile, size_t columns, size_t size)
{
    for (size_t column = 0; column < columns; column++)
        memcpy(to + column * size, tile + column * TILE * size, size);
}

/* Through a buffer: where a step is a power of two, a tile's lines would evict each other. */
static void transpose_tile(char *to, const char *from, struct plane plane, size_t top, size_t left)
{
    char tile[sizeof(uint64_t) * TILE * TILE];
    const size_t size = plane.element_bytes;
    const size_t rows = MIN(TILE, plane.rows - top);
    const size_t columns = MIN(TILE, plane.columns - left);
    for (size_t i = 0; i < columns; i++)
        memcpy(tile + i * TILE * size, from + ((left + i) * plane.from_column_step + top) * size,
               rows * size);
    for (size_t i = 0; i < rows; i++)
        WITH_ELEMENT_BYTES(size, gather_row, to + ((top + i) * plane.to_row_step + left) * size,
                           tile + i * size, columns);
}

/* In the source's order, because a mapped file has small pages. */
static void transpose_plane(char *to, const char *from, struct plane plane)
{
    for (size_t left = 0; left < plane.columns; left += TILE) {
        for (size_t top = 0; top < plane.rows; top += TILE)
            transpose_tile(to, from, plane, top, left);
    }
}

/* The position in Fortran order of the plane that is `index` in C order. */
static size_t fortran_plane_index(const struct shape *shape, size_t index)
{
    size_t position = 0;
    for (int64_t axis = shape->rank - 2; axis > 0; axis--) {
        const size_t size = (size_t)shape->sizes[axis];
        position = position * size + index % size;
        index /= size;
    }
    return position;
}

static struct shape without_unit_axes(const fw_tensor *tensor)
{
    struct shape shape = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] != 1)
            shape.sizes[shape.rank++] = tensor->shape[axis];
    }
    return shape;
}

fw_status layout_from_fortran(struct array *array, fw_error *error)
{
    const struct shape shape = without_unit_axes(&array->tensor);
    const size_t count = array_count(&array->tensor);
    if (shape.rank < 2 || count == 0)
        return FW_OK;
    struct array ordered = {.tensor = array->tensor};
    TRY(array_allocate(&ordered, error));

    const size_t rows = (size_t)shape.sizes[0];
    const size_t columns = (size_t)shape.sizes[shape.rank - 1];
    const size_t size = fw_dtype_size(array->tensor.dtype);
    const struct plane plane = {rows, columns, count / rows, count / columns, size};
    const char *from = array->tensor.data;
    for (size_t i = 0; i < count / rows / columns; i++)
        transpose_plane((char *)ordered.mapping + i * columns * size,
                        from + fortran_plane_index(&shape, i) * rows * size, plane);
    array_free(array);
    *array = ordered;
    return FW_OK;
}

static inline void swap_elements(char *data, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t element = 0;
        memcpy(&element, data + i * size, size);
        element = bswap_64(element) >> (64 - 8 * size);
        memcpy(data + i * size, &element, size);
    }
}

void layout_swap_bytes(struct array *array)
{
    const size_t size = fw_dtype_size(array->tensor.dtype);
    WITH_ELEMENT_BYTES(size, swap_elements, array->mapping, array_count(&array->tensor));
}
