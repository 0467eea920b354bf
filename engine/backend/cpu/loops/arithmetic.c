/* The scalar operations as this instruction set's loops, and the folds that are built on them. */
#include "engine/backend/cpu/loops/loops.h"

#define elements_of EXPORTED(elements_of)
#include "engine/graph/elements.c" /* NOLINT(bugprone-suspicious-include): compiled anew. */

/* Independent totals within a row: enough to hide the latency of a vector's fold. */
#define STRANDS 32

/* A row shorter than this is folded one term at a time. */
#define FEWEST_FOR_STRANDS 12

/* From this length on, the extreme of a row of floats is found from their bits. */
#define FEWEST_FOR_BITS 256

#define T bool
#include "engine/backend/cpu/loops/folds_template.h"
#define T int8_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T int16_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T int32_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T int64_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T uint8_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T uint16_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T uint32_t
#include "engine/backend/cpu/loops/folds_template.h"
#define T uint64_t
#include "engine/backend/cpu/loops/folds_template.h"

#define FOLDS_FLOATS
#define T float
#include "engine/backend/cpu/loops/folds_template.h"
#define T double
#include "engine/backend/cpu/loops/folds_template.h"

const struct fold_loops *EXPORTED(folds_of)(fw_dtype dtype)
{
    static const struct fold_loops *const by_dtype[DTYPE_COUNT] = {
#define ROW(dtype, type, is_floating) [dtype] = &TYPED(folds, type),
        COMPUTED_TYPE_TABLE(ROW)
#undef ROW
    };
    return by_dtype[dtype_computed(dtype)];
}
