#include "client/command/files/npy_header.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DATA_ALIGNMENT 64
#define ENTRY_COUNT 3

struct parser {
    const char *next;
    struct npy_header *header;
    bool seen[ENTRY_COUNT];
    fw_error *error;
};

struct type_code {
    char text[4];
};

/* NumPy's name for a dtype, such as "f4". */
static struct type_code type_code(fw_dtype dtype)
{
    static const char letters[] = {
        [KIND_BOOL] = 'b', [KIND_SIGNED] = 'i', [KIND_UNSIGNED] = 'u', [KIND_FLOAT] = 'f'};
    return (struct type_code){{letters[dtype_kind(dtype)], (char)('0' + fw_dtype_size(dtype))}};
}

static fw_status malformed(struct parser *parser)
{
    return error_set(parser->error, FW_INVALID_ARGUMENT, "the header is malformed at %s",
                     *parser->next ? quote(span_of(parser->next)).text : "its end");
}

static void skip_space(struct parser *parser)
{
    parser->next += strspn(parser->next, " \t\r\n");
}

static bool take(struct parser *parser, const char *token)
{
    skip_space(parser);
    if (strncmp(parser->next, token, strlen(token)) != 0)
        return false;
    parser->next += strlen(token);
    return true;
}

static fw_status expect(struct parser *parser, const char *token)
{
    return take(parser, token) ? FW_OK : malformed(parser);
}

static fw_status parse_string(struct parser *parser, struct span *string)
{
    take(parser, "u"); /* Python 2's unicode strings. */
    if (!take(parser, "'"))
        TRY(expect(parser, "\""));
    const char *end = strchr(parser->next, parser->next[-1]);
    if (!end)
        return malformed(parser);
    *string = (struct span){parser->next, (size_t)(end - parser->next)};
    parser->next = end + 1;
    return FW_OK;
}

/* Items with commas between them, and perhaps after the last. */
static fw_status parse_sequence(struct parser *parser, const char *open, const char *close,
                                fw_status (*parse_item)(struct parser *))
{
    TRY(expect(parser, open));
    while (!take(parser, close)) {
        TRY(parse_item(parser));
        if (!take(parser, ","))
            return expect(parser, close);
    }
    return FW_OK;
}

static const char *refused_contents(struct span code)
{
    switch (code.size > 0 ? code.bytes[0] : 0) {
    case 'O':
        return "pickled Python objects";
    case 'S':
    case 'U':
        return "strings";
    case 'c':
        return "complex numbers";
    case 'f':
        return "floats of an unusual size";
    case 'm':
    case 'M':
        return "dates or times";
    case 'V':
        return "raw bytes";
    default:
        return "elements of an unknown type";
    }
}

static fw_status parse_descr(struct parser *parser)
{
    if (take(parser, "[") || take(parser, "("))
        return error_set(parser->error, FW_INVALID_ARGUMENT,
                         "it holds a structured array; save each field as an array of its own");
    struct span descr;
    TRY(parse_string(parser, &descr));
    const size_t order_bytes = descr.size > 0 && strchr("<>|=", descr.bytes[0]);
    const struct span code = {descr.bytes + order_bytes, descr.size - order_bytes};
    parser->header->big_endian = descr.bytes[0] == '>';

    for (fw_dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (dtype != FW_BFLOAT16 && span_is(code, type_code(dtype).text)) {
            parser->header->type.dtype = dtype;
            return FW_OK;
        }
    }
    if (span_is(code, "V2"))
        return error_set(parser->error, FW_INVALID_ARGUMENT,
                         "it holds raw 2-byte items (dtype %s), as when NumPy saves bfloat16; "
                         "save x.astype(np.float32), which is exact, and restore it in the "
                         "expression with x.astype(bfloat16)",
                         quote(descr).text);
    return error_set(parser->error, FW_INVALID_ARGUMENT,
                     "it holds %s (dtype %s), not bools, integers, float16, float32 or float64",
                     refused_contents(code), quote(descr).text);
}

static fw_status parse_order(struct parser *parser)
{
    parser->header->fortran_order = take(parser, "True");
    return parser->header->fortran_order ? FW_OK : expect(parser, "False");
}

static fw_status parse_size(struct parser *parser)
{
    struct shape *shape = &parser->header->type.shape;
    if (shape->rank == FW_MAX_RANK)
        return error_set(parser->error, FW_INVALID_ARGUMENT, "it has more than %d axes",
                         FW_MAX_RANK);
    char *end;
    errno = 0;
    shape->sizes[shape->rank++] = strtoll(parser->next, &end, 10);
    if (end == parser->next || errno != 0)
        return malformed(parser);
    parser->next = end + (*end == 'L'); /* Python 2's long integers. */
    return FW_OK;
}

static fw_status parse_shape(struct parser *parser)
{
    parser->header->type.shape = (struct shape){0};
    return parse_sequence(parser, "(", ")", parse_size);
}

static const struct {
    const char *key;
    fw_status (*parse)(struct parser *parser);
} entries[ENTRY_COUNT] = {
    {"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static fw_status parse_entry(struct parser *parser)
{
    struct span key;
    TRY(parse_string(parser, &key));
    TRY(expect(parser, ":"));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (span_is(key, entries[i].key)) {
            parser->seen[i] = true;
            return entries[i].parse(parser);
        }
    }
    return error_set(parser->error, FW_INVALID_ARGUMENT, "the header has an unknown key %s",
                     quote(key).text);
}

fw_status npy_header_parse(const char *text, struct npy_header *header, fw_error *error)
{
    *header = (struct npy_header){0};
    struct parser parser = {.next = text, .header = header, .error = error};
    TRY(parse_sequence(&parser, "{", "}", parse_entry));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (!parser.seen[i])
            return error_set(error, FW_INVALID_ARGUMENT, "the header has no '%s'", entries[i].key);
    }
    skip_space(&parser);
    return *parser.next ? malformed(&parser) : FW_OK;
}

void npy_header_format(struct buffer *out, const struct tensor_type *type)
{
    static const char version[] = {1, 0};
    char dict[sizeof(struct shape_text) + 64];
    const size_t dict_bytes = (size_t)snprintf(
        dict, sizeof dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
        fw_dtype_size(type->dtype) == 1 ? '|' : '<', type_code(type->dtype).text,
        shape_print(&type->shape).text);
    const size_t lead_bytes = NPY_MAGIC_BYTES + sizeof version + sizeof(uint16_t);
    const uint16_t padded_bytes =
        (uint16_t)(ROUND_UP(lead_bytes + dict_bytes + 1, DATA_ALIGNMENT) - lead_bytes);

    buffer_append(out, NPY_MAGIC, NPY_MAGIC_BYTES);
    buffer_append(out, version, sizeof version);
    buffer_append(out, &padded_bytes, sizeof padded_bytes);
    buffer_printf(out, "%-*s\n", padded_bytes - 1, dict);
}
