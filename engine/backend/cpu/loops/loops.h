/* The interpreter's inner loops, each over one block of elements. The files in this folder are
 * compiled once for each instruction set, and the processor's best is chosen at run time. */
#pragma once

#include "engine/graph/elements.h"
#include "engine/plan/kernel.h"

#ifndef INSTRUCTION_SET
#define INSTRUCTION_SET baseline
#define VECTOR_BYTES 16
#endif

#define CACHE_LINE_BYTES 64

/* What a file exports has the instruction set in its name. */
#define NAME_IN(set, name) name##_##set
#define EXPANDED_NAME_IN(set, name) NAME_IN(set, name)
#define EXPORTED(name) EXPANDED_NAME_IN(INSTRUCTION_SET, name)

/* For a function that is called with constants, so that each call becomes a loop of its own. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* Before a short loop, which GCC would otherwise unroll before it tries vectors. */
#define AS_VECTORS _Pragma("GCC unroll 1")

/* Places in an array, in elements: `rows` runs of `width`. */
struct lattice {
    int64_t first;
    int64_t step;  /* Within a row. */
    int64_t pitch; /* From a row to the next. */
    size_t width;
    size_t rows;
};

static inline size_t lattice_count(const struct lattice *lattice)
{
    return lattice->width * lattice->rows;
}

static inline bool lattice_is_contiguous(const struct lattice *lattice)
{
    return (lattice->width == 1 || lattice->step == 1) &&
           (lattice->rows == 1 || lattice->pitch == (int64_t)lattice->width);
}

/* Between tensors and blocks, whose elements lie side by side. */
struct move_loops {
    void (*gather)(void *block, const void *tensor, const struct lattice *lattice,
                   size_t element_bytes);
    void (*scatter)(void *tensor, const void *block, const struct lattice *lattice,
                    size_t element_bytes);
    void (*gather_at)(void *block, const void *tensor, const int64_t *offsets, size_t element_bytes,
                      size_t count);
    void (*list_offsets)(int64_t *offsets, const struct lattice *lattice);

    /* For the 16-bit floats. `widen` also takes bools, whose bytes may hold any value. */
    void (*widen)(void *block, const void *stored, fw_dtype dtype, size_t count);
    void (*narrow)(void *stored, const void *block, fw_dtype dtype, size_t count);
};

/* The longest row to fold. A longer one could take a sum past its bound on the error. */
#define FOLD_MOST_WIDTH 1024

/* Along the rows of a block, for one computed type. */
struct fold_loops {
    /* Writes one element: what a reduction starts from. */
    void (*start)(enum op fold, void *total);

    /* Writes a total for each row. The lattice's step is 1. */
    void (*fold_rows)(enum op fold, void *totals, const void *terms, const struct lattice *lattice);

    /* The same for sums of integers, with totals of 64 bits. NULL for floats. */
    void (*add_widely)(uint64_t *totals, const void *terms, const struct lattice *lattice);

    /* Where a row's minimum or maximum first occurs in it. */
    size_t (*find)(const void *extreme, const void *terms, size_t count);

    /* Whether an extreme beats the best so far. */
    bool (*rivals)(enum op fold, const void *extreme, const void *best, bool wins_ties);

    /* As in element_functions, and faster. */
    void (*choose)(enum op fold, void *best, int64_t *best_positions, const void *values,
                   const int64_t *positions, size_t count);
    void (*scan)(enum op fold, void *out, void *total, void *excess, const void *terms,
                 size_t count);
};

/* A function of the math library. Those of one operand ignore `b`. */
typedef void math_loop(void *out, const void *a, const void *b, size_t count);

/* One element of each array for each term. */
struct keyed_terms {
    const void *terms; /* Integers are widened to int64, */
    fw_dtype dtype;    /* from this. */
    const int64_t *keys;
    const int64_t *rows; /* The first entry of each term's row. */
    size_t count;
};

/* Keys to sort are uint32 or uint64. Sorts and merges write whole cache lines. */
struct keyed_loops {
    void (*sort)(void *keys, size_t key_bytes, size_t count);

    /* Writes `count` keys from `start` on of a row of `length`, once the halves of each `run` keys
     * have been merged. They lie within one such run. */
    void (*merge)(void *out, const void *row, size_t key_bytes, size_t start, size_t count,
                  size_t run, size_t length);

    void (*count_digits)(int64_t *counts, const void *keys, size_t key_bytes, size_t count,
                         const struct value *spread);

    /* Moves each key to the `next` place for its digit, in a row of `length`. */
    void (*spread)(void *row, size_t length, int64_t *next, const void *keys, size_t key_bytes,
                   size_t count, const struct value *spread);

    void (*tally)(void *table, const struct store *store, const struct keyed_terms *terms);
};

struct loops {
    const struct element_functions *(*elements_of)(fw_dtype dtype);
    const struct fold_loops *(*folds_of)(fw_dtype dtype);
    math_loop *(*math_of)(enum op op, fw_dtype dtype); /* NULL leaves it to `elements_of`. */
    const struct move_loops *moves;
    const struct keyed_loops *keyed;
};

/* Loops over bytes vectorize, but not those over bools. */
static inline fw_dtype loops_dtype(fw_dtype dtype)
{
    return dtype == FW_BOOL ? FW_UINT8 : dtype;
}

/* The same, where the operation on bytes of 0 and 1 gives 0 or 1. */
static inline fw_dtype loops_dtype_for(enum op op, fw_dtype dtype)
{
    const bool is_logical = op == OP_BITWISE_AND || op == OP_BITWISE_OR || op == OP_BITWISE_XOR ||
                            op == OP_MULTIPLY || op == OP_MINIMUM || op == OP_MAXIMUM;
    return is_logical || op_table[op].result == RESULT_BOOL ? loops_dtype(dtype) : dtype;
}

#define DECLARE_LOOPS(set)                                                     \
    const struct element_functions *NAME_IN(set, elements_of)(fw_dtype dtype); \
    const struct fold_loops *NAME_IN(set, folds_of)(fw_dtype dtype);           \
    math_loop *NAME_IN(set, math_of)(enum op op, fw_dtype dtype);              \
    extern const struct move_loops NAME_IN(set, moves);                        \
    extern const struct keyed_loops NAME_IN(set, keyed);

DECLARE_LOOPS(baseline)
DECLARE_LOOPS(avx2)
DECLARE_LOOPS(avx512)
