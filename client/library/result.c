/* Fills a response from the daemon's messages, trusting none of their counts. */
#include "client/library/response.h"

#include "client/library/tensor.h"
#include "common/pages.h"

#define DATA_ALIGNMENT 64
#define LARGEST_IN_ARENA_BYTES 512

static fw_status copy_text(fw_response *response, struct span text, const char **copy,
                           fw_error *error)
{
    char *bytes = ARENA_NEW(&response->arena, char, text.size + 1);
    if (!bytes)
        return error_no_memory(error);
    *copy = memcpy(bytes, text.bytes, text.size);
    return FW_OK;
}

static fw_status pick(const msgpack_object *map, const char *key, enum value_type type,
                      const msgpack_object **value, fw_error *error)
{
    return fields_pick(map, &(struct field){key, type, .required = true}, 1, value, error);
}

static fw_status pick_text(fw_response *response, const msgpack_object *map, const char *key,
                           const char **text, fw_error *error)
{
    const msgpack_object *value;
    TRY(pick(map, key, VALUE_TEXT, &value, error));
    return copy_text(response, value_span(value), text, error);
}

static fw_status pick_unsigned(const msgpack_object *map, const char *key, uint64_t *number,
                               fw_error *error)
{
    const msgpack_object *value;
    TRY(pick(map, key, VALUE_UNSIGNED, &value, error));
    *number = value->via.u64;
    return FW_OK;
}

static fw_status pick_bool(const msgpack_object *map, const char *key, bool *flag, fw_error *error)
{
    const msgpack_object *value;
    TRY(pick(map, key, VALUE_BOOL, &value, error));
    *flag = value_is_true(value);
    return FW_OK;
}

void response_fill(fw_response *response, struct response_tensor *entry, struct span data)
{
    if (data.size == 0)
        return;
    if (entry->data && data.bytes)
        memcpy(entry->data + entry->received_bytes, data.bytes, data.size);
    entry->received_bytes += data.size;
    response->unfilled_count -= entry->received_bytes == entry->size_bytes;
}

static char *allocate(fw_response *response, struct response_tensor *entry)
{
    entry->owns_data = entry->size_bytes > LARGEST_IN_ARENA_BYTES;
    if (entry->owns_data)
        return pages_allocate(entry->size_bytes, DATA_ALIGNMENT);
    char *bytes = ARENA_NEW(&response->arena, char, entry->size_bytes + DATA_ALIGNMENT);
    return bytes ? bytes + -(uintptr_t)bytes % DATA_ALIGNMENT : NULL;
}

static fw_status find_room(fw_response *response, struct response_tensor *entry, bool is_in_region,
                           fw_error *error)
{
    const size_t index = (size_t)(entry - response->tensors);
    const struct span given =
        index < response->destination_count ? response->destinations[index] : (struct span){0};
    if (given.bytes && given.size != entry->size_bytes)
        return error_set(error, FW_INTERNAL, "output %zu has %zu bytes, not %zu", index,
                         entry->size_bytes, given.size);
    if (!given.bytes && is_in_region)
        return error_set(error, FW_INTERNAL, "output %zu is in a region that was not given", index);
    entry->tensor.data = entry->data =
        given.bytes ? (char *)given.bytes : allocate(response, entry);
    if (!entry->data) /* The request fails alone: its chunks are counted and dropped. */
        error_format(&response->failure, FW_RESOURCE_EXHAUSTED,
                     "the client has no memory for a tensor of %zu bytes", entry->size_bytes);
    return FW_OK;
}

static fw_status read_tensor(fw_response *response, const msgpack_object *value,
                             struct response_tensor *entry, fw_error *error)
{
    struct wire_tensor wire;
    TRY(wire_tensor_read(value, &wire, error));
    if (!wire.has_type)
        return error_set(error, FW_INTERNAL, "tensor %s has no dtype", quote(wire.name).text);
    entry->tensor = tensor_from_type(&wire.type);
    entry->name.size = wire.name.size;
    if (wire.carrier == CARRIER_NAME)
        return copy_text(response, wire.name, &entry->name.bytes, error);
    if (wire.carrier == CARRIER_NONE)
        return FW_OK;

    entry->size_bytes = tensor_type_bytes(&wire.type);
    TRY(find_room(response, entry, wire.carrier == CARRIER_REGION, error));
    if (wire.carrier == CARRIER_REGION) {
        entry->received_bytes = entry->size_bytes;
        return FW_OK;
    }
    response->unfilled_count += entry->size_bytes > 0;
    response_fill(response, entry, wire.data);
    return FW_OK;
}

static fw_status read_tensors(fw_response *response, const msgpack_object *values, size_t count,
                              fw_error *error)
{
    response->tensors = ARENA_NEW(&response->arena, struct response_tensor, count);
    if (!response->tensors)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        TRY(read_tensor(response, &values[i], &response->tensors[response->tensor_count++], error));
    return FW_OK;
}

static fw_status pick_tensors(fw_response *response, const msgpack_object *result, const char *key,
                              fw_error *error)
{
    const msgpack_object *list;
    TRY(pick(result, key, VALUE_ARRAY, &list, error));
    return read_tensors(response, list->via.array.ptr, list->via.array.size, error);
}

static fw_status read_outputs(fw_response *response, const msgpack_object *result, fw_error *error)
{
    return pick_tensors(response, result, "outputs", error);
}

static fw_status read_listing(fw_response *response, const msgpack_object *result, fw_error *error)
{
    return pick_tensors(response, result, "tensors", error);
}

static fw_status read_fetched(fw_response *response, const msgpack_object *result, fw_error *error)
{
    const msgpack_object *tensor;
    TRY(pick(result, "tensor", VALUE_MAP, &tensor, error));
    return read_tensors(response, tensor, 1, error);
}

static fw_status read_plan(fw_response *response, const msgpack_object *result, fw_error *error)
{
    const msgpack_object *list;
    TRY(read_outputs(response, result, error));
    TRY(pick_unsigned(result, "peak_bytes", &response->peak_bytes, error));
    TRY(pick(result, "kernels", VALUE_ARRAY, &list, error));
    const msgpack_object_array *kernels = &list->via.array;
    response->kernels = ARENA_NEW(&response->arena, fw_kernel, kernels->size);
    if (!response->kernels)
        return error_no_memory(error);
    for (size_t i = 0; i < kernels->size; i++) {
        fw_kernel *kernel = &response->kernels[response->kernel_count++];
        TRY(pick_text(response, &kernels->ptr[i], "schedule", &kernel->schedule, error));
        TRY(pick_text(response, &kernels->ptr[i], "source", &kernel->source, error));
    }
    return FW_OK;
}

static fw_status read_region(fw_response *response, const msgpack_object *result, fw_error *error)
{
    return pick_unsigned(result, "region", &response->region, error);
}

static fw_status read_counters(fw_response *response, const msgpack_object *result, fw_error *error)
{
    const msgpack_object_map *map = &result->via.map;
    response->counters = ARENA_NEW(&response->arena, fw_counter, map->size);
    if (!response->counters)
        return error_no_memory(error);
    for (size_t i = 0; i < map->size; i++) {
        const msgpack_object_kv *entry = &map->ptr[i];
        if (!value_is_text(&entry->key) || entry->val.type != MSGPACK_OBJECT_POSITIVE_INTEGER)
            continue;
        fw_counter *counter = &response->counters[response->counter_count++];
        counter->value = entry->val.via.u64;
        TRY(copy_text(response, value_span(&entry->key), &counter->name, error));
    }
    return FW_OK;
}

static fw_status read_aliases(fw_response *response, const msgpack_object_array *list,
                              fw_function *function, fw_error *error)
{
    const char **aliases = ARENA_NEW(&response->arena, const char *, list->size);
    if (!aliases)
        return error_no_memory(error);
    for (size_t i = 0; i < list->size; i++) {
        TRY(value_check(&list->ptr[i], VALUE_TEXT, "an alias", error));
        TRY(copy_text(response, value_span(&list->ptr[i]), &aliases[i], error));
    }
    function->aliases = aliases;
    function->alias_count = list->size;
    return FW_OK;
}

static fw_status read_function(fw_response *response, const msgpack_object *map,
                               fw_function *function, fw_error *error)
{
    const msgpack_object *aliases;
    TRY(pick_text(response, map, "name", &function->name, error));
    TRY(pick_text(response, map, "group", &function->group, error));
    TRY(pick_text(response, map, "signature", &function->signature, error));
    TRY(pick_text(response, map, "summary", &function->summary, error));
    TRY(pick_bool(map, "method", &function->is_method, error));
    TRY(pick_bool(map, "attribute", &function->is_attribute, error));
    TRY(pick(map, "aliases", VALUE_ARRAY, &aliases, error));
    return read_aliases(response, &aliases->via.array, function, error);
}

static fw_status read_functions(fw_response *response, const msgpack_object *result,
                                fw_error *error)
{
    const msgpack_object *list;
    TRY(pick(result, "functions", VALUE_ARRAY, &list, error));
    response->functions = ARENA_NEW(&response->arena, fw_function, list->via.array.size);
    if (!response->functions)
        return error_no_memory(error);
    response->function_count = list->via.array.size;
    for (size_t i = 0; i < response->function_count; i++)
        TRY(read_function(response, &list->via.array.ptr[i], &response->functions[i], error));
    return FW_OK;
}

static fw_status read_greeting(fw_response *response, const msgpack_object *result, fw_error *error)
{
    fw_daemon *daemon = response->daemon = ARENA_NEW(&response->arena, fw_daemon, 1);
    if (!daemon)
        return error_no_memory(error);
    const msgpack_object *device;
    const msgpack_object *limits;
    TRY(pick_unsigned(result, "protocol", &daemon->protocol, error));
    TRY(pick_text(response, result, "version", &daemon->version, error));
    TRY(pick_text(response, result, "instance", &daemon->instance, error));
    TRY(pick(result, "device", VALUE_MAP, &device, error));
    TRY(pick_text(response, device, "kind", &daemon->device_kind, error));
    TRY(pick_text(response, device, "name", &daemon->device_name, error));
    TRY(pick(result, "limits", VALUE_MAP, &limits, error));
    return read_counters(response, limits, error);
}

fw_status response_take_reply(fw_response *response, const struct message *reply, fw_error *error)
{
    static fw_status (*const readers[])(fw_response *, const msgpack_object *, fw_error *) = {
#define ROW(id, name, chunked, reader) [CALL_##id] = reader,
        CLIENT_METHOD_TABLE(ROW)
#undef ROW
    };
    if (response->answered)
        return error_set(error, FW_INTERNAL, "request %u was answered twice", reply->id);
    response->answered = true;
    if (message_failure(reply, &response->failure) != FW_OK || !readers[response->method])
        return FW_OK;
    return readers[response->method](response, reply->body, error);
}

fw_status response_match_chunk(fw_response *response, const struct wire_chunk *chunk,
                               struct response_tensor **entry, fw_error *error)
{
    if (chunk->input.size > 0 || chunk->output >= response->tensor_count)
        return error_set(error, FW_INTERNAL, "a chunk belongs to no output of request %u",
                         chunk->id);
    *entry = &response->tensors[chunk->output];
    if (chunk->data.size > (*entry)->size_bytes - (*entry)->received_bytes)
        return error_set(error, FW_INTERNAL, "a chunk overruns the %zu bytes of output %u",
                         (*entry)->size_bytes, chunk->output);
    return FW_OK;
}
