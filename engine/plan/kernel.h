/* The kernel IR, which the emitter turns into CUDA and the CPU interprets: a domain, scalar values
 * over it, and stores. A value is computed in the outermost loop that its axes allow.
 *
 * For each kept point a kernel makes `pass_count` passes along the row. A pass feeds the row
 * reductions, and makes the stores, whose operands are ready by then. */
#pragma once

#include "common/buffer.h"
#include "engine/graph/tally.h"
#include "engine/plan/domain.h"
#include "engine/plan/plan.h"

/* The most work in one kernel, in units of an operation's cost. It holds about 50 sines or 150
 * inputs; beyond that, compile time grows faster than the work. */
#define KERNEL_MAX_COST 4000

/* The longest chain of reductions in one kernel. Each pass repeats the work of those before it, so
 * the source grows with the square of this: with 66, NVRTC had not finished after 40 s. */
#define KERNEL_MAX_DEPTH 8

/* What any value costs, whatever it computes. */
#define KERNEL_VALUE_COST 12
#define KERNEL_SCAN_COST 40
#define KERNEL_SORT_COST 200
#define KERNEL_TALLY_COST 16 /* For each word of a key. */

#define KERNEL_MOST_TALLIES 4

/* Up to this length a serial reduction is unrolled, and a thread's own loop beats a trip through
 * memory. */
#define KERNEL_SHORT_REDUCTION 32

/* A block cannot pause in a serial reduction, other than a product's, so a longer one is stored. */
#define KERNEL_LONGEST_SERIAL 65536

/* Each paired load takes a panel of shared memory. */
#define KERNEL_MOST_PAIRED_AXES 2
#define KERNEL_MOST_PAIRED_LOADS 4

/* Until the workspace is laid out, a temporary's `at` is its number: most often its node's id. */
struct kernel_buffer {
    struct place place;
    fw_dtype dtype;
    int64_t count;
};

struct value {
    enum value_kind {
        VALUE_CONSTANT,
        VALUE_INDEX, /* `index` itself. */
        VALUE_LOAD,  /* `buffer` at `index`. */
        VALUE_APPLY,
        VALUE_CONVERT,
        VALUE_REINTERPRET,
        VALUE_SELECT,
        VALUE_REDUCE,       /* Along `reduced`: the whole row, or serial axes of its own. */
        VALUE_ARG_REDUCE,   /* The same, giving `index` at the first extreme. */
        VALUE_CENTERED_SUM, /* As NODE_CENTERED_SUM, along the row. */
        VALUE_SCAN,         /* The fold so far along the row, which has one axis. */
        VALUE_CHECK,        /* As NODE_CHECK. It reports check number `argument` in `buffer`. */
        VALUE_GATHER,       /* `buffer` at `index` plus args[0]. */
        VALUE_SORT,         /* As NODE_SORT along the row. `constant` is the run. */
        VALUE_MERGE,        /* As NODE_MERGE, of the row of `buffer` that starts at `index`. */
        VALUE_SPREAD,       /* As NODE_SPREAD, with counts as a merge has keys, and the shift in
                               `argument`. It can only be stored, and that store's index is the row's
                               start. */
        VALUE_KEYED,        /* A term and its key, which only a tally can store. */
    } kind;
    enum op op;
    fw_dtype dtype; /* Never a 16-bit float. */
    int arg_count;
    int args[3];
    int buffer;
    const struct index *index;
    axis_set reduced;
    union scalar constant;
    uint32_t argument; /* Nonzero tells apart constants that are passed in, not written out. */

    /* Filled by kernel_add_value. */
    axis_set axes; /* What it varies along; never derived axes. */
    int pass;      /* How many passes must end before it can be computed. */
};

struct store {
    int value;
    int buffer;
    const struct index *index;
    bool folds; /* The kept points of one strip share an element, and `fold` joins their values. */
    enum op fold;

    /* With keys, it is a tally, as NODE_TALLY with `fold`. `index` is the row's first entry. A
     * kernel that has one has no other kind of store, and one pass. */
    int64_t key_count;
    int64_t entry_stride;
};

struct kernel {
    struct domain domain;
    struct kernel_buffer *buffers;
    struct index **indexes; /* Each distinct index of a value or a store. */
    struct value *values;   /* Operands come first. */
    struct store *stores;
    int buffer_count;
    int index_count;
    int value_count;
    int store_count;
    int level; /* One more than that of any kernel whose result it loads. */

    /* Filled by arrange_axes. */
    struct space kept;
    struct space row;
    bool kept_is_contiguous; /* Rather than the row, in the data that matters most. */
    bool is_transposed;      /* Other large data is contiguous along the innermost kept axis. */
    bool rows_share_data;    /* Neighbouring rows do, and should run at the same time. */
    int64_t window_step;  /* If rows overlap as windows do: the kept points from one to the next. */
    axis_set paired_axes; /* Serial, and they join a kept point's vector with a row point's. */
    int pass_count;

    int strip_width; /* In kept points, if any store folds. */
};

/* Each finds an equal item or else adds one. They do nothing once `domain.out_of_memory` is set. */
const struct index *kernel_add_index(struct kernel *kernel, const struct index *index);
int kernel_add_buffer(struct kernel *kernel, struct kernel_buffer buffer);
int kernel_add_value(struct kernel *kernel, struct value value);
void kernel_add_store(struct kernel *kernel, struct store store);

/* Every index that the kernel evaluates, the sources of derived axes included, has one slot.
 * Some slots are NULL. */
int kernel_index_slots(const struct kernel *kernel);
struct index *kernel_index(const struct kernel *kernel, int slot);

/* Brings indexes from another domain into a kernel. */
struct import {
    struct kernel *kernel;
    const struct domain *from;
    int axis_map[DOMAIN_MAX_AXES]; /* The caller maps the kept and row axes. */
};

/* Adds the serial axes. The kernel must have room for them and for the derived ones. */
void import_begin(struct import *import);
axis_set import_axes(const struct import *import, axis_set axes);
const struct index *import_index(struct import *import, const struct index *index);

/* These come from the kernel `from`, but their operands have moved already. */
int import_value(struct import *import, const struct kernel *from, struct value value);
void import_store(struct import *import, const struct kernel *from, const struct store *store,
                  int value);

static inline int64_t innermost_extent(const struct kernel *kernel, const struct space *space)
{
    return space->count > 0 ? kernel->domain.axes[space_innermost(space)].extent : 1;
}

int kernel_count_passes(const struct kernel *kernel);

bool kernel_has(const struct kernel *kernel, enum value_kind kind);

static inline bool kernel_tallies(const struct kernel *kernel)
{
    return kernel->stores[0].key_count > 0;
}

static inline bool kernel_spreads(const struct kernel *kernel)
{
    return kernel->values[kernel->stores[0].value].kind == VALUE_SPREAD;
}

/* The run of its sort, merge or spread; or 0. If that is shorter than the row, it has no reduction.
 */
int64_t kernel_sorted_run(const struct kernel *kernel);

/* Whether a sort or a tally settles how its threads lie, which rules out tiles, strips and pairs.
 */
static inline bool kernel_is_keyed(const struct kernel *kernel)
{
    return kernel_tallies(kernel) || kernel_sorted_run(kernel) > 0;
}

/* Whether it makes one pass, and stores only what belongs to a row as a whole. */
bool kernel_only_reduces(const struct kernel *kernel);

bool value_has_buffer(const struct value *value);

/* Whether a team computes the value for a whole tile at once: a scan, sort, merge or spread. */
bool value_takes_tile(const struct value *value);

bool value_is_reduction(const struct value *value);
bool kernel_is_row_reduction(const struct kernel *kernel, const struct value *value);

/* Where a value that varies along `axes` is computed. */
enum scope {
    SCOPE_KEPT,    /* Once for a row. */
    SCOPE_ELEMENT, /* In a pass. */
    SCOPE_SERIAL,  /* In the loop of a serial reduction. */
};

enum scope kernel_scope(const struct kernel *kernel, axis_set axes);
enum scope kernel_store_scope(const struct kernel *kernel, const struct store *store);

/* Whether the value is a reduction along a paired axis. */
bool kernel_is_paired(const struct kernel *kernel, const struct value *value);

/* What computing the value once costs. */
int value_cost(const struct value *value);

/* To compare with KERNEL_MAX_COST. */
int kernel_cost(const struct kernel *kernel);

/* A store, a load, or a gather of whole runs of elements. */
struct access {
    const struct kernel_buffer *buffer;
    const struct index *index;
    axis_set axes;
    double size_bytes; /* How much of the buffer it covers. */
    bool is_store;
    bool is_gather;
    bool folds;
};

struct access kernel_load_access(const struct kernel *kernel, const struct value *load);
struct access kernel_store_access(const struct kernel *kernel, const struct store *store);

/* Visits stores, then loads: start `*cursor` at 0 and call until false. */
bool kernel_next_access(const struct kernel *kernel, int *cursor, struct access *access);

/* The largest access along the row, or else of all. A store wins a tie, because scattered writes
 * cost more than scattered reads. */
struct access kernel_leading_access(const struct kernel *kernel);

struct buffer_name {
    char text[16];
};

/* in0, tmp0, out0...: numbered within the kernel, so that equal work gives equal source. */
struct buffer_name kernel_buffer_name(const struct kernel *kernel, int buffer);

/* Appends what the kernel computes as formulas, each line after `prefix`. No size appears. */
void kernel_print(const struct kernel *kernel, const char *prefix, struct buffer *out);

/* Appends the shortest decimal form that reads back as the same value. */
void kernel_print_constant(const struct value *constant, struct buffer *out);
