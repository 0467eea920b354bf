/* One thread's state as it interprets a kernel: the block that it is at, and that block's values.
 *
 * A value has one element for each point of the block that it can tell apart: one for all, one for
 * each lane, one for each row, or row after row of lanes. It is computed when it is needed, and
 * kept until one of its axes moves. */
#pragma once

#include "engine/backend/cpu/interpreter/layout.h"
#include "engine/backend/cpu/loops/loops.h"

/* The blocks that a load has gathered along a short loop, which will come round again. */
struct panel {
    int axis;
    size_t block_bytes;
    char *blocks; /* Or NULL. */
    struct panel_tag {
        int64_t first;
        size_t width;
        size_t count; /* 0 while the block is empty. */
    } * tags;
};

struct slot {
    const void *elements; /* `own`, or a tensor itself. NULL when stale. */
    void *own;

    /* The elements again, repeated along axes of the block that the value lacks. */
    void *repeated;
    size_t repeated_count;
    size_t repeated_width;

    /* A sum's rounding errors; an arg reduction's best values, while `own` has their positions; a
     * scan's totals and then their errors; a tally's terms and then its keys; or where the next key
     * of each digit goes. */
    void *companion;

    size_t element_bytes;
    fw_dtype operand_dtype;
    const struct element_functions *functions; /* Of the type that it works on. */
    const struct fold_loops *folds;
    math_loop *math;
    double term_count; /* Of a reduction. */
    int64_t ahead;     /* From a load's block to its next, unless that is not to be prefetched. */
    struct panel panel;
    size_t saved_at; /* Where a row reduction lies among the saved results of a part. */
};

/* What a store needs at each block. */
struct outlet {
    axis_set axes;
    int pass;         /* The kernel's `pass_count` if it follows the passes. */
    bool is_in_place; /* Its value may be computed straight into the tensor. */
    void *table;      /* Of a tally. */
};

struct machine {
    struct arena arena;
    const struct kernel *kernel;
    void *const *buffers;
    const struct loops *loops;
    struct layout layout;
    axis_set lane_bit; /* The layout's axes as sets. */
    axis_set stack_bit;
    axis_set derived_axes;

    const atomic_bool *stop;
    bool is_stopped;
    unsigned steps;
    struct plan_fault fault; /* The first check that failed. */

    int64_t coordinates[DOMAIN_MAX_AXES];
    size_t width; /* Of this block. */
    size_t rows;

    struct slot *slots;
    struct outlet *outlets;
    size_t panel_bytes;
    int64_t *offsets; /* Both have room for a block of any type. */
    void *staging;
};

/* Starts at the first block. Whether it succeeds or not, the caller frees its arena. */
bool machine_init(struct machine *machine, const struct kernel *kernel, const struct layout *layout,
                  void *const *buffers, const atomic_bool *stop);

/* Whole cache lines from the arena, or NULL. */
void *machine_allocate(struct machine *machine, size_t count, size_t element_bytes);

/* Of the elements of a value that varies along `axes`. */
static inline size_t machine_width(const struct machine *machine, axis_set axes)
{
    return axes & machine->lane_bit ? machine->width : 1;
}

static inline size_t machine_rows(const struct machine *machine, axis_set axes)
{
    return axes & machine->stack_bit ? machine->rows : 1;
}

static inline size_t machine_count(const struct machine *machine, axis_set axes)
{
    return machine_width(machine, axes) * machine_rows(machine, axes);
}

static inline size_t machine_most_points(const struct machine *machine)
{
    return machine->layout.width * machine->layout.rows;
}

/* Goes to a block of a space, by its number. */
void machine_seek(struct machine *machine, const struct space *space, int64_t block);

/* Steps to the next block of a space. After the last, or once it is stopped, it is back at the
 * first and returns false. */
bool machine_advance(struct machine *machine, const struct space *space);

/* How many passes end before a row reduction has its result; 0 for any other value. */
static inline int machine_passes_to_reduce(const struct kernel *kernel, int id)
{
    const struct value *value = &kernel->values[id];
    return value->reduced & kernel->row.set ? value->pass : 0;
}

/* Makes a pass over that many blocks of the row, from the one that it is at. */
void machine_run_pass(struct machine *machine, int pass, int64_t blocks);

/* Repeats the first element until there are `count`. */
void machine_fill(const struct machine *machine, void *block, size_t element_bytes, size_t count);

/* addresses.c */

/* Where the elements of a value along `axes` lie, from number `done` on: all of them, unless the
 * index is irregular. */
struct lattice address_lattice(struct machine *machine, const struct index *index, axis_set axes,
                               size_t done);

/* The index at the block's first point. */
int64_t address_first(struct machine *machine, const struct index *index);

/* Writes the index for each of those elements, and returns `offsets`. */
int64_t *address_all(struct machine *machine, const struct index *index, axis_set axes,
                     int64_t *offsets);

/* values.c */

/* A value's elements, laid out as if it varied along `axes`, which include its own. */
const void *values_get(struct machine *machine, int id, axis_set axes);

/* Writes those of an apply, a convert or a select to `out`, and does not keep them. */
void values_operate(struct machine *machine, int id, void *out);

/* loads.c */

bool load_init(struct machine *machine, const struct value *value, struct slot *slot);

/* Returns the elements of a load or a gather. */
const void *load_block(struct machine *machine, int id);

/* reductions.c. A reduction is begun, fed at each block of its axes, and ended. */

void reduction_begin(struct machine *machine, int id);
void reduction_feed(struct machine *machine, int id);
void reduction_end(struct machine *machine, int id);

/* The results from parts of a row can be saved and then joined in order. A saved one has the
 * value's elements first. */
size_t reduction_saved_bytes(const struct machine *machine, int id);
void reduction_save(const struct machine *machine, int id, void *saved);
void reduction_join(struct machine *machine, int id, void *saved, size_t pitch_bytes,
                    int64_t count);

/* A pass asks for a scan at every block of the row, or at none. */
void reduction_scan(struct machine *machine, int id);

/* stores.c */

void stores_write(struct machine *machine, int pass);

/* Adds the block's keys to the count of each digit, in a kernel that only spreads. */
void stores_count_digits(struct machine *machine, int64_t *counts);
