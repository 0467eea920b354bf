#include "client/command/expression.h"

#include <unistd.h>

#include "client/command/files/input_file.h"
#include "client/command/text/print.h"
#include "common/program.h"

static fw_status read_text(FILE *file, void *context, fw_error *error)
{
    struct buffer *text = context;
    if (!buffer_reserve(text, PROGRAM_MAX_TEXT_BYTES + 1))
        return error_no_memory(error);
    text->size = fread(text->bytes, 1, PROGRAM_MAX_TEXT_BYTES + 1, file);
    if (ferror(file))
        return input_file_failure(error);
    if (memchr(text->bytes, '\0', text->size))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "it has NUL bytes, as UTF-16 does; save the expression as UTF-8 text");
    if (text->size > PROGRAM_MAX_TEXT_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "it is over the limit of %zu MiB for an expression",
                         PROGRAM_MAX_TEXT_BYTES / MIB);
    text->bytes[text->size] = '\0';
    return FW_OK;
}

fw_status expression_load(struct options *options, struct buffer *text, fw_error *error)
{
    const char *operand = options->operands.items[0];
    if (!options->file && !input_file_is_standard(operand))
        return FW_OK;
    TRY(input_file_read(operand, read_text, text, error));
    options->operands.items[0] = text->bytes;
    return FW_OK;
}

void expression_print_fault(FILE *out, const char *expression, const fw_error *error)
{
    if (print_place(out, expression, error->message) && access(expression, R_OK) == 0)
        fprintf(out, "To read the expression from the file of that name, put -f before it.\n");
}
