/* A request as bytes. Each send chooses the carriers, since shared memory is one client's. */
#include "client/library/request.h"
#include "protocol/message.h"
#include "protocol/pack.h"
#include "protocol/program.h"

static const struct {
    const char *name;
    bool takes_chunks;
} methods[] = {
#define ROW(id, name, chunked, reader) [CALL_##id] = {name, chunked},
    CLIENT_METHOD_TABLE(ROW)
#undef ROW
};

struct packer {
    const fw_request *request;
    const struct mappings *mappings;
    struct outgoing *out;
    size_t inline_bytes; /* So far. */
};

const char *client_method_name(enum client_method method)
{
    return methods[method].name;
}

/* Call it for each input in turn. */
static struct wire_tensor choose_carrier(struct packer *packer, const struct request_input *input)
{
    struct wire_tensor tensor = input->tensor;
    if (tensor.carrier != CARRIER_DATA)
        return tensor;
    if (mappings_locate(packer->mappings, tensor.data, &tensor.place))
        tensor.carrier = CARRIER_REGION;
    else if (tensor.data.size > packer->request->max_inline_bytes - packer->inline_bytes)
        tensor.carrier = CARRIER_CHUNKED;
    else
        packer->inline_bytes += tensor.data.size;
    return tensor;
}

static void pack_value(struct packer *packer, const struct request_input *input)
{
    if (input->number.kind != LITERAL_NONE) {
        wire_literal_pack(&packer->out->packed, &input->number);
        return;
    }
    const struct wire_tensor tensor = choose_carrier(packer, input);
    wire_tensor_pack(&packer->out->packed, &tensor);
    if (tensor.carrier == CARRIER_DATA)
        outgoing_attach(packer->out, tensor.data);
}

static void pack_inputs(struct packer *packer)
{
    const fw_request *request = packer->request;
    struct buffer *packed = &packer->out->packed;
    if (request->method == CALL_PUT) {
        PACK_KEY(packed, "tensor");
        pack_value(packer, &request->inputs[0]);
        return;
    }
    PACK_KEY(packed, "inputs");
    pack_map(packed, request->input_count);
    for (size_t i = 0; i < request->input_count; i++) {
        pack_text(packed, request->inputs[i].name);
        pack_value(packer, &request->inputs[i]);
    }
}

static void pack_targets(const struct packer *packer)
{
    const fw_request *request = packer->request;
    struct buffer *packed = &packer->out->packed;
    PACK_KEY(packed, "into");
    pack_array(packed, request->target_count);
    for (size_t i = 0; i < request->target_count; i++) {
        struct wire_target target = request->targets[i];
        if (mappings_locate(packer->mappings, target.to.data, &target.to.place))
            target.to.carrier = CARRIER_REGION;
        wire_target_pack(packed, &target);
    }
}

static void pack_arguments(struct packer *packer)
{
    const fw_request *request = packer->request;
    struct buffer *packed = &packer->out->packed;
    const bool has_inputs = client_request_has_program(request) || request->method == CALL_PUT;
    const bool takes_chunks = methods[request->method].takes_chunks;
    pack_map(packed,
             (request->subject.size > 0) + (request->target_count > 0) + takes_chunks + has_inputs);
    buffer_append(packed, request->subject.bytes, request->subject.size);
    if (request->target_count > 0)
        pack_targets(packer);
    if (takes_chunks) {
        PACK_KEY(packed, "chunked");
        pack_bool(packed, true);
    }
    if (has_inputs)
        pack_inputs(packer);
}

static size_t pack_chunks(const struct request_input *input, uint32_t id, struct outgoing *out)
{
    const struct span data = input->tensor.data;
    const size_t before_bytes = out->packed.size;
    for (size_t done = 0; done < data.size; done += WIRE_CHUNK_BYTES) {
        const struct span part = {data.bytes + done, MIN(data.size - done, WIRE_CHUNK_BYTES)};
        wire_chunk_pack(&out->packed,
                        &(struct wire_chunk){.id = id, .input = input->name, .data = part});
        outgoing_attach(out, part);
    }
    return out->packed.size - before_bytes + data.size;
}

size_t client_request_pack(const fw_request *request, uint32_t id, const struct mappings *mappings,
                           struct outgoing *out)
{
    struct packer packer = {request, mappings, out, 0};
    message_pack_request(&out->packed, id, methods[request->method].name);
    pack_arguments(&packer);

    size_t chunks_bytes = 0;
    packer.inline_bytes = 0;
    for (size_t i = 0; i < request->input_count; i++) {
        if (choose_carrier(&packer, &request->inputs[i]).carrier == CARRIER_CHUNKED)
            chunks_bytes += pack_chunks(&request->inputs[i], id, out);
    }
    return chunks_bytes;
}
