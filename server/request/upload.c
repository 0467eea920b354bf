#include "server/request/upload.h"

#include "server/request/job.h"
#include "server/store/names.h"

/* Enough to keep the device busy. More would only fill host memory. */
#define MAX_UPLOAD_BYTES (8 * WIRE_CHUNK_BYTES)

void upload_expect(struct request *request)
{
    for (size_t i = 0; i < request->input_count; i++) {
        const struct wire_tensor *wire = &request->inputs[i].wire;
        if (wire->carrier == CARRIER_CHUNKED)
            request->due_bytes =
                MIN(request->due_bytes + tensor_type_bytes(&wire->type), SIZE_MAX / 2);
    }
}

/* `others_bytes` is the part of `used_bytes` that uploads hold, and will give back. */
static bool should_wait(const struct request *request, size_t max_bytes, size_t used_bytes,
                        size_t others_bytes)
{
    const struct connection *connection = request->connection;
    const size_t total_bytes = used_bytes + request->due_bytes;

    /* Running ahead must not take the room that earlier requests need for their outputs. */
    if (total_bytes <= max_bytes)
        return total_bytes > max_bytes / 2 && connection->incoming_bytes > 0;
    return connection->request_count > 1 || total_bytes <= max_bytes + others_bytes;
}

/* Where waiting cannot help, it begins, and the engine refuses it. */
bool upload_can_begin(const struct request *request)
{
    if (request->due_bytes == 0)
        return true;
    const struct account *account = request->account;
    const struct server *server = request->connection->worker->server;
    const size_t quota_bytes = account->quotas[QUOTA_DEVICE];
    return request->due_bytes > quota_bytes ||
           !(should_wait(request, quota_bytes, tenant_counters(account->tenant).device_bytes_used,
                         account->incoming_bytes) ||
             should_wait(request, engine_info(server->engine)->max_device_bytes,
                         engine_counters(server->engine).device_bytes_used,
                         server->incoming_bytes));
}

static int compare_with_input(const void *name, const void *input)
{
    return names_compare(*(const struct span *)name, ((const struct request_input *)input)->name);
}

static fw_status send_chunk(struct request *request, const struct wire_chunk *chunk,
                            struct block *block, fw_error *error)
{
    struct request_input *input =
        bsearch(&chunk->input, request->inputs, request->named_input_count, sizeof *input,
                compare_with_input);
    if (!input || input->wire.carrier != CARRIER_CHUNKED)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "a chunk came for %s, which is not a chunked input",
                         quote(chunk->input).text);

    const struct tensor_type *type = &input->wire.type;
    const size_t offset_bytes = input->received_bytes;
    input->received_bytes += chunk->data.size;
    if (input->received_bytes > tensor_type_bytes(type))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "the chunks of %s have %zu bytes, but %s of shape %s needs %zu",
                         quote(input->name).text, input->received_bytes, fw_dtype_name(type->dtype),
                         shape_print(&type->shape).text, tensor_type_bytes(type));
    request->due_bytes -= chunk->data.size;
    const struct transfer transfer = {
        .is_upload = true,
        .tensor = input->tensor,
        .offset_bytes = offset_bytes,
        .host = (void *)chunk->data.bytes,
        .size_bytes = chunk->data.size,
        .is_pinned = input->region || block->is_pinned,
    };
    return job_transfer(request, transfer, input->region ? NULL : block, error);
}

static fw_status upload_kept_chunk(struct request *request, fw_error *error)
{
    struct block *block = request->chunk_block;
    request->chunk_block = NULL;
    const fw_status status = send_chunk(request, &request->chunk, block, error);
    block_release(block);
    return status;
}

fw_status upload_begin(struct request *request, fw_error *error)
{
    struct connection *connection = request->connection;
    for (size_t i = 0; i < request->input_count; i++) {
        struct request_input *input = &request->inputs[i];
        if (input->wire.carrier == CARRIER_CHUNKED &&
            tensor_new(request->account->tenant, &input->wire.type, &input->tensor, error) != FW_OK)
            return error_prefix(error, "%s: ", quote(input->name).text);
    }
    if (request->due_bytes > 0) {
        request->incoming_bytes = request->due_bytes;
        connection->incoming_bytes += request->due_bytes;
        request->account->incoming_bytes += request->due_bytes;
        connection->worker->server->incoming_bytes += request->due_bytes;
    }
    return request->chunk_block ? upload_kept_chunk(request, error) : FW_OK;
}

fw_status upload_chunk(struct request *request, const struct wire_chunk *chunk, struct block *block,
                       fw_error *error)
{
    if (request->stage != STAGE_QUEUED)
        return send_chunk(request, chunk, block, error);
    request->chunk = *chunk;
    request->chunk_block = block_retain(block);
    return FW_OK;
}

void upload_end(struct request *request)
{
    if (request->incoming_bytes == 0)
        return;
    request->connection->incoming_bytes -= request->incoming_bytes;
    request->account->incoming_bytes -= request->incoming_bytes;
    request->connection->worker->server->incoming_bytes -= request->incoming_bytes;
}

bool upload_is_queued(const struct connection *connection)
{
    return connection->receiving && connection->receiving->stage == STAGE_QUEUED;
}

bool upload_takes_more(const struct connection *connection)
{
    if (upload_is_queued(connection))
        return !connection->receiving->chunk_block;
    return connection->upload_bytes <= MAX_UPLOAD_BYTES;
}
