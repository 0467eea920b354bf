#include "server/connection/dispatch.h"

#include "server/methods/methods.h"
#include "server/request/upload.h"

#define HELLO_FIRST "this connection must first call hello with a token"

void dispatch_explain_stop(const struct connection *connection, fw_error *error)
{
    const bool lost = engine_is_lost(connection->worker->server->engine);
    error_format(error, FW_UNAVAILABLE, "%sthe daemon is stopping",
                 lost ? "the device has failed, and " : "");
}

static fw_status admit(struct connection *connection, uint32_t id, size_t message_bytes,
                       fw_error *error)
{
    const struct worker *worker = connection->worker;
    const bool is_late = inbox_position(&connection->inbox) - message_bytes >= connection->cutoff;
    if (is_late || worker->phase == SERVER_ABORTING || engine_is_lost(worker->server->engine)) {
        dispatch_explain_stop(connection, error);
        return error->status;
    }
    if (request_find(connection, id))
        return error_set(error, FW_INVALID_ARGUMENT, "the id %u is already in flight", id);
    if (connection->request_count == WIRE_MAX_IN_FLIGHT)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the connection is at its limit of %d requests in flight",
                         WIRE_MAX_IN_FLIGHT);
    return FW_OK;
}

static fw_status start_request(struct connection *connection, const struct message *message,
                               struct span bytes, fw_error *error)
{
    if (!connection->member.account && !span_is(message->method, "hello"))
        return error_set(error, FW_UNAUTHENTICATED, HELLO_FIRST);
    struct request_head head;
    framer_peek_request(bytes, &head);
    struct call call = {.id = message->id, .bytes = head.rest, .arguments = message->body};
    TRY(admit(connection, message->id, bytes.size, error));
    TRY(methods_find(message->method, &call.method, error));
    return request_start(connection, &call, error);
}

static fw_status read_cancel(const msgpack_object *arguments, uint32_t *id, fw_error *error)
{
    static const struct field field = {.name = "id", .type = VALUE_UINT32, .required = true};
    const msgpack_object *value;
    TRY(fields_read(arguments, &field, 1, &value, error));
    *id = (uint32_t)value->via.u64;
    return FW_OK;
}

bool dispatch_peek_cancel(struct span bytes, uint32_t *id)
{
    struct message message;
    fw_error ignored;
    if (framer_peek_request(bytes, &(struct request_head){0}) ||
        message_decode(&message, bytes, &ignored) != FW_OK)
        return false;
    const bool is_cancel = message.kind == MESSAGE_NOTIFICATION &&
                           span_is(message.method, "cancel") &&
                           read_cancel(message.body, id, &ignored) == FW_OK;
    message_free(&message);
    return is_cancel;
}

void dispatch_cancel(struct connection *connection, uint32_t id)
{
    struct request *request = request_find(connection, id);
    if (!request || request_has_committed(request))
        return;
    fw_error error;
    error_format(&error, FW_CANCELLED, "the client cancelled request %u", id);
    request_fail(request, &error);
}

static fw_status take_cancel(struct connection *connection, const msgpack_object *arguments,
                             fw_error *error)
{
    uint32_t id;
    TRY(read_cancel(arguments, &id, error));
    dispatch_cancel(connection, id);
    return FW_OK;
}

static fw_status take_chunk(struct connection *connection, const msgpack_object *arguments,
                            fw_error *error)
{
    struct wire_chunk chunk;
    if (wire_chunk_read(arguments, &chunk, error) != FW_OK)
        return error_prefix(error, "chunk: ");
    struct request *request = connection->receiving;
    if (!request || request->id != chunk.id)
        return FW_OK;
    TRY(upload_chunk(request, &chunk, connection->inbox.block, error));
    request_advance(request);
    return FW_OK;
}

/* A notification has no reply, so a bad one is heard of only if it interrupts a transfer. */
static void take_notification(struct connection *connection, const struct message *message)
{
    fw_error error;
    fw_status status;
    if (span_is(message->method, "chunk"))
        status = take_chunk(connection, message->body, &error);
    else if (span_is(message->method, "cancel"))
        status = take_cancel(connection, message->body, &error);
    else
        status = error_set(&error, FW_INVALID_ARGUMENT, "unknown notification %s",
                           quote(message->method).text);
    if (status != FW_OK && connection->receiving)
        request_fail(connection->receiving, &error);
}

static void note_request(struct connection *connection, uint32_t id)
{
    counter_add(&connection->counters->requests, 1);
    if (!connection->receiving)
        return;
    fw_error error;
    error_format(&error, FW_INVALID_ARGUMENT,
                 "request %u came before the last chunk, with %zu bytes still due", id,
                 connection->receiving->due_bytes);
    request_fail(connection->receiving, &error);
}

/* Without an id there is no way to answer but to close. */
static void refuse(struct connection *connection, struct span bytes, const fw_error *error)
{
    struct request_head head;
    if (!framer_peek_request(bytes, &head)) {
        connection_dismiss(connection, error);
        return;
    }
    note_request(connection, head.id);
    request_refuse(connection, head.id, error);
}

void dispatch_refuse_arriving(struct connection *connection, const fw_error *error)
{
    const struct span bytes = inbox_refuse(&connection->inbox);
    if (framer_peek_request(bytes, &(struct request_head){0}))
        refuse(connection, bytes, error);
    else if (connection->receiving)
        request_fail(connection->receiving, error);
}

static void take_message(struct connection *connection, struct span bytes)
{
    struct message message;
    fw_error error;
    if (message_decode(&message, bytes, &error) != FW_OK) {
        refuse(connection, bytes, &error);
        return;
    }
    switch (message.kind) {
    case MESSAGE_REQUEST:
        note_request(connection, message.id);
        if (start_request(connection, &message, bytes, &error) != FW_OK)
            request_refuse(connection, message.id, &error);
        break;
    case MESSAGE_NOTIFICATION:
        take_notification(connection, &message);
        break;
    case MESSAGE_RESPONSE:
        error_format(&error, FW_INVALID_ARGUMENT, "a client cannot send a response");
        connection_dismiss(connection, &error);
        break;
    }
    message_free(&message);
}

/* Only a connection that has authenticated has any. */
static bool take_repeat(struct connection *connection)
{
    const struct span pending = inbox_peek(&connection->inbox);
    struct request_head head;
    if (!framer_peek_request(pending, &head))
        return false;
    struct call call = {.id = head.id, .bytes = head.rest, .method = &method_eval};
    call.repeat = repeats_find(&connection->repeats, &call.bytes);
    if (!call.repeat)
        return false;

    const size_t message_bytes = pending.size - head.rest.size + call.bytes.size;
    inbox_pass(&connection->inbox, message_bytes);
    note_request(connection, call.id);
    fw_error error;
    if (admit(connection, call.id, message_bytes, &error) != FW_OK ||
        request_start(connection, &call, &error) != FW_OK)
        request_refuse(connection, call.id, &error);
    return true;
}

bool dispatch_next(struct connection *connection)
{
    if (take_repeat(connection))
        return true;
    struct span bytes;
    fw_error error;
    const enum inbox_event event = inbox_take(&connection->inbox, &bytes, &error);
    if (event == INBOX_REFUSED && !connection->member.account) {
        error.status = FW_UNAUTHENTICATED;
        error_prefix(&error, HELLO_FIRST ": ");
    }
    if (event == INBOX_MESSAGE)
        take_message(connection, bytes);
    else if (event == INBOX_REFUSED)
        refuse(connection, bytes, &error);
    else if (event == INBOX_BROKEN)
        connection_dismiss(connection, &error);
    return event != INBOX_EMPTY;
}
