#include "client/library/request.h"

#include <stdlib.h>

#include "client/library/graph.h"
#include "client/library/tensor.h"
#include "protocol/pack.h"

/* The daemon holds a message whole before it reads it, and can pass chunks on as they come. */
#define MAX_INLINE_BYTES WIRE_CHUNK_BYTES

static fw_request *new_request(enum client_method method)
{
    fw_request *request = malloc(sizeof *request);
    if (request)
        *request = (fw_request){.method = method, .max_inline_bytes = MAX_INLINE_BYTES};
    return request;
}

void fw_request_free(fw_request *request)
{
    if (!request)
        return;
    arena_free(&request->builder.arena);
    buffer_free(&request->subject);
    free(request);
}

static fw_request *new_with_text(enum client_method method, const char *key, const char *text)
{
    fw_request *request = new_request(method);
    if (request) {
        pack_string(&request->subject, key);
        pack_text(&request->subject, builder_text(&request->builder, text, key));
    }
    return request;
}

static fw_request *new_with_graph(enum client_method method, const fw_graph *graph)
{
    fw_request *request = new_request(method);
    if (request) {
        PACK_KEY(&request->subject, "graph");
        client_graph_pack(graph, &request->subject, &request->builder.failure);
    }
    return request;
}

static bool is_sound(const fw_request *request)
{
    return request && request->builder.failure.status == FW_OK;
}

static bool accepts(fw_request *request, const char *what)
{
    if (is_sound(request) && !client_request_has_program(request))
        error_format(&request->builder.failure, FW_INVALID_ARGUMENT, "%s takes no %s",
                     client_method_name(request->method), what);
    return is_sound(request);
}

/* Returns NULL after a failure. */
static struct request_input *add_input(fw_request *request, const char *name)
{
    struct builder *builder = &request->builder;
    const struct span copy = builder_name(builder, name, "a name");
    request->inputs =
        builder_check(builder, arena_grow(&builder->arena, request->inputs, request->input_count,
                                          sizeof(struct request_input)));
    if (!request->inputs || !is_sound(request))
        return NULL;
    request->inputs[request->input_count].name = copy;
    return &request->inputs[request->input_count++];
}

static fw_status describe(const fw_request *request, const fw_tensor *tensor,
                          struct wire_tensor *wire, fw_error *error)
{
    TRY(tensor_to_type(tensor, &wire->type, error));
    wire->has_type = true;
    if (request->method == CALL_PREPARE)
        return FW_OK;
    wire->data = (struct span){tensor->data, tensor_type_bytes(&wire->type)};
    if (!tensor->data && wire->data.size > 0)
        return error_set(error, FW_INVALID_ARGUMENT, "the data is NULL");
    return FW_OK;
}

static void add_tensor(fw_request *request, const char *name, const fw_tensor *tensor)
{
    struct request_input *input = add_input(request, name);
    fw_error *failure = &request->builder.failure;
    if (!input)
        return;
    input->tensor.carrier = request->method == CALL_PREPARE ? CARRIER_NONE : CARRIER_DATA;
    if (describe(request, tensor, &input->tensor, failure) != FW_OK)
        error_prefix(failure, "tensor %s: ", quote(input->name).text);
}

static void add_number(fw_request *request, const char *name, struct literal number)
{
    struct request_input *input = accepts(request, "inputs") ? add_input(request, name) : NULL;
    if (input)
        input->number = number;
}

static void add_target(fw_request *request, struct wire_target target)
{
    struct builder *builder = &request->builder;
    request->targets = builder_check(builder, arena_grow(&builder->arena, request->targets,
                                                         request->target_count, sizeof target));
    if (request->targets)
        request->targets[request->target_count++] = target;
}

static struct wire_tensor resident_tensor(fw_request *request, const char *name)
{
    return (struct wire_tensor){
        .carrier = CARRIER_NAME,
        .name = builder_name(&request->builder, name, "a resident tensor's name")};
}

fw_request *client_request_hello(struct span token)
{
    fw_request *request = new_request(CALL_HELLO);
    if (request) {
        PACK_KEY(&request->subject, "token");
        pack_text(&request->subject, token);
    }
    return request;
}

fw_request *client_request_with_number(enum client_method method, const char *key, uint64_t number)
{
    fw_request *request = new_request(method);
    if (request) {
        pack_string(&request->subject, key);
        pack_unsigned(&request->subject, number);
    }
    return request;
}

fw_request *fw_request_eval(const char *expression)
{
    return new_with_text(CALL_EVAL, "expr", expression);
}

fw_request *fw_request_eval_graph(const fw_graph *graph)
{
    return new_with_graph(CALL_EVAL, graph);
}

fw_request *fw_request_prepare(const char *expression)
{
    return new_with_text(CALL_PREPARE, "expr", expression);
}

fw_request *fw_request_prepare_graph(const fw_graph *graph)
{
    return new_with_graph(CALL_PREPARE, graph);
}

fw_request *fw_request_put(const char *name, const fw_tensor *tensor)
{
    fw_request *request = new_with_text(CALL_PUT, "name", name);
    if (is_sound(request))
        add_tensor(request, name, tensor);
    return request;
}

fw_request *fw_request_get(const char *name)
{
    return new_with_text(CALL_GET, "name", name);
}

fw_request *fw_request_drop(const char *name)
{
    return new_with_text(CALL_DROP, "name", name);
}

fw_request *fw_request_list(void)
{
    return new_request(CALL_LIST);
}

fw_request *fw_request_stats(void)
{
    return new_request(CALL_STATS);
}

fw_request *fw_request_functions(void)
{
    return new_request(CALL_FUNCTIONS);
}

fw_request *fw_request_hello(void)
{
    return new_request(CALL_HELLO);
}

void fw_input_tensor(fw_request *request, const char *name, const fw_tensor *tensor)
{
    if (accepts(request, "inputs"))
        add_tensor(request, name, tensor);
}

void fw_input_resident(fw_request *request, const char *name, const char *resident)
{
    struct request_input *input = accepts(request, "inputs") ? add_input(request, name) : NULL;
    if (input)
        input->tensor = resident_tensor(request, resident);
}

void fw_input_bool(fw_request *request, const char *name, bool value)
{
    add_number(request, name, (struct literal){.kind = LITERAL_BOOL, .boolean = value});
}

void fw_input_int(fw_request *request, const char *name, int64_t value)
{
    add_number(request, name, (struct literal){.kind = LITERAL_INTEGER, .integer = value});
}

void fw_input_uint(fw_request *request, const char *name, uint64_t value)
{
    const enum literal_kind kind = value > INT64_MAX ? LITERAL_UNSIGNED : LITERAL_INTEGER;
    add_number(request, name, (struct literal){.kind = kind, .unsigned_integer = value});
}

void fw_input_float(fw_request *request, const char *name, double value)
{
    add_number(request, name, (struct literal){.kind = LITERAL_FLOAT, .real = value});
}

void fw_into_response(fw_request *request)
{
    if (accepts(request, "into"))
        add_target(request, (struct wire_target){0});
}

void fw_into_resident(fw_request *request, const char *resident)
{
    if (accepts(request, "into"))
        add_target(request, (struct wire_target){.to = resident_tensor(request, resident)});
}

void fw_into_add(fw_request *request, const char *resident)
{
    if (accepts(request, "into"))
        add_target(request, (struct wire_target){resident_tensor(request, resident), .add = true});
}

void fw_into_rows(fw_request *request, const char *resident, uint64_t start)
{
    if (accepts(request, "into"))
        add_target(request, (struct wire_target){resident_tensor(request, resident),
                                                 .has_start = true, .start = start});
}

void fw_into_tensor(fw_request *request, const fw_tensor *tensor)
{
    if (!accepts(request, "into"))
        return;
    struct wire_target target = {0};
    fw_error *failure = &request->builder.failure;
    if (describe(request, tensor, &target.to, failure) == FW_OK)
        add_target(request, target);
    else
        error_prefix(failure, "output %zu: ", request->target_count);
}

void fw_request_limit_inline(fw_request *request, size_t size_bytes)
{
    if (request)
        request->max_inline_bytes = size_bytes;
}

fw_status client_request_new_response(const fw_request *request, fw_response **response,
                                      fw_error *error)
{
    TRY(builder_status(request ? &request->builder : NULL, error));
    fw_response *made = request->subject.failed ? NULL : malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (fw_response){.method = request->method};
    if (request->target_count > 0)
        made->destinations = ARENA_NEW(&made->arena, struct span, request->target_count);
    if (request->target_count > 0 && !made->destinations) {
        fw_response_free(made);
        return error_no_memory(error);
    }
    for (; made->destination_count < request->target_count; made->destination_count++)
        made->destinations[made->destination_count] =
            request->targets[made->destination_count].to.data;
    *response = made;
    return FW_OK;
}
