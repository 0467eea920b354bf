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
