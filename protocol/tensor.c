#include "protocol/tensor.h"

#include "protocol/limits.h"
#include "protocol/message.h"
#include "protocol/pack.h"

static fw_status read_shape(const msgpack_object_array *sizes, struct shape *shape, fw_error *error)
{
    if (sizes->size > FW_MAX_RANK)
        return error_set(error, FW_INVALID_ARGUMENT, "the shape has rank %u, over the limit of %d",
                         sizes->size, FW_MAX_RANK);
    shape->rank = sizes->size;
    for (size_t i = 0; i < sizes->size; i++) {
        const msgpack_object *size = &sizes->ptr[i];
        TRY(value_check(size, VALUE_UNSIGNED, "a size in the shape", error));
        if (size->via.u64 > INT64_MAX)
            return error_set(error, FW_INVALID_ARGUMENT, "the size %s in the shape is too large",
                             value_print(size).text);
        shape->sizes[i] = (int64_t)size->via.u64;
    }
    return shape_check(shape, error);
}

static fw_status read_type(const msgpack_object *dtype, const msgpack_object *shape,
                           struct tensor_type *type, fw_error *error)
{
    if (!dtype || !shape)
        return error_set(error, FW_INVALID_ARGUMENT, "'%s' is missing", dtype ? "shape" : "dtype");
    if (!dtype_from_name(value_span(dtype), &type->dtype))
        return error_set(error, FW_INVALID_ARGUMENT, "unknown dtype %s",
                         quote(value_span(dtype)).text);
    return read_shape(&shape->via.array, &type->shape, error);
}

static fw_status check_byte_count(const struct wire_tensor *tensor, fw_error *error)
{
    const size_t needed_bytes = tensor_type_bytes(&tensor->type);
    if (tensor->data.size == needed_bytes)
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT, "data has %zu bytes, but %s of shape %s needs %zu",
                     tensor->data.size, fw_dtype_name(tensor->type.dtype),
                     shape_print(&tensor->type.shape).text, needed_bytes);
}

static fw_status read_place(const msgpack_object *region, const msgpack_object *offset,
                            struct wire_tensor *tensor, fw_error *error)
{
    if (!region)
        return offset ? error_set(error, FW_INVALID_ARGUMENT, "'offset' needs a 'region'") : FW_OK;
    tensor->carrier = CARRIER_REGION;
    tensor->place = (struct wire_place){region->via.u64, offset ? offset->via.u64 : 0};
    if (tensor->place.offset_bytes % WIRE_REGION_ALIGNMENT != 0)
        return error_set(error, FW_INVALID_ARGUMENT, "the offset %s is not a multiple of %d",
                         value_print(offset).text, WIRE_REGION_ALIGNMENT);
    return FW_OK;
}

fw_status wire_tensor_read(const msgpack_object *value, struct wire_tensor *tensor, fw_error *error)
{
    enum {
        DTYPE,
        SHAPE,
        DATA,
        CHUNKED,
        NAME,
        REGION,
        OFFSET,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [DTYPE] = {.name = "dtype", .type = VALUE_TEXT},
        [SHAPE] = {.name = "shape", .type = VALUE_ARRAY},
        [DATA] = {.name = "data", .type = VALUE_BYTES},
        [CHUNKED] = {.name = "chunked", .type = VALUE_BOOL},
        [NAME] = {.name = "name", .type = VALUE_NAME},
        [REGION] = {.name = "region", .type = VALUE_UNSIGNED},
        [OFFSET] = {.name = "offset", .type = VALUE_UNSIGNED},
    };
    const msgpack_object *values[COUNT];
    TRY(fields_read(value, fields, COUNT, values, error));

    const bool chunked = value_is_true(values[CHUNKED]);
    if ((values[DATA] != NULL) + chunked + (values[NAME] != NULL) + (values[REGION] != NULL) > 1)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "a tensor has only one of 'data', 'chunked', 'region' and 'name'");
    *tensor = (struct wire_tensor){
        .carrier = chunked ? CARRIER_CHUNKED : CARRIER_NONE,
        .has_type = !values[NAME] || values[DTYPE] || values[SHAPE],
        .data = value_span(values[DATA]),
        .name = value_span(values[NAME]),
    };
    if (tensor->has_type)
        TRY(read_type(values[DTYPE], values[SHAPE], &tensor->type, error));
    TRY(read_place(values[REGION], values[OFFSET], tensor, error));
    if (values[NAME])
        tensor->carrier = CARRIER_NAME;
    if (!values[DATA])
        return FW_OK;
    tensor->carrier = CARRIER_DATA;
    return check_byte_count(tensor, error);
}

static void pack_type(struct buffer *out, const struct tensor_type *type)
{
    PACK_KEY(out, "dtype");
    pack_string(out, fw_dtype_name(type->dtype));
    PACK_KEY(out, "shape");
    pack_array(out, (size_t)type->shape.rank);
    for (int64_t i = 0; i < type->shape.rank; i++)
        pack_integer(out, type->shape.sizes[i]);
}

/* The map has `more_keys` for the caller to follow with. */
static void pack_tensor(struct buffer *out, const struct wire_tensor *tensor, bool has_type,
                        size_t more_keys)
{
    const size_t carrier_keys =
        (tensor->carrier != CARRIER_NONE) + (tensor->carrier == CARRIER_REGION);
    pack_map(out, (has_type ? 2U : 0U) + carrier_keys + more_keys);
    if (has_type)
        pack_type(out, &tensor->type);

    switch (tensor->carrier) {
    case CARRIER_NONE:
        break;
    case CARRIER_DATA:
        PACK_KEY(out, "data");
        pack_bin_header(out, tensor_type_bytes(&tensor->type));
        break;
    case CARRIER_CHUNKED:
        PACK_KEY(out, "chunked");
        pack_bool(out, true);
        break;
    case CARRIER_NAME:
        PACK_KEY(out, "name");
        pack_text(out, tensor->name);
        break;
    case CARRIER_REGION:
        PACK_KEY(out, "region");
        pack_unsigned(out, tensor->place.region);
        PACK_KEY(out, "offset");
        pack_unsigned(out, tensor->place.offset_bytes);
        break;
    }
}

void wire_tensor_pack(struct buffer *out, const struct wire_tensor *tensor)
{
    pack_tensor(out, tensor, tensor->has_type || tensor->carrier != CARRIER_NAME, 0);
}

static fw_status read_start(const msgpack_object *start, struct wire_target *target,
                            fw_error *error)
{
    if (!start)
        return FW_OK;
    if (target->to.carrier != CARRIER_NAME)
        return error_set(error, FW_INVALID_ARGUMENT, "'start' needs a 'name'%s",
                         target->to.carrier == CARRIER_REGION ? "; a region takes an 'offset'"
                                                              : "");
    if (target->add)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "give either 'add' or 'start', not both; to add to rows, read them in the "
                         "expression");
    target->has_start = true;
    target->start = start->via.u64;
    return FW_OK;
}

fw_status wire_target_read(const msgpack_object *value, struct wire_target *target, fw_error *error)
{
    enum {
        NAME,
        ADD,
        START,
        REGION,
        OFFSET,
        DTYPE,
        SHAPE,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [NAME] = {.name = "name", .type = VALUE_NAME},
        [ADD] = {.name = "add", .type = VALUE_BOOL},
        [START] = {.name = "start", .type = VALUE_UNSIGNED},
        [REGION] = {.name = "region", .type = VALUE_UNSIGNED},
        [OFFSET] = {.name = "offset", .type = VALUE_UNSIGNED},
        [DTYPE] = {.name = "dtype", .type = VALUE_TEXT},
        [SHAPE] = {.name = "shape", .type = VALUE_ARRAY},
    };
    *target = (struct wire_target){0};
    if (value->type == MSGPACK_OBJECT_NIL)
        return FW_OK;
    const msgpack_object *values[COUNT];
    TRY(fields_read(value, fields, COUNT, values, error));
    target->add = value_is_true(values[ADD]);
    target->to.has_type = values[DTYPE] || values[SHAPE];
    if (values[NAME] && values[REGION])
        return error_set(error, FW_INVALID_ARGUMENT, "give either 'name' or 'region', not both");
    if (!values[NAME] && (target->add || !(values[REGION] || target->to.has_type)))
        return error_set(error, FW_INVALID_ARGUMENT, "'name' is missing");

    target->to.carrier = values[NAME] ? CARRIER_NAME : CARRIER_NONE;
    target->to.name = value_span(values[NAME]);
    if (target->to.has_type)
        TRY(read_type(values[DTYPE], values[SHAPE], &target->to.type, error));
    TRY(read_place(values[REGION], values[OFFSET], &target->to, error));
    return read_start(values[START], target, error);
}

void wire_target_pack(struct buffer *out, const struct wire_target *target)
{
    if (target->to.carrier == CARRIER_NONE && !target->to.has_type) {
        pack_nil(out);
        return;
    }
    pack_tensor(out, &target->to, target->to.has_type, (size_t)target->add + target->has_start);
    if (target->add) {
        PACK_KEY(out, "add");
        pack_bool(out, true);
    }
    if (target->has_start) {
        PACK_KEY(out, "start");
        pack_unsigned(out, target->start);
    }
}

fw_status wire_chunk_read(const msgpack_object *arguments, struct wire_chunk *chunk,
                          fw_error *error)
{
    enum {
        ID,
        INPUT,
        OUTPUT,
        DATA,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [ID] = {.name = "id", .type = VALUE_UINT32, .required = true},
        [INPUT] = {.name = "input", .type = VALUE_NAME},
        [OUTPUT] = {.name = "output", .type = VALUE_UINT32},
        [DATA] = {.name = "data", .type = VALUE_BYTES, .required = true},
    };
    const msgpack_object *values[COUNT];
    TRY(fields_read(arguments, fields, COUNT, values, error));
    if (!values[INPUT] == !values[OUTPUT])
        return error_set(error, FW_INVALID_ARGUMENT, "a chunk has either 'input' or 'output'");
    *chunk = (struct wire_chunk){
        .id = (uint32_t)values[ID]->via.u64,
        .input = value_span(values[INPUT]),
        .output = values[OUTPUT] ? (uint32_t)values[OUTPUT]->via.u64 : 0,
        .data = value_span(values[DATA]),
    };
    return FW_OK;
}

void wire_chunk_pack(struct buffer *out, const struct wire_chunk *chunk)
{
    message_pack_notification(out, "chunk");
    pack_map(out, 3);
    PACK_KEY(out, "id");
    pack_unsigned(out, chunk->id);
    if (chunk->input.size > 0) {
        PACK_KEY(out, "input");
        pack_text(out, chunk->input);
    } else {
        PACK_KEY(out, "output");
        pack_unsigned(out, chunk->output);
    }
    PACK_KEY(out, "data");
    pack_bin_header(out, chunk->data.size);
}
