/* put, get, drop and list: tensors that stay on the device. */
#include "protocol/pack.h"
#include "server/methods/methods.h"
#include "server/request/job.h"
#include "server/request/reply.h"
#include "server/request/upload.h"
#include "server/store/names.h"

/* put, get and drop each have one input and one output. */
static fw_status add_operands(struct request *request, struct wire_tensor input, struct span target,
                              fw_error *error)
{
    TRY(request_add_inputs(request, 1, error));
    TRY(request_add_outputs(request, 1, error));
    request->inputs[0] = (struct request_input){.name = target, .wire = input};
    request->outputs[0].target.to.name = target;
    return FW_OK;
}

static struct wire_tensor resident(const msgpack_object *name)
{
    return (struct wire_tensor){.carrier = CARRIER_NAME, .name = value_span(name)};
}

static fw_status read_put(struct request *request, const msgpack_object *arguments, fw_error *error)
{
    enum {
        NAME,
        TENSOR,
        DEADLINE,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [NAME] = {.name = "name", .type = VALUE_NAME, .required = true},
        [TENSOR] = {.name = "tensor", .type = VALUE_MAP, .required = true},
        [DEADLINE] = {.name = "deadline_ms", .type = VALUE_UNSIGNED},
    };
    const msgpack_object *values[COUNT];
    struct wire_tensor tensor;
    TRY(fields_read(arguments, fields, COUNT, values, error));
    TRY(wire_tensor_read(values[TENSOR], &tensor, error));
    methods_set_timeout(request, values[DEADLINE]);
    TRY(add_operands(request, tensor, value_span(values[NAME]), error));
    struct request_input *input = &request->inputs[0];
    TRY(methods_locate_input(request, input, error));
    if (tensor.carrier != CARRIER_DATA && tensor.carrier != CARRIER_REGION)
        return FW_OK;

    /* Bytes that are already here go to the device as a single chunk would. */
    input->wire.carrier = CARRIER_CHUNKED;
    const struct wire_chunk chunk = {.input = input->name, .data = input->wire.data};
    return upload_chunk(request, &chunk, request->message_block, error);
}

static fw_status run_put(struct request *request, fw_error *error)
{
    (void)error;
    request->results[0].tensor = tensor_retain(request->inputs[0].tensor);
    return FW_OK;
}

static fw_status read_get(struct request *request, const msgpack_object *arguments, fw_error *error)
{
    enum {
        NAME,
        CHUNKED,
        DEADLINE,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [NAME] = {.name = "name", .type = VALUE_NAME, .required = true},
        [CHUNKED] = {.name = "chunked", .type = VALUE_BOOL},
        [DEADLINE] = {.name = "deadline_ms", .type = VALUE_UNSIGNED},
    };
    const msgpack_object *values[COUNT];
    TRY(fields_read(arguments, fields, COUNT, values, error));
    request->may_chunk = value_is_true(values[CHUNKED]);
    methods_set_timeout(request, values[DEADLINE]);
    return add_operands(request, resident(values[NAME]), span_of(""), error);
}

static fw_status run_get(struct request *request, fw_error *error)
{
    const struct request_input *input = &request->inputs[0];
    struct operand *result = &request->results[0];
    request->outputs[0].wire.type = input->wire.type;
    result->tensor = tensor_retain(input->tensor);
    TRY(reply_reserve(request, error));
    if (!result->host)
        return FW_OK;
    const struct transfer transfer = {
        .tensor = result->tensor,
        .host = result->host,
        .size_bytes = tensor_type_bytes(&input->wire.type),
        .is_pinned = result->is_pinned,
    };
    return job_transfer(request, transfer, NULL, error);
}

static fw_status reply_get(struct request *request, struct buffer *out, fw_error *error)
{
    (void)error;
    pack_map(out, 1);
    PACK_KEY(out, "tensor");
    reply_pack_output(request, 0);
    return FW_OK;
}

/* It reads the name, which must exist, and writes nothing in its place. */
static fw_status read_drop(struct request *request, const msgpack_object *arguments,
                           fw_error *error)
{
    static const struct field field = {.name = "name", .type = VALUE_NAME, .required = true};
    const msgpack_object *name;
    TRY(fields_read(arguments, &field, 1, &name, error));
    return add_operands(request, resident(name), value_span(name), error);
}

static int compare_claims(const void *a, const void *b)
{
    return names_compare(((const struct name_claim *)a)->name,
                         ((const struct name_claim *)b)->name);
}

static fw_status reply_list(struct request *request, struct buffer *out, fw_error *error)
{
    struct name_claim *claims = request->transaction.claims;
    const size_t claim_count = request->transaction.claim_count;
    qsort(claims, claim_count, sizeof *claims, compare_claims);
    size_t tensor_count = 0;
    for (size_t i = 0; i < claim_count; i++)
        tensor_count += claims[i].tensor != NULL;

    const size_t start = out->size;
    pack_map(out, 1);
    PACK_KEY(out, "tensors");
    pack_array(out, tensor_count);
    for (size_t i = 0; i < claim_count; i++) {
        if (claims[i].tensor)
            wire_tensor_pack(out, &(struct wire_tensor){.carrier = CARRIER_NAME,
                                                        .name = claims[i].name,
                                                        .has_type = true,
                                                        .type = *tensor_type(claims[i].tensor)});
    }
    return reply_check_packed(request, out->size - start, error);
}

const struct method method_put = {.read = read_put, .run = run_put, .reply = methods_reply_nothing};
const struct method method_get = {.read = read_get, .run = run_get, .reply = reply_get};
const struct method method_drop = {.read = read_drop, .reply = methods_reply_nothing};
const struct method method_list = {
    .read = methods_read_nothing, .reply = reply_list, .reads_every_name = true};
