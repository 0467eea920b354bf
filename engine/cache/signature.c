/* Whatever varies in length comes after its count, so no two programs share a signature. */
#include "engine/cache/signature.h"

#define MAX_KEPT_SCRATCH_BYTES (64 * KIB)

static void append_word(struct buffer *signature, uint64_t word)
{
    buffer_append(signature, &word, sizeof word);
}

static void append_array(struct buffer *signature, const void *items, size_t count,
                         size_t item_bytes)
{
    append_word(signature, count);
    buffer_append(signature, items, count * item_bytes);
}

static void append_text(struct buffer *signature, struct span text)
{
    append_array(signature, text.bytes, text.size, 1);
}

static void append_literal(struct buffer *signature, const struct literal *literal)
{
    append_word(signature, literal->kind);
    switch (literal->kind) {
    case LITERAL_NONE:
        break;
    case LITERAL_BOOL:
        append_word(signature, literal->boolean);
        break;
    case LITERAL_INTEGER:
    case LITERAL_UNSIGNED:
    case LITERAL_FLOAT: /* By its bits, which tell -0.0 from 0.0. */
        append_word(signature, literal->unsigned_integer);
        break;
    case LITERAL_TEXT:
        append_text(signature, literal->text);
        break;
    case LITERAL_LIST:
        append_word(signature, literal->list.count);
        for (size_t i = 0; i < literal->list.count; i++)
            append_literal(signature, &literal->list.items[i]);
        break;
    }
}

static void append_node(struct buffer *signature, const struct program_node *node)
{
    append_text(signature, node->op);
    append_array(signature, node->args, node->arg_count, sizeof *node->args);
    append_word(signature, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count; i++) {
        append_text(signature, node->attributes[i].name);
        append_literal(signature, &node->attributes[i].value);
    }
}

static void append_input(struct buffer *signature, const struct program_input *input)
{
    append_text(signature, input->name);
    append_literal(signature, &input->number);
    if (input->number.kind != LITERAL_NONE)
        return;

    const struct shape *shape = &input->type.shape;
    append_word(signature, input->type.dtype);
    append_array(signature, shape->sizes, (size_t)shape->rank, sizeof *shape->sizes);
    append_word(signature, input->is_addend ? input->addend_output : UINT64_MAX);
}

static void append_program(struct buffer *signature, const struct program *program)
{
    append_word(signature, program->is_graph);
    if (program->is_graph) {
        append_word(signature, program->node_count);
        for (size_t i = 0; i < program->node_count; i++)
            append_node(signature, &program->nodes[i]);
        append_array(signature, program->outputs, program->output_count, sizeof *program->outputs);
    } else {
        append_text(signature, program->text);
    }
    append_word(signature, program->input_count);
    for (size_t i = 0; i < program->input_count; i++)
        append_input(signature, &program->inputs[i]);
}

struct span signature_write(struct buffer *scratch, const struct program *program)
{
    if (scratch->failed || scratch->capacity > MAX_KEPT_SCRATCH_BYTES)
        buffer_free(scratch);
    scratch->size = 0;
    append_program(scratch, program);
    return (struct span){scratch->bytes, scratch->failed ? 0 : scratch->size};
}

/* Reading trusts the bytes. Each function is false when there is no memory. */

static const char *take_bytes(const char **at, size_t size_bytes)
{
    *at += size_bytes;
    return *at - size_bytes;
}

static uint64_t take_word(const char **at)
{
    uint64_t word;
    memcpy(&word, take_bytes(at, sizeof word), sizeof word);
    return word;
}

static struct span take_text(const char **at)
{
    const size_t size = take_word(at);
    return (struct span){take_bytes(at, size), size};
}

static bool take_indexes(const char **at, struct arena *arena, const uint32_t **indexes,
                         size_t *count)
{
    *count = take_word(at);
    *indexes =
        arena_copy(arena, take_bytes(at, *count * sizeof **indexes), *count, sizeof **indexes);
    return *indexes != NULL;
}

static bool take_literal(const char **at, struct arena *arena, struct literal *literal)
{
    literal->kind = (enum literal_kind)take_word(at);
    if (literal->kind == LITERAL_BOOL) {
        literal->boolean = take_word(at);
    } else if (literal->kind == LITERAL_TEXT) {
        literal->text = take_text(at);
    } else if (literal->kind == LITERAL_LIST) {
        literal->list.count = take_word(at);
        struct literal *items = ARENA_NEW(arena, struct literal, literal->list.count);
        literal->list.items = items;
        for (size_t i = 0; items && i < literal->list.count; i++)
            if (!take_literal(at, arena, &items[i]))
                return false;
        return items != NULL;
    } else if (literal->kind != LITERAL_NONE) {
        literal->unsigned_integer = take_word(at);
    }
    return true;
}

static bool take_node(const char **at, struct arena *arena, struct program_node *node)
{
    node->op = take_text(at);
    if (!take_indexes(at, arena, &node->args, &node->arg_count))
        return false;
    node->attribute_count = take_word(at);
    struct program_attribute *attributes =
        ARENA_NEW(arena, struct program_attribute, node->attribute_count);
    node->attributes = attributes;
    for (size_t i = 0; attributes && i < node->attribute_count; i++) {
        attributes[i].name = take_text(at);
        if (!take_literal(at, arena, &attributes[i].value))
            return false;
    }
    return attributes != NULL;
}

static bool take_graph(const char **at, struct arena *arena, struct program *program)
{
    program->node_count = take_word(at);
    struct program_node *nodes = ARENA_NEW(arena, struct program_node, program->node_count);
    program->nodes = nodes;
    for (size_t i = 0; nodes && i < program->node_count; i++)
        if (!take_node(at, arena, &nodes[i]))
            return false;
    return nodes && take_indexes(at, arena, &program->outputs, &program->output_count);
}

static bool take_input(const char **at, struct arena *arena, struct program_input *input)
{
    input->name = take_text(at);
    if (!take_literal(at, arena, &input->number))
        return false;
    if (input->number.kind != LITERAL_NONE)
        return true;

    struct shape *shape = &input->type.shape;
    input->type.dtype = (fw_dtype)take_word(at);
    shape->rank = (int64_t)take_word(at);
    for (int64_t axis = 0; axis < shape->rank; axis++)
        shape->sizes[axis] = (int64_t)take_word(at);
    const uint64_t addend_output = take_word(at);
    input->is_addend = addend_output != UINT64_MAX;
    input->addend_output = input->is_addend ? (uint32_t)addend_output : 0;
    return true;
}

fw_status signature_read(struct span signature, struct arena *arena, struct program *program,
                         fw_error *error)
{
    const char *at = signature.bytes;
    *program = (struct program){.is_graph = take_word(&at)};
    if (!program->is_graph)
        program->text = take_text(&at);
    else if (!take_graph(&at, arena, program))
        return error_no_memory(error);

    program->input_count = take_word(&at);
    struct program_input *inputs = ARENA_NEW(arena, struct program_input, program->input_count);
    program->inputs = inputs;
    for (size_t i = 0; inputs && i < program->input_count; i++)
        if (!take_input(&at, arena, &inputs[i]))
            return error_no_memory(error);
    return inputs ? FW_OK : error_no_memory(error);
}
