#include "client/command/text/json.h"

#include <ctype.h>
#include <float.h>

#include "client/command/files/array.h"
#include "client/command/text/element.h"

static json_t *json_from_span(struct span text)
{
    json_t *string = json_stringn(text.bytes, text.size);
    return string ? string : json_string(quote(text).text);
}

json_t *json_from_text(const char *text)
{
    return json_from_span(span_of(text));
}

json_t *json_with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *json_describe_tensor(const fw_response *response, size_t index)
{
    const fw_tensor *tensor = fw_response_tensor(response, index);
    const struct span name = {fw_response_tensor_name(response, index),
                              fw_response_tensor_name_bytes(response, index)};
    json_t *shape = json_array();
    for (int i = 0; i < tensor->rank; i++)
        shape = json_append(shape, json_integer(tensor->shape[i]));
    json_t *described =
        name.bytes ? json_pack("{s:o}", "name", json_from_span(name)) : json_object();
    described = json_with(described, "dtype", json_string(fw_dtype_name(tensor->dtype)));
    return json_with(described, "shape", shape);
}

json_t *json_list(const fw_response *response, size_t count,
                  json_t *(*item)(const fw_response *response, size_t index))
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_append(list, item(response, i));
    return list;
}

static fw_status dump(FILE *out, json_t *document, size_t flags, fw_error *error)
{
    const bool dumped = document && json_dumpf(document, out, flags) == 0;
    json_decref(document);
    return dumped || ferror(out) ? FW_OK : error_no_memory(error);
}

fw_status json_print(FILE *out, json_t *document, fw_error *error)
{
    TRY(dump(out, document, JSON_REAL_PRECISION(DBL_DIG), error));
    fputc('\n', out);
    return FW_OK;
}

static void print_element(FILE *out, const fw_tensor *tensor, size_t index)
{
    const struct element_text printed = element_print(tensor, index);
    const char *text = printed.text;
    if (tensor->dtype == FW_BOOL)
        fputs(text[0] == 'T' ? "true" : "false", out);
    else if (isdigit(text[text[0] == '-']))
        fputs(text, out);
    else
        fprintf(out, "\"%s\"", text);
}

/* Elements bypass jansson, which has no uint64 or float32 and would allocate for each one. */
static void print_block(FILE *out, const fw_tensor *tensor, int axis, int64_t block)
{
    if (axis == tensor->rank) {
        print_element(out, tensor, (size_t)block);
        return;
    }
    fputc('[', out);
    for (int64_t i = 0; i < tensor->shape[axis]; i++) {
        fputs(i > 0 ? ", " : "", out);
        print_block(out, tensor, axis + 1, block * tensor->shape[axis] + i);
    }
    fputc(']', out);
}

fw_status json_print_tensor(FILE *out, json_t *description, const fw_tensor *tensor,
                            fw_error *error)
{
    fputc('{', out);
    TRY(dump(out, description, JSON_EMBED, error));
    if (tensor) {
        fputs(", \"data\": ", out);
        if (array_count(tensor) == 0)
            fputs("[]", out);
        else
            print_block(out, tensor, 0, 0);
    }
    fputc('}', out);
    return FW_OK;
}
