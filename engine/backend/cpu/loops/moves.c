/* Moves elements between tensors and blocks. */
#include "common/half.h"
#include "engine/backend/cpu/loops/loops.h"

/* Calls `function` with the size of an element as a constant, so that each memcpy is one move. */
#define BY_SIZE(element_bytes, function, ...) \
    switch (element_bytes) {                  \
    case 1:                                   \
        function(1, __VA_ARGS__);             \
        break;                                \
    case 2:                                   \
        function(2, __VA_ARGS__);             \
        break;                                \
    case 4:                                   \
        function(4, __VA_ARGS__);             \
        break;                                \
    default:                                  \
        function(8, __VA_ARGS__);             \
    }

/* The same places in one row, if they are evenly spaced. */
static struct lattice straighten(struct lattice lattice)
{
    if (lattice.width == 1)
        lattice.step = lattice.pitch;
    if (lattice.pitch == lattice.step * (int64_t)lattice.width) {
        lattice.width *= lattice.rows;
        lattice.rows = 1;
    }
    return lattice;
}

SPECIALIZED void gather_rows(int64_t size, int64_t step, char *restrict block,
                             const char *restrict tensor, struct lattice lattice)
{
    const int64_t width = (int64_t)lattice.width;
    for (int64_t row = 0; row < (int64_t)lattice.rows; row++, block += width * size) {
        const char *from = tensor + (lattice.first + row * lattice.pitch) * size;
        for (int64_t i = 0; i < width; i++)
            memcpy(block + i * size, from + i * step * size, (size_t)size);
    }
}

/* With a small constant step, the compiler loads whole vectors and shuffles them. */
SPECIALIZED void gather_by_step(int64_t size, void *block, const void *tensor,
                                struct lattice lattice)
{
#define CASE(step)                                       \
    case step:                                           \
        gather_rows(size, step, block, tensor, lattice); \
        break;
    switch (lattice.step) {
        CASE(-1)
        CASE(0)
        CASE(1)
        CASE(2) CASE(3) CASE(4) default : gather_rows(size, lattice.step, block, tensor, lattice);
    }
#undef CASE
}

static void gather(void *block, const void *tensor, const struct lattice *lattice,
                   size_t element_bytes){
    BY_SIZE(element_bytes, gather_by_step, block, tensor, straighten(*lattice))}

SPECIALIZED void scatter_rows(int64_t size, char *restrict tensor, const char *restrict block,
                              struct lattice lattice)
{
    const int64_t width = (int64_t)lattice.width;
    for (int64_t row = 0; row < (int64_t)lattice.rows; row++, block += width * size) {
        char *to = tensor + (lattice.first + row * lattice.pitch) * size;
        if (lattice.step == 1)
            memcpy(to, block, (size_t)(width * size));
        for (int64_t i = 0; lattice.step != 1 && i < width; i++)
            memcpy(to + i * lattice.step * size, block + i * size, (size_t)size);
    }
}

static void scatter(void *tensor, const void *block, const struct lattice *lattice,
                    size_t element_bytes){
    BY_SIZE(element_bytes, scatter_rows, tensor, block, straighten(*lattice))}

SPECIALIZED void gather_each(int64_t size, char *restrict block, const char *tensor,
                             const int64_t *offsets, size_t count)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        memcpy(block + i * size, tensor + offsets[i] * size, (size_t)size);
}

static void gather_at(void *block, const void *tensor, const int64_t *offsets, size_t element_bytes,
                      size_t count)
{
    BY_SIZE(element_bytes, gather_each, block, tensor, offsets, count)
}

static void list_offsets(int64_t *offsets, const struct lattice *places)
{
    const struct lattice lattice = straighten(*places);
    for (int64_t row = 0; row < (int64_t)lattice.rows; row++)
        for (int64_t i = 0; i < (int64_t)lattice.width; i++)
            *offsets++ = lattice.first + row * lattice.pitch + i * lattice.step;
}

static void widen(void *block, const void *stored, fw_dtype dtype, size_t count)
{
    if (dtype == FW_BOOL) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)block)[i] = ((const uint8_t *)stored)[i] != 0;
    } else if (dtype == FW_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            ((float *)block)[i] = float16_widen(((const uint16_t *)stored)[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            ((float *)block)[i] = bfloat16_widen(((const uint16_t *)stored)[i]);
    }
}

static void narrow(void *stored, const void *block, fw_dtype dtype, size_t count)
{
    if (dtype == FW_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)stored)[i] = float16_narrow(((const float *)block)[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)stored)[i] = bfloat16_narrow(((const float *)block)[i]);
    }
}

const struct move_loops EXPORTED(moves) = {gather, scatter, gather_at, list_offsets, widen, narrow};
