#include "server/connection.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "server/dispatch.h"
#include "server/download.h"
#include "server/log.h"
#include "server/rows.h"
#include "server/upload.h"

/* Reading pauses past this, so that host memory does not grow with what a client sends. */
#define MAX_REQUEST_BYTES (2 * WIRE_MAX_MESSAGE_BYTES)

/* In one turn of the loop, a connection is read until it has given this much. More would make
 * fuller batches, but its client would have nothing to do meanwhile, and others would wait. */
#define TURN_BYTES (256 * KIB)
#define TURN_REQUESTS 12

/* Memory that another loop frees sends no word here. */
#define MEMORY_RETRY_MS 5

/* A daemon that is stopping waits this long for a silent peer, and this long for a slow one. */
#define STOPPING_STALL_MS 5000
#define STOPPING_PATIENCE_MS 30000

struct connection *connection_new(struct worker *worker, int socket, bool is_unix)
{
    static atomic_uint last_number;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (struct connection){
        .worker = worker,
        .number = ++last_number,
        .references = 1,
        .socket = socket,
        .is_unix = is_unix,
        .inbox.pool = &worker->pool,
        .cutoff = CONNECTION_NEVER,
        .alarm_ms = CONNECTION_NEVER,
        .stalled_since_ms = CONNECTION_NEVER,
        .patience_ends_ms = CONNECTION_NEVER,
    };
    outbox_init(&connection->outbox);
    repeats_init(&connection->repeats);
    list_init(&connection->touched_link);
    list_init(&connection->requests);
    list_init(&connection->streaming);
    worker->counters.connections++;
    return connection;
}

void connection_open(struct connection *connection)
{
    struct worker *worker = connection->worker;
    const int result = uv_poll_init(&worker->loop, &connection->poll, connection->socket);
    if (result != 0) {
        log_line("refused a connection: %s", uv_strerror(result));
        close(connection->socket);
        connection_release(connection);
        return;
    }
    uv_timer_init(&worker->loop, &connection->alarm);
    connection->references++;
    connection->poll.data = connection->alarm.data = connection;
    list_append(&worker->connections, &connection->link);
    /* The mode of a Unix socket has already kept other users out. */
    connection_set_account(connection,
                           connection->is_unix ? &worker->server->accounts.owner : NULL);
    connection_touch(connection);
}

void connection_set_account(struct connection *connection, struct account *account)
{
    connection->account = account;
    connection->inbox.framer.reads_stranger = !account;
    connection->hello_due_ms =
        account ? CONNECTION_NEVER : connection_now_ms(connection) + CONNECTION_HELLO_MS;
}

void connection_release(struct connection *connection)
{
    if (--connection->references > 0)
        return;
    scope_clear(&connection->names);
    connection->worker->counters.connections--;
    free(connection);
}

void connection_touch(struct connection *connection)
{
    if (list_is_empty(&connection->touched_link) && !connection->closed)
        list_append(&connection->worker->touched, &connection->touched_link);
}

uint64_t connection_now_ms(const struct connection *connection)
{
    return uv_now(&connection->worker->loop);
}

/* Closing. */

static void on_handle_closed(uv_handle_t *handle)
{
    connection_release(handle->data);
}

static void close_now(struct connection *connection)
{
    connection->closed = true;
    list_remove(&connection->touched_link);
    list_remove(&connection->link);
    bool has_orphans = false;
    while (!list_is_empty(&connection->requests)) {
        struct request *request = LIST_FIRST_ITEM(&connection->requests, struct request, link);
        has_orphans |= request->stage == STAGE_PATCHING;
        request_end(request);
    }
    /* An orphan may have claims on them, and then they go with the last reference. */
    if (!has_orphans)
        scope_clear(&connection->names);
    repeats_clear(&connection->repeats);
    regions_clear(&connection->regions);
    inbox_clear(&connection->inbox);
    outbox_clear(&connection->outbox);
    uv_close((uv_handle_t *)&connection->alarm, on_handle_closed);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    close(connection->socket);
}

static void end_input(struct connection *connection, const fw_error *reason)
{
    connection->input_ended = true;
    if (connection->receiving)
        request_fail(connection->receiving, reason);
    connection_touch(connection);
}

void connection_dismiss(struct connection *connection, const fw_error *reason)
{
    if (connection->farewell.status != FW_OK)
        return;
    log_line("closing connection %u: %s", connection->number, reason->message);
    connection->farewell = *reason;
    end_input(connection, reason);
}

static void fail_uncommitted(struct connection *connection, uint64_t due_by_ms,
                             const fw_error *error)
{
    for (struct list *link = connection->requests.next; link != &connection->requests;) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        link = link->next;
        if (request_has_committed(request))
            continue;
        if (request->deadline_ms > due_by_ms)
            connection_set_alarm(connection, request->deadline_ms);
        else if (error)
            request_fail(request, error);
        else
            request_expire(request);
    }
}

void connection_renew_patience(struct connection *connection)
{
    if (connection->cutoff != CONNECTION_NEVER)
        connection->patience_ends_ms = connection_now_ms(connection) + STOPPING_PATIENCE_MS;
}

void connection_wind_down(struct connection *connection, enum server_phase phase)
{
    if (connection->cutoff == CONNECTION_NEVER) {
        int queued_bytes = 0;
        ioctl(connection->socket, FIONREAD, &queued_bytes);
        connection->cutoff = connection->inbox.received_bytes + (uint64_t)queued_bytes;
        connection_renew_patience(connection);
    }
    if (phase == SERVER_ABORTING) {
        fw_error error;
        dispatch_explain_stop(connection, &error);
        fail_uncommitted(connection, CONNECTION_NEVER, &error);
    }
    connection_touch(connection);
}

/* Time. */

static uint64_t stall_ends_ms(const struct connection *connection)
{
    if (connection->stalled_since_ms == CONNECTION_NEVER)
        return CONNECTION_NEVER;
    if (connection->patience_ends_ms == CONNECTION_NEVER)
        return connection->stalled_since_ms + CONNECTION_STALL_MS;
    return MIN(connection->stalled_since_ms + STOPPING_STALL_MS, connection->patience_ends_ms);
}

static void give_up_on_peer(struct connection *connection)
{
    fw_error error;
    error_format(&error, FW_DEADLINE_EXCEEDED, "the transfer stalled for %ju s",
                 (uintmax_t)(connection_now_ms(connection) - connection->stalled_since_ms) / 1000);
    connection->stalled_since_ms = CONNECTION_NEVER;
    if (connection->write_blocked || inbox_is_partway(&connection->inbox))
        connection_dismiss(connection, &error);
    else if (connection->receiving)
        request_fail(connection->receiving, &error);
    if (connection->write_blocked)
        close_now(connection);
}

static void turn_stranger_away(struct connection *connection)
{
    fw_error error;
    error_format(&error, FW_UNAUTHENTICATED, "no hello with a token came within %d s",
                 CONNECTION_HELLO_MS / 1000);
    connection->hello_due_ms = CONNECTION_NEVER;
    connection_dismiss(connection, &error);
    if (connection->write_blocked)
        close_now(connection);
}

static void on_alarm(uv_timer_t *alarm)
{
    struct connection *connection = alarm->data;
    const uint64_t now_ms = connection_now_ms(connection);
    connection->alarm_ms = CONNECTION_NEVER;
    fail_uncommitted(connection, now_ms, NULL);
    rows_on_alarm(connection);
    if (connection->hello_due_ms <= now_ms)
        turn_stranger_away(connection);
    else if (stall_ends_ms(connection) <= now_ms)
        give_up_on_peer(connection);
    connection_touch(connection);
}

/* It is never moved later: one that rings for nothing costs less than one reset each time. */
void connection_set_alarm(struct connection *connection, uint64_t when_ms)
{
    if (when_ms >= connection->alarm_ms)
        return;
    connection->alarm_ms = when_ms;
    const uint64_t now_ms = connection_now_ms(connection);
    uv_timer_start(&connection->alarm, on_alarm, when_ms > now_ms ? when_ms - now_ms : 1, 0);
}

/* Reading and writing. */

/* Whole blocks count, since a tiny message can keep a huge one alive. Past the limit, an upload
 * still goes on a chunk at a time, or it could wait for its own request. */
static bool has_host_memory(const struct connection *connection)
{
    return connection->request_bytes + connection->inbox.block_bytes <= MAX_REQUEST_BYTES ||
           (connection->receiving && connection->upload_bytes == 0);
}

static bool wants_input(const struct connection *connection)
{
    const size_t most_unsent_bytes =
        connection->account ? WIRE_MAX_UNSENT_BYTES : WIRE_MAX_STRANGER_BYTES;
    return !connection->input_ended && upload_takes_more(connection) &&
           outbox_size_bytes(&connection->outbox) <= most_unsent_bytes &&
           has_host_memory(connection);
}

static void take_messages(struct connection *connection)
{
    while (wants_input(connection) && dispatch_next(connection))
        continue;
}

/* A Unix peer that has only shut down its writing side still gets its replies. */
static void on_end_of_file(struct connection *connection)
{
    fw_error error;
    error_format(&error, FW_INVALID_ARGUMENT, "the stream ended in the middle of a request");
    if (inbox_is_partway(&connection->inbox))
        connection_dismiss(connection, &error);
    else
        end_input(connection, &error);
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
    const ssize_t size_bytes = read(connection->socket, room, room_bytes);
    if (size_bytes > 0) {
        connection->read_ns = clock_now_ns();
        inbox_fill(&connection->inbox, (size_t)size_bytes);
        counter_add(&connection->worker->counters.bytes_received, (uint64_t)size_bytes);
        connection->stalled_since_ms = CONNECTION_NEVER;
        take_messages(connection);
    } else if (size_bytes == 0) {
        on_end_of_file(connection);
    } else if (errno != EAGAIN && errno != EINTR) {
        close_now(connection);
    }
    return size_bytes == (ssize_t)room_bytes;
}

static void take_turn(struct connection *connection)
{
    const uint64_t enough_bytes = connection->inbox.received_bytes + TURN_BYTES;
    const size_t enough_requests = connection->request_count + TURN_REQUESTS;
    for (bool has_more = true; has_more && wants_input(connection);)
        has_more = receive(connection) && connection->inbox.received_bytes < enough_bytes &&
                   connection->request_count < enough_requests;
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || (events & (UV_PRIORITIZED | UV_DISCONNECT))) {
        close_now(connection);
        return;
    }
    connection_touch(connection);
    if (events & UV_WRITABLE)
        connection->write_blocked = false;
    if (events & UV_READABLE)
        take_turn(connection);
}

/* False if the connection cannot go on. */
static bool flush(struct connection *connection)
{
    if (connection->write_blocked)
        return true;
    const ssize_t sent_bytes = outbox_send(&connection->outbox, connection->socket);
    if (sent_bytes > 0) {
        counter_add(&connection->worker->counters.bytes_sent, (uint64_t)sent_bytes);
        connection->stalled_since_ms = CONNECTION_NEVER;
    }
    connection->write_blocked = outbox_size_bytes(&connection->outbox) > 0;
    return sent_bytes >= 0;
}

static void watch(struct connection *connection)
{
    const bool reading = wants_input(connection);
    /* libuv reports a hang-up as whatever is watched, so UV_PRIORITIZED, which is otherwise unused,
     * shows a peer leaving even while nothing is being read or written. Over TCP, a peer that has
     * left looks the same as one that has only stopped writing. */
    const int events = (connection->is_unix ? UV_PRIORITIZED : UV_DISCONNECT) |
                       (reading ? UV_READABLE : 0) | (connection->write_blocked ? UV_WRITABLE : 0);
    if (events != connection->polled_events)
        uv_poll_start(&connection->poll, events, on_events);
    connection->polled_events = events;

    const bool input_due = connection->receiving || inbox_is_partway(&connection->inbox);
    if (!connection->write_blocked && !(reading && input_due))
        connection->stalled_since_ms = CONNECTION_NEVER;
    else if (connection->stalled_since_ms == CONNECTION_NEVER)
        connection->stalled_since_ms = connection_now_ms(connection);
    connection_set_alarm(connection, MIN(stall_ends_ms(connection), connection->hello_due_ms));
    if (upload_is_queued(connection))
        connection_set_alarm(connection, connection_now_ms(connection) + MEMORY_RETRY_MS);
}

static bool has_nothing_left(const struct connection *connection)
{
    return connection->request_count == 0 &&
           (connection->input_ended || inbox_position(&connection->inbox) >= connection->cutoff);
}

static void say_farewell(struct connection *connection)
{
    if (connection->farewell.status == FW_OK || connection->farewell_said)
        return;
    connection->farewell_said = true;
    message_pack_failure(&connection->outbox.open, MESSAGE_NO_ID, &connection->farewell);
}

void connection_serve(struct connection *connection)
{
    if (upload_is_queued(connection))
        request_advance(connection->receiving);
    take_messages(connection);
    download_deliver(connection);
    const bool finished = has_nothing_left(connection);
    if (finished)
        say_farewell(connection);

    const bool was_paused = !wants_input(connection);
    if (!flush(connection) || (finished && !connection->write_blocked)) {
        close_now(connection);
        return;
    }
    list_remove(&connection->touched_link);
    download_fetch(connection);
    watch(connection);
    /* Messages may be waiting in the inbox, where no event would tell of them. */
    if (was_paused && wants_input(connection))
        connection_touch(connection);
}
