/* What a name or an expression stands for while a program is being translated.
 *
 * Failure is sticky, as in the graph. The first error is kept, and a function that returns a value
 * returns FAILURE from then on, so a whole formula needs one check. */
#pragma once

#include "engine/language/values/number.h"

/* Of graph nodes and items of sequences together. Composite functions, conversions and broadcasts
 * take several nodes for each one that was written. */
#define TRANSLATION_MAX_EXPANSION ((size_t)8 * PROGRAM_MAX_NODES)

/* Both count from 1, and a column counts characters. */
struct text_place {
    uint32_t line;
    uint32_t column;
};

struct translation {
    const struct program *program;
    struct graph *graph;
    fw_error *error;
    struct arena scratch; /* For all that is not part of the graph. */
    size_t items;

    /* What is being translated: a place in the text or else a node, and the function it calls. */
    struct text_place place;
    size_t node;
    const struct function *function;

    struct formula *formulas; /* Those parsed so far. */
};

enum value_kind {
    VALUE_ABSENT, /* The result of a failure, or an argument that is not there. */
    VALUE_NONE,
    VALUE_ELLIPSIS,
    VALUE_TENSOR,
    VALUE_NUMBER,
    VALUE_TUPLE,
    VALUE_LIST,
    VALUE_SLICE, /* Three items: start, stop and step. */
    VALUE_TEXT,
    VALUE_DTYPE,
    VALUE_PYTHON_TYPE, /* `int` or `float`: a dtype whose call leaves a number weak. */
    VALUE_FUNCTION,
    VALUE_MODULE, /* `np`, whose `text` is empty, or a part of it. */
    VALUE_LIMITS, /* The finfo or iinfo of `dtype`. */
};

struct value {
    enum value_kind kind;

    /* For a number that the graph would not merge, the constant made of it for each dtype. Through
     * these, two spellings of `x * scale` are one node. May be NULL. */
    const struct node **constants;

    union {
        struct {
            const struct node *node;
            const struct sorted_view *sorted; /* If it is a sorted order, or slices of one. */
        };
        struct number number;
        struct span text;
        fw_dtype dtype;
        struct {
            struct value *items;
            size_t count;
        };
        struct {
            const struct function *function;
            const struct value *self; /* Of a method; otherwise NULL. */
        };
    };
};

#define FAILURE ((struct value){.kind = VALUE_ABSENT})
#define NONE ((struct value){.kind = VALUE_NONE})

static inline bool failed(const struct translation *t)
{
    return t->error->status != FW_OK;
}

/* Records an error, unless there is one already, and gives FAILURE. */
#define fail(t, ...) (failed(t) ? (void)0 : error_format((t)->error, __VA_ARGS__), FAILURE)
#define refuse(t, ...) fail(t, FW_INVALID_ARGUMENT, __VA_ARGS__)

/* Zeroed scratch memory, or NULL after recording the failure. */
void *translation_alloc(struct translation *t, size_t count, size_t item_bytes);

/* Counts more items, and fails once the program has grown past TRANSLATION_MAX_EXPANSION. */
void translation_spend(struct translation *t, size_t items);

struct description {
    char text[256];
};

/* `message` after the place and the function that are being translated. */
struct description translation_context(const struct translation *t, const char *message);

struct value value_of_node(const struct node *node); /* NULL gives FAILURE. */
struct value value_of_number(struct number number);
struct value value_of_integer(wide_int integer); /* A literal. */
struct value value_of_real(double real);         /* A literal. */
struct value value_of_size(int64_t size);
struct value value_of_dtype(fw_dtype dtype);

/* A number that has `constants` if it needs them. */
struct value value_of_shared_number(struct translation *t, struct number number);

/* Lists become tuples. */
struct value value_of_literal(struct translation *t, const struct literal *literal,
                              enum constant_origin origin);

/* Takes NumPy's and Python's names too. Leaves `value` alone if there is no such dtype. */
bool value_find_dtype(struct span name, struct value *value);

/* A tuple, list or slice, whose items the caller fills in. FAILURE has none. */
struct value value_new_sequence(struct translation *t, enum value_kind kind, size_t count);

static inline bool value_is_given(struct value value)
{
    return value.kind != VALUE_ABSENT && value.kind != VALUE_NONE;
}

static inline bool value_is_sequence(struct value value)
{
    return value.kind == VALUE_TUPLE || value.kind == VALUE_LIST;
}

static inline bool value_is_integer(struct value value)
{
    return value.kind == VALUE_NUMBER && value.number.kind == NUMBER_INTEGER;
}

/* A number whose value may shape the graph, because it is the same in every request. */
static inline bool value_is_literal(struct value value)
{
    return value.kind == VALUE_NUMBER && value.number.origin == ORIGIN_LITERAL;
}

/* Whatever is not a tensor has rank 0. */
const struct shape *value_shape(struct value value);

/* Of a tensor, or of a number that stands alone. Whatever else counts as a bool. */
fw_dtype value_dtype(struct value value);

static inline bool value_is_float(struct value value)
{
    return dtype_kind(value_dtype(value)) == KIND_FLOAT;
}

static inline bool value_is_literally(struct value value, double literal)
{
    return value_is_literal(value) && value.number.real == literal;
}

/* A tensor or a number as it is, and a sequence as a tensor. Anything else fails. */
struct value value_to_operand(struct translation *t, struct value value);

/* For messages, such as "the number 2.5". Use as `f(x).text` within one expression. */
struct description value_describe(struct value value);
struct description describe_inputs(const struct program *program);
