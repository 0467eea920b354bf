#include "server/request/reply.h"

#include "server/accounts/footprint.h"

/* Past this, chunks win: they overlap the copy from the device with the socket. */
#define LARGEST_PREFERRED_INLINE_BYTES WIRE_CHUNK_BYTES

/* More than the envelope and the description of one output can take. */
#define DESCRIPTION_BYTES 512

#define LARGEST_IN_ARENA_BYTES 256

static fw_status check_fit(size_t size_bytes, size_t unsent_bytes, const char *advice,
                           fw_error *error)
{
    if (size_bytes > WIRE_MAX_MESSAGE_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "a reply of %zu bytes is over the message limit of %zu MiB%s", size_bytes,
                         WIRE_MAX_MESSAGE_BYTES / MIB, advice);
    if (size_bytes + unsent_bytes > WIRE_MAX_UNSENT_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "a reply of %zu bytes would put the connection over its limit of %zu MiB "
                         "unsent; read earlier replies first%s",
                         size_bytes, WIRE_MAX_UNSENT_BYTES / MIB, advice);
    return FW_OK;
}

static size_t unsent_bytes(const struct connection *connection)
{
    return outbox_size_bytes(&connection->outbox) + connection->promised_bytes;
}

fw_status reply_check_packed(const struct request *request, size_t size_bytes, fw_error *error)
{
    TRY(check_fit(size_bytes, unsent_bytes(request->connection) - size_bytes, "", error));
    return size_bytes > FOOTPRINT_ALLOWANCE_BYTES ? footprint_check(request->connection, 0, error)
                                                  : FW_OK;
}

static size_t padded_bytes(const struct wire_tensor *wire)
{
    const size_t size_bytes = tensor_type_bytes(&wire->type);
    return ROUND_UP(size_bytes, alignof(max_align_t));
}

/* Returns the bytes of the outputs that go in the reply, or a huge number if they overflow. */
static size_t choose_carriers(struct request *request, size_t room_bytes)
{
    size_t inline_bytes = 0;
    for (size_t i = 0; i < request->output_count; i++) {
        struct wire_tensor *wire = &request->outputs[i].wire;
        const struct wire_tensor *target = &request->outputs[i].target.to;
        const size_t size_bytes = padded_bytes(wire);
        wire->has_type = true;
        if (target->carrier != CARRIER_NONE) {
            wire->carrier = target->carrier;
            wire->name = target->name;
            wire->place = target->place;
        } else if (request->may_chunk && (size_bytes > LARGEST_PREFERRED_INLINE_BYTES ||
                                          inline_bytes + size_bytes > room_bytes)) {
            wire->carrier = CARRIER_CHUNKED;
        } else {
            wire->carrier = CARRIER_DATA;
            inline_bytes = MIN(inline_bytes + size_bytes, SIZE_MAX / 2);
        }
    }
    return inline_bytes;
}

static fw_status place_inline_outputs(struct request *request, size_t inline_bytes, fw_error *error)
{
    char *host = NULL;
    if (inline_bytes <= LARGEST_IN_ARENA_BYTES)
        host = ARENA_NEW(&request->arena, char, inline_bytes);
    else if ((request->reply_block =
                  block_new(&request->connection->worker->pool, inline_bytes, NULL)))
        host = request->reply_block->bytes;
    if (!host)
        return error_no_memory(error);
    for (size_t i = 0; i < request->output_count; i++) {
        const struct wire_tensor *wire = &request->outputs[i].wire;
        if (wire->carrier == CARRIER_DATA) {
            request->results[i].host = host;
            request->results[i].is_pinned = request->reply_block && request->reply_block->is_pinned;
            host += padded_bytes(wire);
        }
    }
    return FW_OK;
}

static bool overlap(struct span a, struct span b)
{
    return a.size > 0 && b.size > 0 && a.bytes < b.bytes + b.size && b.bytes < a.bytes + a.size;
}

static fw_status place_in_region(struct request *request, size_t index, fw_error *error)
{
    struct request_output *output = &request->outputs[index];
    TRY(regions_locate(output->region, &output->wire, error));
    for (size_t i = 0; i < index; i++) {
        const struct request_output *other = &request->outputs[i];
        if (other->region == output->region && overlap(other->wire.data, output->wire.data))
            return error_set(error, FW_INVALID_ARGUMENT, "it overlaps into[%zu]", i);
    }
    request->results[index] = (struct operand){(void *)output->wire.data.bytes, .is_pinned = true};
    return FW_OK;
}

fw_status reply_reserve(struct request *request, fw_error *error)
{
    struct connection *connection = request->connection;
    /* A client that takes chunks gets them well before the limit, and so is never refused. */
    const size_t soft_limit_bytes = WIRE_MAX_UNSENT_BYTES / 2;
    const size_t taken_bytes = unsent_bytes(connection);
    size_t inline_bytes =
        choose_carriers(request, soft_limit_bytes - MIN(taken_bytes, soft_limit_bytes));
    if (request->may_chunk && inline_bytes > LARGEST_IN_ARENA_BYTES &&
        !footprint_has_room(connection, inline_bytes))
        inline_bytes = choose_carriers(request, LARGEST_IN_ARENA_BYTES);
    for (size_t i = 0; i < request->output_count; i++) {
        if (request->outputs[i].region && place_in_region(request, i, error) != FW_OK)
            return error_prefix(error, "into[%zu]: ", i);
    }
    if (inline_bytes > 0)
        TRY(check_fit(inline_bytes + request->output_count * DESCRIPTION_BYTES, taken_bytes,
                      "; set 'chunked' to true to receive it in chunks", error));
    if (!request->may_chunk && inline_bytes > LARGEST_IN_ARENA_BYTES)
        TRY(footprint_check(connection, inline_bytes, error));
    request->promised_bytes = inline_bytes;
    connection->promised_bytes += inline_bytes;
    return place_inline_outputs(request, inline_bytes, error);
}

void reply_pack_output(struct request *request, size_t index)
{
    struct outbox *outbox = &request->connection->outbox;
    const struct wire_tensor *wire = &request->outputs[index].wire;
    wire_tensor_pack(&outbox->open, wire);
    if (wire->carrier == CARRIER_DATA)
        outbox_attach(outbox, request->reply_block,
                      (struct span){request->results[index].host, tensor_type_bytes(&wire->type)});
}
