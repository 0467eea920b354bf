/* What a tally takes for each key, given the dtype of its terms. */
#pragma once

#include "engine/device/digits.h"
#include "engine/graph/ops.h"

static inline int tally_term_bytes(fw_dtype dtype)
{
    return (int)fw_dtype_size(dtype_computed(dtype));
}

static inline int tally_entries(fw_dtype dtype)
{
    return dtype_kind(dtype) == KIND_FLOAT ? DIGITS_ENTRIES(tally_term_bytes(dtype)) : 1;
}

/* The fewest words of shared memory. Floats vary in size, so they take one more than their digits.
 */
static inline int tally_words(enum op fold, fw_dtype dtype)
{
    if (dtype_kind(dtype) == KIND_FLOAT)
        return DIGITS_OF_FLOAT(tally_term_bytes(dtype)) + 1;
    return dtype == FW_BOOL || (fold == OP_MAXIMUM && dtype == FW_UINT32) ? 1 : 2;
}
