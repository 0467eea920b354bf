#include "server/connection/intake.h"

#include <sys/ioctl.h>

#include "server/accounts/footprint.h"
#include "server/connection/dispatch.h"
#include "server/log.h"
#include "server/request/upload.h"

/* Reading pauses past this, so that host memory does not grow with what a client sends. */
#define MAX_REQUEST_BYTES (2 * WIRE_MAX_MESSAGE_BYTES)

/* In one turn of the loop, a connection is read until it has given this much. More would make
 * fuller batches, but its client would have nothing to do meanwhile, and others would wait. */
#define TURN_BYTES (256 * KIB)
#define TURN_REQUESTS 12

/* Messages that are small but slow to serve wait for the next turn after this long. */
#define TURN_NS (250 * NS_PER_US)

/* A shorter pause is ordinary back-pressure, and not worth the memory to look past. */
#define LOOK_AHEAD_AFTER_MS 10

/* Whether it will hold less host memory without any more input. */
static bool will_shrink(const struct connection *connection)
{
    return connection->references > CONNECTION_HANDLES + (connection->receiving ? 1 : 0) ||
           connection->upload_bytes > 0 || outbox_size_bytes(&connection->outbox) > 0;
}

/* Whole blocks count, since a tiny message can keep a huge one alive. A connection waits only for
 * its own memory: two that waited for each other's would never go on. */
static bool has_host_memory(const struct connection *connection)
{
    const bool has_room =
        connection->request_bytes + connection->inbox.block_bytes <= MAX_REQUEST_BYTES &&
        footprint_has_room(connection, inbox_lacking_bytes(&connection->inbox));
    return has_room || !will_shrink(connection);
}

bool intake_is_open(const struct connection *connection)
{
    const size_t most_unsent_bytes =
        connection->member.account ? WIRE_MAX_UNSENT_BYTES : WIRE_MAX_STRANGER_BYTES;
    return !connection->input_ended && upload_takes_more(connection) &&
           outbox_size_bytes(&connection->outbox) <= most_unsent_bytes &&
           has_host_memory(connection);
}

static bool is_deferred(const struct connection *connection)
{
    return !list_is_empty(&connection->deferred_link);
}

static void defer(struct connection *connection)
{
    if (!is_deferred(connection))
        list_append(&connection->worker->deferred, &connection->deferred_link);
}

static bool may_go_on(const struct connection *connection)
{
    return !is_deferred(connection) && intake_is_open(connection);
}

static bool refuse_what_cannot_be_held(struct connection *connection)
{
    const size_t lacking_bytes = inbox_lacking_bytes(&connection->inbox);
    fw_error error;
    if (lacking_bytes == 0 || !intake_is_open(connection) ||
        footprint_check(connection, lacking_bytes, &error) == FW_OK)
        return false;
    dispatch_refuse_arriving(connection, &error);
    return true;
}

void intake_take_messages(struct connection *connection)
{
    uint64_t turn_ends_ns = 0;
    while (may_go_on(connection) &&
           (dispatch_next(connection) || refuse_what_cannot_be_held(connection))) {
        if (!inbox_is_partway(&connection->inbox))
            continue;
        const uint64_t now_ns = clock_now_ns();
        if (turn_ends_ns == 0)
            turn_ends_ns = now_ns + TURN_NS;
        else if (now_ns > turn_ends_ns)
            defer(connection);
    }
}

void intake_take_planned(struct connection *connection)
{
    if (list_is_empty(&connection->planned))
        return;
    const uint64_t turn_ends_ns = clock_now_ns() + TURN_NS;
    do
        request_advance(LIST_SHIFT_ITEM(&connection->planned, struct request, planned_link));
    while (!list_is_empty(&connection->planned) && clock_now_ns() <= turn_ends_ns);
    if (!list_is_empty(&connection->planned))
        defer(connection);
}

/* A Unix peer that has only shut down its writing side still gets its replies. */
static void on_end_of_file(struct connection *connection)
{
    fw_error error;
    error_format(&error, FW_INVALID_ARGUMENT, "the stream ended in the middle of a request");
    if (inbox_is_partway(&connection->inbox))
        connection_dismiss(connection, &error);
    else
        connection_end_input(connection, &error);
}

static void on_failure(struct connection *connection)
{
    if (connection->channel.tls.failure)
        log_line("closing connection %u: TLS failed: %s", connection->number,
                 connection->channel.tls.failure);
    connection_close(connection);
}

static ssize_t read_in_order(struct connection *connection, char *room, size_t room_bytes)
{
    struct lookahead *lookahead = &connection->lookahead;
    if (lookahead_size_bytes(lookahead) > 0)
        return (ssize_t)lookahead_take(lookahead, room, room_bytes);
    if (lookahead->has_begun)
        lookahead_clear(lookahead);
    return channel_receive(&connection->channel, room, room_bytes);
}

/* True if it filled the room that it had, so that more may be waiting. */
static bool receive(struct connection *connection)
{
    size_t room_bytes;
    char *room = inbox_reserve(&connection->inbox, &room_bytes);
    if (!room) {
        fw_error error;
        (void)error_no_memory(&error);
        connection_dismiss(connection, &error);
        return false;
    }
    const ssize_t size_bytes = read_in_order(connection, room, room_bytes);
    if (size_bytes > 0) {
        connection->read_ns = clock_now_ns();
        inbox_fill(&connection->inbox, (size_t)size_bytes);
        counter_add(&connection->counters->bytes_received, (uint64_t)size_bytes);
        connection->stalled_since_ms = CONNECTION_NEVER;
        intake_take_messages(connection);
    } else if (size_bytes == 0) {
        on_end_of_file(connection);
    } else if (!channel_was_only_busy()) {
        on_failure(connection);
    }
    return size_bytes == (ssize_t)room_bytes;
}

static void take_turn(struct connection *connection)
{
    const uint64_t enough_bytes = connection->inbox.received_bytes + TURN_BYTES;
    const size_t enough_requests = connection->request_count + TURN_REQUESTS;
    for (bool has_more = true; has_more && may_go_on(connection);)
        has_more = receive(connection) && connection->inbox.received_bytes < enough_bytes &&
                   connection->request_count < enough_requests;
}

/* Looking ahead. */

static bool has_paused_long(const struct connection *connection)
{
    return connection->paused_since_ms != CONNECTION_NEVER &&
           connection->paused_since_ms + LOOK_AHEAD_AFTER_MS <= connection_now_ms(connection);
}

static bool may_look_further(const struct connection *connection)
{
    const struct lookahead *lookahead = &connection->lookahead;
    return has_paused_long(connection) && !lookahead->has_ended &&
           lookahead->bytes.size < LOOKAHEAD_MAX_BYTES &&
           (lookahead->bytes.size < FOOTPRINT_ALLOWANCE_BYTES ||
            footprint_has_room(connection, lookahead->bytes.size));
}

/* An id is not reused while in flight, so a cancel that lies ahead can only be for this request. */
static void heed_early_cancels(struct connection *connection)
{
    lookahead_begin(&connection->lookahead, &connection->inbox);
    size_t count;
    const struct early_cancel *cancels = lookahead_cancels(&connection->lookahead, &count);
    for (size_t i = 0; i < count; i++) {
        if (cancels[i].position > inbox_position(&connection->inbox))
            dispatch_cancel(connection, cancels[i].id);
    }
}

static bool read_ahead(struct connection *connection)
{
    lookahead_begin(&connection->lookahead, &connection->inbox);
    return lookahead_read(&connection->lookahead, &connection->channel);
}

void intake_read(struct connection *connection)
{
    if (intake_is_open(connection))
        take_turn(connection);
    else if (may_look_further(connection))
        read_ahead(connection);
}

bool intake_watch(struct connection *connection, bool is_open)
{
    const bool has_unread = connection->channel.tls.has_unread;
    if (is_open || connection->input_ended || connection->request_count == 0) {
        connection->paused_since_ms = CONNECTION_NEVER;
        if (is_open && (has_unread || lookahead_size_bytes(&connection->lookahead) > 0))
            defer(connection);
        return is_open;
    }
    if (connection->paused_since_ms == CONNECTION_NEVER)
        connection->paused_since_ms = connection_now_ms(connection);
    if (!has_paused_long(connection)) {
        connection_set_alarm(connection, connection->paused_since_ms + LOOK_AHEAD_AFTER_MS);
        return false;
    }
    heed_early_cancels(connection);
    if (has_unread && may_look_further(connection))
        defer(connection);
    return may_look_further(connection);
}

void intake_resume(struct worker *worker)
{
    struct list due;
    list_init(&due);
    list_splice(&due, &worker->deferred);
    while (!list_is_empty(&due)) {
        struct connection *connection = LIST_SHIFT_ITEM(&due, struct connection, deferred_link);
        connection_touch(connection);
        intake_take_messages(connection);
        intake_read(connection);
    }
}

/* Under TLS, only reading tells how many bytes of the stream the socket's come to. */
uint64_t intake_find_end(struct connection *connection)
{
    struct lookahead *lookahead = &connection->lookahead;
    int queued_bytes = 0;
    ioctl(connection->channel.socket, FIONREAD, &queued_bytes);
    const size_t most_bytes = lookahead->bytes.size + (size_t)queued_bytes + TLS_READ_AHEAD_BYTES;
    while (!connection->input_ended && lookahead->bytes.size < most_bytes && read_ahead(connection))
        continue;
    return connection->inbox.received_bytes + lookahead_size_bytes(lookahead);
}
