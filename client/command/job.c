#include "client/command/job.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/command/files/input_file.h"

/* The language has the last word; this tells an input from a stray piece of an expression. */
static bool is_name(struct span name)
{
    for (size_t i = 0; i < name.size; i++) {
        const unsigned char byte = (unsigned char)name.bytes[i];
        if (isascii(byte) && !isalnum(byte) && byte != '_')
            return false;
    }
    return name.size > 0;
}

static fw_status parse_input(const char *word, struct span *name, struct operand *operand,
                             fw_error *error)
{
    *name = (struct span){word, strcspn(word, "=")};
    if (!word[name->size] || !is_name(*name))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected NAME=VALUE, not %s; an expression with spaces needs quotes",
                         quote(span_of(word)).text);
    if (operand_parse(word + name->size + 1, operand, error) != FW_OK)
        return error_prefix(error, "input %s: ", quote(*name).text);
    return FW_OK;
}

fw_status job_check(const struct options *options, fw_error *error)
{
    const struct words *operands = &options->operands;
    for (size_t i = 1; i < operands->count; i++) {
        struct span name;
        struct operand operand;
        TRY(parse_input(operands->items[i], &name, &operand, error));
        if (operand.kind == OPERAND_FILE && input_file_is_standard(operand.path) &&
            input_file_is_standard(operands->items[0]))
            return error_set(error, FW_INVALID_ARGUMENT,
                             "the expression and input %s cannot share standard input",
                             quote(name).text);
    }
    return FW_OK;
}

void job_bind(fw_request *request, const char *name, const struct operand *operand)
{
    switch (operand->kind) {
    case OPERAND_FILE:
    case OPERAND_RANDOM:
        fw_input_tensor(request, name, &operand->array.tensor);
        break;
    case OPERAND_RESIDENT:
        fw_input_resident(request, name, operand->resident);
        break;
    case OPERAND_BOOL:
        fw_input_bool(request, name, operand->boolean);
        break;
    case OPERAND_INTEGER:
        fw_input_int(request, name, operand->integer);
        break;
    case OPERAND_UNSIGNED:
        fw_input_uint(request, name, operand->unsigned_integer);
        break;
    case OPERAND_FLOAT:
        fw_input_float(request, name, operand->real);
        break;
    }
}

static fw_status add_input(struct job *job, const char *word, bool with_data, fw_error *error)
{
    struct job_input *input = &job->inputs[job->input_count++];
    struct operand *operand = &input->operand;
    struct span name;
    TRY(parse_input(word, &name, operand, error));
    TRY(operand_load(operand, with_data, name, error));
    input->name = strndup(name.bytes, name.size);
    if (!input->name)
        return error_no_memory(error);
    job_bind(job->request, input->name, operand);
    if (operand->array.tensor.data)
        job->sent_bytes += fw_tensor_bytes(&operand->array.tensor);
    return FW_OK;
}

fw_status job_build(struct job *job, const struct words *operands, enum job_purpose purpose,
                    fw_error *error)
{
    const char *expression = operands->items[0];
    *job = (struct job){
        .expression = expression,
        .request =
            purpose == JOB_EVAL ? fw_request_eval(expression) : fw_request_prepare(expression),
        .inputs = calloc(operands->count, sizeof *job->inputs),
    };
    if (!job->inputs)
        return error_no_memory(error);
    for (size_t i = 1; i < operands->count; i++)
        TRY(add_input(job, operands->items[i], purpose == JOB_EVAL, error));
    return FW_OK;
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->input_count; i++) {
        free(job->inputs[i].name);
        array_free(&job->inputs[i].operand.array);
    }
    free(job->inputs);
    fw_request_free(job->request);
}
