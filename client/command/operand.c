#include "client/command/operand.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>
#include <xxhash.h>

#include "client/command/files/npy.h"

fw_status operand_shared_name(const char *text, const char **name, fw_error *error)
{
    *name = text + (*text == '@');
    if (**name != '/')
        return error_set(error, FW_INVALID_ARGUMENT,
                         "the name in %s must start with '/', or it would not outlive this command",
                         quote(span_of(text)).text);
    return FW_OK;
}

/* Leaves out each underscore that stands between two digits. */
static void copy_without_separators(char *plain, const char *text)
{
    for (const char *next = text; *next; next++) {
        if (*next != '_' || next == text || !isxdigit((unsigned char)next[-1]) ||
            !isxdigit((unsigned char)next[1]))
            *plain++ = *next;
    }
    *plain = '\0';
}

/* Leaves the operand alone unless `text` is a number. */
static fw_status parse_number(const char *text, struct operand *operand, fw_error *error)
{
    const int base = strcasestr(text, "0x") ? 16 : 10;
    char *end;
    errno = 0;
    const struct operand integer =
        strchr(text, '-')
            ? (struct operand){OPERAND_INTEGER, .integer = strtoll(text, &end, base)}
            : (struct operand){OPERAND_UNSIGNED, .unsigned_integer = strtoull(text, &end, base)};
    if (!*end && errno != 0)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "%s does not fit in 64 bits; add '.0' to make it a float",
                         quote(span_of(text)).text);
    if (!*end) {
        *operand = integer;
        return FW_OK;
    }
    const double real = strtod(text, &end);
    const bool is_true = strcasecmp(text, "true") == 0;
    if (!*end)
        *operand = (struct operand){OPERAND_FLOAT, .real = real};
    else if (is_true || strcasecmp(text, "false") == 0)
        *operand = (struct operand){OPERAND_BOOL, .boolean = is_true};
    return FW_OK;
}

/* `text` ends with a bracket, and `next` follows the one that opens. */
static fw_status parse_sizes(const char *text, const char *next, struct shape *shape,
                             fw_error *error)
{
    for (next += strspn(next, " "); strcmp(next, "]") != 0; next += strspn(next, " ")) {
        if (shape->rank == FW_MAX_RANK)
            return error_set(error, FW_INVALID_ARGUMENT, "%s has more than %d axes",
                             quote(span_of(text)).text, FW_MAX_RANK);
        char *end;
        errno = 0;
        shape->sizes[shape->rank++] = strtoll(next, &end, 10);
        end += strspn(end, " ");
        if (!isdigit((unsigned char)*next) || errno != 0 || (*end != ',' && *end != ']'))
            return error_set(error, FW_INVALID_ARGUMENT,
                             "the sizes in %s must be whole numbers, as in float32[1024,3]",
                             quote(span_of(text)).text);
        next = end + (*end == ',');
    }
    return FW_OK;
}

static fw_status parse_random(const char *text, struct operand *operand, fw_error *error)
{
    const struct span name = {text, strcspn(text, "[")};
    struct tensor_type type = {0};
    if (!dtype_from_name(name, &type.dtype)) {
        if (access(operand->path, F_OK) == 0)
            return FW_OK;
        if (name.size == 0)
            return error_set(error, FW_INVALID_ARGUMENT,
                             "a list such as %s goes in the expression: x = asarray([1, 2]); ...",
                             quote(span_of(text)).text);
#define ROW(id, name, kind, size_bytes) " " name
        return error_set(error, FW_INVALID_ARGUMENT,
                         "%s is not a file, nor random data of a dtype:" FW_DTYPE_TABLE(ROW),
                         quote(span_of(operand->path)).text);
#undef ROW
    }
    TRY(parse_sizes(text, text + name.size + 1, &type.shape, error));
    operand->kind = OPERAND_RANDOM;
    return array_describe(&operand->array, &type, error);
}

fw_status operand_parse(const char *text, struct operand *operand, fw_error *error)
{
    *operand = (struct operand){OPERAND_FILE, .path = text};
    if (!*text)
        return error_set(error, FW_INVALID_ARGUMENT, "the value is empty");
    if (*text == '@') {
        operand->kind = OPERAND_RESIDENT;
        return operand_shared_name(text, &operand->resident, error);
    }
    char plain[PATH_MAX];
    if (strlen(text) >= sizeof plain)
        return FW_OK;
    copy_without_separators(plain, text);
    return text[strlen(text) - 1] == ']' ? parse_random(plain, operand, error)
                                         : parse_number(plain, operand, error);
}

fw_status operand_load(struct operand *operand, bool with_data, struct span name, fw_error *error)
{
    if (operand->kind == OPERAND_FILE)
        return npy_read(operand->path, with_data, &operand->array, error);
    if (operand->kind == OPERAND_RANDOM && with_data)
        return array_randomize(&operand->array, XXH3_64bits(name.bytes, name.size), error);
    return FW_OK;
}
