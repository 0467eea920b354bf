/* The graph of primitive array operations that every program becomes.
 *
 * Nothing is implicit here: operands of one node have equal shapes and dtypes, and the language
 * has already refused whatever a user can get wrong. A float16 or bfloat16 node stands for a
 * float32 value that is rounded only if it is an output.
 *
 * Failure is sticky. A constructor that fails sets `graph->error` and returns NULL, and one that is
 * given NULL returns NULL, so a whole formula needs one check. Equal nodes are made only once. */
#pragma once

#include <stdatomic.h>

#include "common/arena.h"
#include "engine/graph/ops.h"

#define NODE_MAX_ARGS 3

enum node_kind {
    NODE_INPUT,
    NODE_CONSTANT,    /* Rank 0. */
    NODE_IOTA,        /* 0, 1, 2... as int64, rank 1. */
    NODE_APPLY,       /* `op` on each element. */
    NODE_CONVERT,     /* Integers wrap, floats saturate, NaN gives 0; never rounds to 16 bits. */
    NODE_REINTERPRET, /* The same bits as another dtype, of 4 or 8 bytes. */
    NODE_SELECT,      /* args[0] ? args[1] : args[2] */
    NODE_RESHAPE,
    NODE_PERMUTE,
    NODE_BROADCAST, /* Stretches axes of size 1; the rank stays. */
    NODE_SLICE,
    NODE_WINDOW,     /* A new last axis goes on from each element along the one axis in `axes`. */
    NODE_REDUCE,     /* Folds `axes` with `op`, leaving each with size 1. */
    NODE_ARG_REDUCE, /* The same, giving the first extreme's C-order position within `axes`. */
    NODE_SCAN,       /* The running fold with `op` along the one axis in `axes`. */
    NODE_CONCAT,     /* Two operands, one after the other along the one axis in `axes`. */
    NODE_STORE,      /* args[0], which is always written to memory. */
    NODE_CHECK,      /* args[1], unless it is negative: then 0, and the run fails with args[0]. */
    NODE_GATHER,     /* The elements of args[0] at C-order positions: args[1] plus `strides`. */

    /* These work along the one axis in `axes`. */
    NODE_SORT,   /* Sorts each stretch of `run` unsigned keys. */
    NODE_MERGE,  /* The same, where the halves of each stretch are sorted already. */
    NODE_SPREAD, /* Sorts keys by key >> shift % run alone, stably. args[1] counts those digits. */
    NODE_TALLY,  /* Folds each term, args[0], into the entries of its key, args[1]. */

    /* Only the planner makes these, along `axes`. With exp it is sum(exp(x - max(x))). With
     * multiply it is sum((x - mean(x)) * (y - mean(y))), where y is x if there is no second
     * operand. */
    NODE_CENTERED_SUM,
};

/* Only a literal is written into kernel source. The others are passed as arguments, so that a new
 * length or a new number input compiles nothing. A value folded from several takes the last. */
enum constant_origin {
    ORIGIN_LITERAL,
    ORIGIN_SIZE,
    ORIGIN_NUMBER, /* Never merged with an equal value: the next request's may differ. */
};

struct node {
    enum node_kind kind;
    enum op op;
    struct tensor_type type;
    const struct node *args[NODE_MAX_ARGS]; /* Unused ones are NULL. */
    union {
        uint32_t input; /* Its position among the program's inputs, and then the hidden ones. */
        uint32_t check; /* Its position in `checks`. */
        struct {
            union scalar value;
            enum constant_origin origin;
        } constant;
        struct {
            uint32_t axes; /* One bit for each axis that it works along. */
            uint32_t shift;
            int64_t run;
        };
        uint8_t permutation[FW_MAX_RANK]; /* Axis i is axis permutation[i] of the operand. */
        const struct slice *slices;       /* One for each axis. */
        const int64_t *strides;           /* One for each axis, and then a constant. */
    };
    uint32_t id; /* Its position in `nodes`. */
};

/* Element i of an axis is element start + i * step of the operand. */
struct slice {
    int64_t start;
    int64_t step;
    int64_t count;
};

/* An input that does not come from the caller. */
struct hidden_input {
    size_t size_bytes;
    const void *table; /* NULL for the one uint64 that is random in each run. */
};

/* What to say when a NODE_CHECK fails. */
struct check {
    const char *message;
    int64_t size; /* If not 0, an index was out of this range, and `message` is only its context. */
    bool is_unsigned;
};

struct graph {
    struct arena *arena;
    fw_error *error;
    const atomic_bool *stop; /* May be NULL. */
    struct node **nodes;     /* Operands come before their users. */
    size_t node_count;
    const struct node **outputs;
    size_t output_count;

    /* What the device can hold. Set these before adding any node. */
    int64_t sorted_run;  /* Keys, in one block. */
    int spread_bits;     /* Of the digit that one block sorts by. */
    int64_t table_words; /* Of a tally, in one block. */
    int64_t cache_bytes;

    size_t input_count; /* The program's; set it before adding any table or entropy. */
    struct hidden_input *hidden_inputs;
    size_t hidden_input_count;
    struct check *checks;
    size_t check_count;
    const struct node *entropy;
    uint64_t entropy_draws;

    struct node **table; /* For finding equal nodes. */
    size_t table_size;
};

/* The graph lives in `arena`. `error->status` stays FW_OK until something fails. */
void graph_init(struct graph *graph, struct arena *arena, fw_error *error);

/* The status so far, after failing the graph with FW_CANCELLED if it has been told to stop. */
fw_status graph_status(struct graph *graph);

const struct node *graph_input(struct graph *graph, uint32_t input, const struct tensor_type *type);
const struct node *graph_constant(struct graph *graph, fw_dtype dtype, union scalar value,
                                  enum constant_origin origin);
const struct node *graph_iota(struct graph *graph, int64_t count);

/* A tensor of known values, in C order, which are copied. They never enter kernel source. */
const struct node *graph_table(struct graph *graph, const struct tensor_type *type,
                               const union scalar *values);

/* A uint64 of rank 0 that is drawn anew for each run. Each call gives an independent one. */
const struct node *graph_entropy(struct graph *graph);

const struct node *graph_unary(struct graph *graph, enum op op, const struct node *x);
const struct node *graph_binary(struct graph *graph, enum op op, const struct node *x,
                                const struct node *y);
const struct node *graph_convert(struct graph *graph, const struct node *x, fw_dtype dtype);

/* Between two dtypes that are computed in the same number of bytes, 4 or 8. */
const struct node *graph_reinterpret(struct graph *graph, const struct node *x, fw_dtype dtype);
const struct node *graph_select(struct graph *graph, const struct node *condition,
                                const struct node *x, const struct node *y);

/* A view that changes nothing returns `x`. Reshape and broadcast fail if shape_check does. */
const struct node *graph_reshape(struct graph *graph, const struct node *x,
                                 const struct shape *shape);
const struct node *graph_permute(struct graph *graph, const struct node *x,
                                 const uint8_t *permutation);
const struct node *graph_slice(struct graph *graph, const struct node *x,
                               const struct slice *slices);

const struct node *graph_slice_axis(struct graph *graph, const struct node *x, int axis,
                                    struct slice slice);

/* Each run of `length` elements along `axis`, as a new last axis. Both must fit. */
const struct node *graph_window(struct graph *graph, const struct node *x, int axis,
                                int64_t length);

/* By NumPy's rule: missing axes are added in front. */
const struct node *graph_broadcast(struct graph *graph, const struct node *x,
                                   const struct shape *shape);

/* `fold` is add, multiply, minimum, maximum or bitwise and, or, xor; over no elements it gives its
 * identity. */
const struct node *graph_reduce(struct graph *graph, enum op fold, const struct node *x,
                                uint32_t axes);

/* `fold` is minimum or maximum, and no reduced axis is empty. */
const struct node *graph_arg_reduce(struct graph *graph, enum op fold, const struct node *x,
                                    uint32_t axes);

/* Element i is the fold of elements 0 to i. `fold` is as for graph_reduce. */
const struct node *graph_scan(struct graph *graph, enum op fold, const struct node *x, int axis);

/* Sorts uint32 or uint64 keys along the last axis. Their bits below `lowest_bit` rise along it
 * already, and none from `end_bit` on is set. */
const struct node *graph_sort_keys(struct graph *graph, const struct node *keys, int lowest_bit,
                                   int end_bit);

/* Along `axis`, the result has entries for each key below `count`; terms with other keys drop out.
 * With add they are int64: one for bools and integers, and for floats those of device/digits.h.
 * With maximum there is one, of the terms' dtype, which is uint32 or uint64. All start from 0. */
const struct node *graph_tally(struct graph *graph, enum op fold, const struct node *terms,
                               const struct node *keys, int axis, int64_t count);

/* `x` itself, by way of memory, so that it is computed once however many kernels use it. */
const struct node *graph_store(struct graph *graph, const struct node *x);

/* At least one part, all of one dtype and alike but along `axis`. The result is always written to
 * memory, so where views and a select can say the same, they are faster. */
const struct node *graph_concat(struct graph *graph, const struct node *const *parts, size_t count,
                                int axis);

/* The int64 `x`. A run that computes a negative element fails with FW_INVALID_ARGUMENT and
 * `message`, which is copied. */
const struct node *graph_check(struct graph *graph, const struct node *x, const char *message);

/* Turns integers in [-size, size) into int64 positions in [0, size); `size` is positive. Any other
 * fails the run in the same way, with a message that starts with `context`. */
const struct node *graph_check_index(struct graph *graph, const struct node *indexes, int64_t size,
                                     const char *context);

/* The same for integers in [0, count), which do not wrap. The result is int32 if that holds them.
 */
const struct node *graph_check_key(struct graph *graph, const struct node *keys, int64_t count,
                                   const char *context);

/* Where a gather reads along one axis of its source. */
struct gather_axis {
    const struct node *positions; /* Of the result's shape, as graph_check_index gives them. */
    int64_t
        result_axis; /* Without `positions`, it goes along with this one, unless it has size 1. */
};

/* One of `axes` for each of those of `x`, and at least one with positions. `x` is written to memory
 * first, unless it is an input or a strided view of one. */
const struct node *graph_gather(struct graph *graph, const struct node *x,
                                const struct gather_axis *axes);

/* The same, but a few elements of elementwise work on inputs are computed, and none is stored. */
const struct node *graph_gather_lazily(struct graph *graph, const struct node *x,
                                       const struct gather_axis *axes);

fw_status graph_add_output(struct graph *graph, const struct node *x);

int node_arg_count(const struct node *node);
bool node_is_view(const struct node *node);
bool node_is_elementwise(const struct node *node);

/* Drops the nodes that no output needs and renumbers the rest, each close before its first user.
 * The order then depends on what is computed, not on how it was spelled. Add no node afterwards. */
fw_status graph_sort(struct graph *graph);
