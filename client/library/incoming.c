#include "client/library/incoming.h"

#define MIN_READ_BYTES (64 * KIB)

/* Room after a payload for the next header, and little of the payload after that. */
#define LOOKAHEAD_BYTES 256

#define BIN_32_HEADER_BYTES 5

static fw_status unreadable(fw_error *error)
{
    if (error->status == FW_INVALID_ARGUMENT) /* The caller is not the one at fault. */
        error->status = FW_INTERNAL;
    return error_prefix(error, "cannot read the daemon's reply: ");
}

static bool is_chunk(const struct message *message)
{
    return message->kind != MESSAGE_RESPONSE && span_is(message->method, "chunk");
}

static fw_status route(struct flights *flights, const struct message *message, fw_error *error)
{
    fw_response *response;
    if (message->kind == MESSAGE_RESPONSE) {
        TRY(flights_find(flights, message->id, &response, error));
        TRY(response_take_reply(response, message, error));
    } else if (is_chunk(message)) {
        struct wire_chunk chunk;
        struct response_tensor *tensor;
        TRY(wire_chunk_read(message->body, &chunk, error));
        TRY(flights_find(flights, chunk.id, &response, error));
        TRY(response_match_chunk(response, &chunk, &tensor, error));
        response_fill(response, tensor, chunk.data);
    } else {
        return FW_OK; /* A newer daemon may have more to say. */
    }
    flights_note_received(flights, response);
    return FW_OK;
}

static fw_status take_message(struct flights *flights, struct span bytes, fw_error *error)
{
    struct message message;
    if (message_decode(&message, bytes, error) != FW_OK)
        return unreadable(error);
    fw_status status = FW_OK;
    if (message.failure && message.id == MESSAGE_NO_ID)
        status = message_failure(&message, error);
    else if (route(flights, &message, error) != FW_OK)
        status = unreadable(error);
    message_free(&message);
    return status;
}

static fw_status take_messages(struct incoming *incoming, struct flights *flights, fw_error *error)
{
    struct buffer *bytes = &incoming->bytes;
    struct span rest = {bytes->bytes, bytes->size};
    while (rest.size > 0) {
        size_t size;
        if (framer_scan(&incoming->framer, rest, &size, error) != FW_OK)
            return unreadable(error);
        if (size == 0)
            break;
        TRY(take_message(flights, (struct span){rest.bytes, size}, error));
        rest = (struct span){rest.bytes + size, rest.size - size};
    }
    if (rest.size < bytes->size)
        memmove(bytes->bytes, rest.bytes, rest.size);
    bytes->size = rest.size;
    return FW_OK;
}

/* Reads a message that stops at its last bin, by passing that off as empty. True if it is a chunk
 * and the bin is its data. */
static bool peek_chunk(char *message_start, char *bin, struct wire_chunk *chunk)
{
    static const char empty_bin[] = {(char)0xc4, 0};
    char header[sizeof empty_bin];
    memcpy(header, bin, sizeof header);
    const char *end = mempcpy(bin, empty_bin, sizeof empty_bin);

    struct message message;
    fw_error ignored;
    const struct span bytes = {message_start, (size_t)(end - message_start)};
    const bool is_data = message_decode(&message, bytes, &ignored) == FW_OK && is_chunk(&message) &&
                         wire_chunk_read(message.body, chunk, &ignored) == FW_OK &&
                         chunk->data.bytes >= bin;
    message_free(&message);
    memcpy(bin, header, sizeof header);
    return is_data;
}

/* Anything but a sound chunk is left to arrive whole, and to be judged then. */
static void try_to_divert_payload(struct incoming *incoming, const struct flights *flights)
{
    struct buffer *bytes = &incoming->bytes;
    const size_t payload_bytes =
        framer_last_payload_bytes(&incoming->framer, (struct span){bytes->bytes, bytes->size});
    const size_t bin_at = incoming->framer.last_value_at;
    struct wire_chunk chunk;
    if (payload_bytes == 0 || !peek_chunk(bytes->bytes, bytes->bytes + bin_at, &chunk))
        return;

    fw_response *response;
    struct response_tensor *tensor;
    fw_error ignored;
    chunk.data.size = payload_bytes;
    if (flights_find(flights, chunk.id, &response, &ignored) != FW_OK ||
        response_match_chunk(response, &chunk, &tensor, &ignored) != FW_OK || !tensor->data)
        return;

    const size_t payload_at = bin_at + BIN_32_HEADER_BYTES;
    const struct span arrived = {bytes->bytes + payload_at, bytes->size - payload_at};
    response_fill(response, tensor, arrived);
    incoming->payload.response = response;
    incoming->payload.tensor = tensor;
    incoming->payload.due_bytes = payload_bytes - arrived.size;
    bytes->size = 0;
    framer_restart(&incoming->framer);
}

static size_t room_to_offer(const struct incoming *incoming)
{
    if (incoming->payload.due_bytes > 0)
        return LOOKAHEAD_BYTES;
    /* Stopping at the end of a large message leaves nothing to move. The declared size is only
     * the daemon's word, so memory grows with the bytes that come. */
    const size_t held_bytes = incoming->bytes.size;
    const uint64_t declared = MAX(incoming->framer.scanned_bytes, held_bytes) - held_bytes;
    return MAX(MIN(declared, WIRE_CHUNK_BYTES), MIN_READ_BYTES);
}

fw_status incoming_read(struct incoming *incoming, struct transport *transport,
                        struct flights *flights, bool *progressed, fw_error *error)
{
    struct response_tensor *tensor = incoming->payload.tensor;
    const size_t due_bytes = incoming->payload.due_bytes;
    const size_t room_bytes = room_to_offer(incoming);
    struct iovec pieces[] = {
        {due_bytes > 0 ? tensor->data + tensor->received_bytes : NULL, due_bytes},
        {buffer_reserve(&incoming->bytes, room_bytes), room_bytes},
    };
    if (incoming->bytes.failed)
        return error_no_memory(error);

    size_t received;
    TRY(transport_receive(transport, pieces, COUNT_OF(pieces), &received, error));
    *progressed = received > 0;
    const size_t diverted = MIN(received, due_bytes);
    if (diverted > 0) {
        incoming->payload.due_bytes -= diverted;
        response_fill(incoming->payload.response, tensor, (struct span){NULL, diverted});
        flights_note_received(flights, incoming->payload.response);
    }
    if (received == diverted)
        return FW_OK;
    incoming->bytes.size += received - diverted;
    TRY(take_messages(incoming, flights, error));
    try_to_divert_payload(incoming, flights);
    return FW_OK;
}

void incoming_free(struct incoming *incoming)
{
    buffer_free(&incoming->bytes);
}
