#include "server/request/download.h"

#include "server/accounts/footprint.h"
#include "server/request/job.h"

/* Enough that the socket has one to send while the next is fetched. */
#define MAX_UNSENT_CHUNKS 2

/* For an account that is short of host memory. */
#define SMALL_CHUNK_BYTES (FOOTPRINT_ALLOWANCE_BYTES / 4)

static size_t remaining_bytes(const struct request *request)
{
    const struct wire_tensor *wire = &request->outputs[request->chunk.output].wire;
    if (wire->carrier != CARRIER_CHUNKED)
        return 0;
    return tensor_type_bytes(&wire->type) - request->chunk_offset_bytes;
}

bool download_has_more(struct request *request)
{
    for (; request->chunk.output < request->output_count; request->chunk.output++) {
        if (remaining_bytes(request) > 0)
            return true;
        request->chunk_offset_bytes = 0;
    }
    return false;
}

static struct request *first_streaming(const struct connection *connection)
{
    if (list_is_empty(&connection->streaming))
        return NULL;
    return LIST_FIRST_ITEM(&connection->streaming, struct request, streaming_link);
}

void download_deliver(struct connection *connection)
{
    struct request *request = first_streaming(connection);
    if (!request || !request->chunk_block || !list_is_empty(&request->jobs))
        return;
    wire_chunk_pack(&connection->outbox.open, &request->chunk);
    outbox_attach(&connection->outbox, request->chunk_block, request->chunk.data);
    block_release(request->chunk_block);
    request->chunk_block = NULL;
    request->chunk_offset_bytes += request->chunk.data.size;
    request_advance(request);
}

static fw_status fetch(struct request *request, size_t chunk_bytes, fw_error *error)
{
    const size_t size_bytes = MIN(remaining_bytes(request), chunk_bytes);
    request->chunk_block = block_new(&request->connection->worker->pool, size_bytes, NULL);
    if (!request->chunk_block)
        return error_no_memory(error);
    request->chunk = (struct wire_chunk){
        .id = request->id,
        .output = request->chunk.output,
        .data = {request->chunk_block->bytes, size_bytes},
    };
    const struct transfer transfer = {
        .tensor = request->results[request->chunk.output].tensor,
        .offset_bytes = request->chunk_offset_bytes,
        .host = request->chunk_block->bytes,
        .size_bytes = size_bytes,
        .is_pinned = request->chunk_block->is_pinned,
    };
    return job_transfer(request, transfer, NULL, error);
}

void download_fetch(struct connection *connection)
{
    struct request *request = first_streaming(connection);
    if (!request || request->chunk_block)
        return;
    const size_t chunk_bytes =
        footprint_has_room(connection, WIRE_CHUNK_BYTES) ? WIRE_CHUNK_BYTES : SMALL_CHUNK_BYTES;
    fw_error error;
    if (outbox_size_bytes(&connection->outbox) < MAX_UNSENT_CHUNKS * chunk_bytes &&
        fetch(request, chunk_bytes, &error) != FW_OK)
        request_fail(request, &error);
}
