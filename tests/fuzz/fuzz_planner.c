/* Fuzzes the parser, the planner, the emitter and the interpreter. A case is text: a digit that
 * picks the device, the inputs, and after the first line the expression. A tensor whose name is a
 * digit is added to that output.
 *
 *     0 x:float32:100,3 scalar:int8: n=2.5 0:float32:5,3
 *     sort(x, axis=0)[:5] * n */
#include <ctype.h>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/planning.h"

#define MAX_INPUTS 16

/* Columns: processors, block threads, processor threads, held bytes, cluster, cache, shared, and
 * the cost of a portion. */
static const struct device_limits devices[] = {
    {132, 1024, 2048, 128, 8, 50 * MIB, 227 * KIB, 50e9},  /* H100 */
    {2, 128, 256, 64, 4, 64 * KIB, 32 * KIB, 1e5},         /* The shim */
    {40, 1024, 1024, 128, 1, 4 * MIB, 64 * KIB, 8e9},      /* T4 */
    {82, 1024, 1536, 128, 1, 6 * MIB, 99 * KIB, 30e9},     /* RTX 3090 */
    {170, 1024, 1536, 128, 8, 96 * MIB, 99 * KIB, 60e9},   /* RTX 5090 */
    {14, 1024, 2048, 128, 1, 5 * MIB, 163 * KIB, 3e9},     /* A seventh of an A100 */
    {148, 1024, 2048, 128, 8, 126 * MIB, 227 * KIB, 60e9}, /* B200 */
    {1, 128, 128, 64, 1, 16 * KIB, 32 * KIB, 1e3},         /* Half the shim, without clusters */
};

static bool read_number(const char *text, struct literal *number)
{
    char *end;
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0) {
        *number = (struct literal){.kind = LITERAL_BOOL, .boolean = text[0] == 'T'};
        return true;
    }
    *number = (struct literal){.kind = LITERAL_INTEGER, .integer = strtoll(text, &end, 10)};
    if (number->integer == INT64_MAX && strtoull(text, NULL, 10) > INT64_MAX)
        *number = (struct literal){.kind = LITERAL_UNSIGNED,
                                   .unsigned_integer = strtoull(text, NULL, 10)};
    if (*end)
        *number = (struct literal){.kind = LITERAL_FLOAT, .real = strtod(text, &end)};
    return !*end;
}

static bool read_type(char *text, struct tensor_type *type)
{
    fw_error error;
    if (!dtype_from_name(span_of(strsep(&text, ":")), &type->dtype))
        return false;
    while (text && *text && type->shape.rank < FW_MAX_RANK)
        type->shape.sizes[type->shape.rank++] = strtoll(strsep(&text, ","), NULL, 10);
    return shape_check(&type->shape, &error) == FW_OK;
}

static bool read_input(char *text, struct program_input *input)
{
    const size_t length = strcspn(text, ":=");
    *input = (struct program_input){.name = {text, length}};
    if (length == 0 || length > PROGRAM_MAX_NAME_BYTES || !text[length])
        return false;
    if (text[length] == '=')
        return read_number(text + length + 1, &input->number);
    input->is_addend = length == 1 && isdigit((unsigned char)text[0]);
    input->addend_output = input->is_addend ? (uint32_t)(text[0] - '0') : 0;
    return read_type(text + length + 1, &input->type);
}

/* Passes over what the decoder would have refused, so that the rest of the case still counts. */
static size_t read_inputs(char *line, struct program_input *inputs)
{
    size_t count = 0;
    while (line && count < MAX_INPUTS) {
        bool is_valid = read_input(strsep(&line, " "), &inputs[count]);
        for (size_t i = 0; i < count; i++)
            is_valid &= !span_equal(inputs[i].name, inputs[count].name);
        count += is_valid;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    const char *line_end = memchr(text, '\n', size);
    if (!line_end)
        return 0;
    const size_t line_bytes = (size_t)(line_end - text);
    char *line = strndup(text, line_bytes);
    REQUIRE(line);

    struct program_input inputs[MAX_INPUTS];
    const struct program program = {.text = {line_end + 1, size - line_bytes - 1},
                                    .inputs = inputs,
                                    .input_count = read_inputs(line, inputs)};
    planning_try(&program, &devices[data[0] % COUNT_OF(devices)]);
    free(line);
    return 0;
}
