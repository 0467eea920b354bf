#include "tests/unit/support/translate.h"

#include <inttypes.h>

#define TENSOR(text, dtype, ...)                                           \
    {                                                                      \
        .name = {text, sizeof(text) - 1}, .type = { dtype, {__VA_ARGS__} } \
    }
#define VECTOR(text, dtype) TENSOR(text, dtype, 1, {3})
#define NUMBER(text, ...)                                           \
    {                                                               \
        .name = {text, sizeof(text) - 1}, .number = { __VA_ARGS__ } \
    }

static const struct program_input usual_inputs[] = {
    TENSOR("x", FW_FLOAT32, 2, {2, 3}),
    VECTOR("y", FW_FLOAT32),
    TENSOR("t", FW_FLOAT32, 3, {2, 3, 4}),
    TENSOR("empty", FW_FLOAT32, 2, {0, 3}),
    VECTOR("b", FW_BOOL),
    VECTOR("i8", FW_INT8),
    VECTOR("i16", FW_INT16),
    VECTOR("i32", FW_INT32),
    VECTOR("i64", FW_INT64),
    VECTOR("u8", FW_UINT8),
    VECTOR("u16", FW_UINT16),
    VECTOR("u32", FW_UINT32),
    VECTOR("u64", FW_UINT64),
    VECTOR("f16", FW_FLOAT16),
    VECTOR("bf16", FW_BFLOAT16),
    VECTOR("f32", FW_FLOAT32),
    VECTOR("f64", FW_FLOAT64),
    NUMBER("two", LITERAL_INTEGER, .integer = 2),
    NUMBER("tenth", LITERAL_FLOAT, .real = 0.1),
    NUMBER("big", LITERAL_INTEGER, .integer = 300),
    NUMBER("yes", LITERAL_BOOL, .boolean = true),
};

static struct outcome outcome;
static struct program latest;

struct program text_program(struct span text)
{
    return (struct program){.text = text};
}

const struct outcome *translate_program(struct program program)
{
    if (!program.inputs) {
        program.inputs = usual_inputs;
        program.input_count = COUNT_OF(usual_inputs);
    }
    latest = program;
    arena_free(&outcome.arena);
    graph_init(&outcome.graph, &outcome.arena, &outcome.error);
    outcome.graph.sorted_run = outcome.graph.table_words = outcome.graph.cache_bytes = 4096;
    outcome.graph.spread_bits = 8;
    const fw_status status = language_translate(&program, &outcome.graph);
    assert_int_equal(status, outcome.error.status);
    return &outcome;
}

const struct outcome *translate(const char *text)
{
    return translate_program(text_program(span_of(text)));
}

static void print_constant(struct buffer *out, const struct node *node)
{
    static const char *const marks[] = {
        [ORIGIN_LITERAL] = "", [ORIGIN_SIZE] = "#", [ORIGIN_NUMBER] = "$"};
    const union scalar value = node->constant.value;
    buffer_printf(out, "%s", marks[node->constant.origin]);
    if (dtype_kind(node->type.dtype) == KIND_FLOAT)
        buffer_printf(out, "%.9g", value.real);
    else if (dtype_kind(node->type.dtype) == KIND_SIGNED)
        buffer_printf(out, "%" PRId64, value.integer);
    else
        buffer_printf(out, "%" PRIu64, value.natural);
}

static void print_operation(struct buffer *out, const struct node *node)
{
    const int64_t rank = node->type.shape.rank;
    switch (node->kind) {
    case NODE_CONVERT:
        buffer_printf(out, "%s", fw_dtype_name(node->type.dtype));
        break;
    case NODE_SELECT:
        buffer_printf(out, "select");
        break;
    case NODE_PERMUTE:
        buffer_printf(out, "permute");
        for (int i = 0; i < rank; i++)
            buffer_printf(out, "%d", node->permutation[i]);
        break;
    case NODE_SLICE:
        for (const struct slice *slice = node->slices; slice < node->slices + rank; slice++)
            buffer_printf(out, "[%" PRId64 " %" PRId64 " %" PRId64 "]", slice->start, slice->step,
                          slice->count);
        break;
    case NODE_REDUCE:
    case NODE_ARG_REDUCE:
        buffer_printf(out, "%s%s/%" PRIu32, node->kind == NODE_REDUCE ? "" : "arg",
                      op_table[node->op].name, node->axes);
        break;
    default:
        buffer_printf(out, "%s", node->kind == NODE_IOTA ? "iota" : op_table[node->op].name);
    }
}

static void print_formula(struct buffer *out, const struct node *node)
{
    if (node->kind == NODE_RESHAPE || node->kind == NODE_BROADCAST) {
        print_formula(out, node->args[0]);
    } else if (node->kind == NODE_INPUT) {
        const struct span name = latest.inputs[node->input].name;
        buffer_append(out, name.bytes, name.size);
    } else if (node->kind == NODE_CONSTANT) {
        print_constant(out, node);
    } else {
        print_operation(out, node);
        buffer_printf(out, "(");
        for (int i = 0; i < node_arg_count(node); i++) {
            buffer_printf(out, "%s", i > 0 ? ", " : "");
            print_formula(out, node->args[i]);
        }
        buffer_printf(out, ")");
    }
}

static void print_type(struct buffer *out, const struct node *node)
{
    buffer_printf(out, "%s%s", fw_dtype_name(node->type.dtype),
                  shape_print(&node->type.shape).text);
}

static const struct graph *translate_or_fail(struct program program)
{
    if (translate_program(program)->error.status != FW_OK)
        fail_msg("%s: %s", quote(program.text).text, outcome.error.message);
    return &outcome.graph;
}

static void expect_printed(struct program program,
                           void (*print)(struct buffer *, const struct node *),
                           const char *expected)
{
    const struct graph *graph = translate_or_fail(program);
    struct buffer printed = {0};
    for (size_t i = 0; i < graph->output_count; i++) {
        buffer_printf(&printed, "%s", i > 0 ? " " : "");
        print(&printed, graph->outputs[i]);
    }
    if (!span_is((struct span){printed.bytes, printed.size}, expected))
        fail_msg("%s gives %s, not %s", quote(program.text).text, printed.bytes, expected);
    buffer_free(&printed);
}

void expect_types(const char *text, const char *types)
{
    expect_printed(text_program(span_of(text)), print_type, types);
}

void expect_program_formula(struct program program, const char *formula)
{
    expect_printed(program, print_formula, formula);
}

void expect_formula(const char *text, const char *formula)
{
    expect_program_formula(text_program(span_of(text)), formula);
}

void expect_same(const char *first, const char *second)
{
    struct buffer text = {0};
    buffer_printf(&text, "(%s), (%s)", first, second);
    const struct graph *graph = translate_or_fail(text_program(span_of(text.bytes)));
    if (graph->outputs[0] != graph->outputs[1])
        fail_msg("%s differs from %s", first, second);
    buffer_free(&text);
}

void expect_program_error(struct program program, fw_status status, const char *part)
{
    const fw_error *error = &translate_program(program)->error;
    if (error->status != status || !strstr(error->message, part))
        fail_msg("%s gives %s \"%s\", not %s \"%s\"", quote(program.text).text,
                 fw_status_name(error->status), error->status == FW_OK ? "" : error->message,
                 fw_status_name(status), part);
}

void expect_error(const char *text, fw_status status, const char *part)
{
    expect_program_error(text_program(span_of(text)), status, part);
}
