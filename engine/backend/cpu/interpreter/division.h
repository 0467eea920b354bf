/* Divides a kernel into parts that threads can take in any order. */
#pragma once

#include "engine/backend/cpu/interpreter/layout.h"

/* Either each part has some whole rows, or each row is cut into pieces. */
struct division {
    int64_t kept_blocks;
    int64_t row_blocks;
    int64_t pieces; /* Of each row. */
    int64_t parts;
    int threads; /* The most that may take parts. */
};

/* Where the order of the work can show, the parts depend on the kernel alone. */
struct division division_choose(const struct kernel *kernel, const struct layout *layout,
                                int threads);

struct range {
    int64_t first;
    int64_t count;
};

/* One of `shares` nearly equal ranges of `total`. */
static inline struct range division_share(int64_t total, int64_t shares, int64_t share)
{
    const int64_t longer = total % shares;
    return (struct range){share * (total / shares) + MIN(share, longer),
                          total / shares + (share < longer)};
}

/* Threads that share a row's tally each fill a copy of this table. */
static inline size_t division_table_bytes(const struct kernel *kernel, const struct store *store)
{
    const struct kernel_buffer *table = &kernel->buffers[store->buffer];
    return (size_t)table->count * fw_dtype_size(table->dtype);
}
