#include "protocol/fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/program.h"

static const char *const type_names[] = {
    [VALUE_BOOL] = "true or false",
    [VALUE_UNSIGNED] = "an integer that is not negative",
    [VALUE_UINT32] = "an integer from 0 to 4294967295",
    [VALUE_TEXT] = "a string",
    [VALUE_BYTES] = "a bin",
    [VALUE_NAME] = "a string",
    [VALUE_ARRAY] = "an array",
    [VALUE_MAP] = "a map",
};

static const char *object_name(const msgpack_object *value)
{
    switch (value->type) {
    case MSGPACK_OBJECT_NIL:
        return "nil";
    case MSGPACK_OBJECT_BOOLEAN:
        return value->via.boolean ? "true" : "false";
    case MSGPACK_OBJECT_BIN:
        return "a bin";
    case MSGPACK_OBJECT_ARRAY:
        return "an array";
    case MSGPACK_OBJECT_MAP:
        return "a map";
    default:
        return "an extension type";
    }
}

struct quoted value_print(const msgpack_object *value)
{
    struct quoted out;
    switch (value->type) {
    case MSGPACK_OBJECT_STR:
        return quote(value_span(value));
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        snprintf(out.text, sizeof out.text, "%" PRIu64, value->via.u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        snprintf(out.text, sizeof out.text, "%" PRId64, value->via.i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        snprintf(out.text, sizeof out.text, "the float %g", value->via.f64);
        break;
    default:
        snprintf(out.text, sizeof out.text, "%s", object_name(value));
    }
    return out;
}

bool value_is_text(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_BIN;
}

struct span value_span(const msgpack_object *value)
{
    if (!value)
        return span_of("");
    if (value->type == MSGPACK_OBJECT_BIN)
        return (struct span){value->via.bin.ptr, value->via.bin.size};
    return (struct span){value->via.str.ptr, value->via.str.size};
}

bool value_is_true(const msgpack_object *value)
{
    return value && value->via.boolean;
}

static bool has_type(const msgpack_object *value, enum value_type type)
{
    switch (type) {
    case VALUE_BOOL:
        return value->type == MSGPACK_OBJECT_BOOLEAN;
    case VALUE_UNSIGNED:
        return value->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    case VALUE_UINT32:
        return value->type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->via.u64 <= UINT32_MAX;
    case VALUE_TEXT:
    case VALUE_BYTES:
    case VALUE_NAME:
        return value_is_text(value);
    case VALUE_ARRAY:
        return value->type == MSGPACK_OBJECT_ARRAY;
    case VALUE_MAP:
        return value->type == MSGPACK_OBJECT_MAP;
    default:
        return true;
    }
}

static fw_status check_name(struct span name, const char *what, fw_error *error)
{
    if (name.size == 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s is empty", what);
    if (name.size > PROGRAM_MAX_NAME_BYTES)
        return error_set(error, FW_INVALID_ARGUMENT, "%s %s has %zu bytes, over the limit of %d",
                         what, quote(name).text, name.size, PROGRAM_MAX_NAME_BYTES);
    return FW_OK;
}

fw_status value_check(const msgpack_object *value, enum value_type type, const char *what,
                      fw_error *error)
{
    if (!has_type(value, type))
        return error_set(error, FW_INVALID_ARGUMENT, "%s must be %s, not %s", what,
                         type_names[type], value_print(value).text);
    return type == VALUE_NAME ? check_name(value_span(value), what, error) : FW_OK;
}

static fw_status match_keys(const msgpack_object_map *map, const struct field *fields, size_t count,
                            bool strict, const msgpack_object **values, fw_error *error)
{
    for (size_t k = 0; k < map->size; k++) {
        TRY(value_check(&map->ptr[k].key, VALUE_TEXT, "a key", error));
        const struct span key = value_span(&map->ptr[k].key);
        size_t i = 0;
        while (i < count && !span_is(key, fields[i].name))
            i++;
        if (i == count && strict)
            return error_set(error, FW_INVALID_ARGUMENT, "unknown argument %s", quote(key).text);
        if (i == count)
            continue;
        if (values[i])
            return error_set(error, FW_INVALID_ARGUMENT, "%s is given twice", quote(key).text);
        values[i] = &map->ptr[k].val;
    }
    return FW_OK;
}

static fw_status read_map(const msgpack_object *map, const struct field *fields, size_t count,
                          bool strict, const msgpack_object **values, fw_error *error)
{
    for (size_t i = 0; i < count; i++)
        values[i] = NULL;
    if (map->type != MSGPACK_OBJECT_MAP)
        return error_set(error, FW_INVALID_ARGUMENT, "expected a map, not %s",
                         value_print(map).text);
    TRY(match_keys(&map->via.map, fields, count, strict, values, error));

    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->type == MSGPACK_OBJECT_NIL)
            values[i] = NULL;
        if (values[i])
            TRY(value_check(values[i], fields[i].type, fields[i].name, error));
        else if (fields[i].required)
            return error_set(error, FW_INVALID_ARGUMENT, "'%s' is missing", fields[i].name);
    }
    return FW_OK;
}

fw_status fields_read(const msgpack_object *map, const struct field *fields, size_t count,
                      const msgpack_object **values, fw_error *error)
{
    return read_map(map, fields, count, true, values, error);
}

fw_status fields_pick(const msgpack_object *map, const struct field *fields, size_t count,
                      const msgpack_object **values, fw_error *error)
{
    return read_map(map, fields, count, false, values, error);
}
