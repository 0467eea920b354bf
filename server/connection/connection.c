#include "server/connection/connection.h"

#include "server/accounts/admission.h"
#include "server/accounts/footprint.h"
#include "server/connection/dispatch.h"
#include "server/connection/intake.h"
#include "server/log.h"
#include "server/request/download.h"
#include "server/request/rows.h"
#include "server/request/upload.h"

/* Memory that another loop frees sends no word here. */
#define MEMORY_RETRY_MS 5

/* A daemon that is stopping waits this long for a silent peer, and this long for a slow one. */
#define STOPPING_STALL_MS 5000
#define STOPPING_PATIENCE_MS 30000

struct connection *connection_new(struct worker *worker, const struct channel *channel)
{
    static atomic_uint last_number;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (struct connection){
        .worker = worker,
        .number = ++last_number,
        .references = 1,
        .channel = *channel,
        .inbox.pool = &worker->pool,
        .cutoff = CONNECTION_NEVER,
        .alarm_ms = CONNECTION_NEVER,
        .stalled_since_ms = CONNECTION_NEVER,
        .paused_since_ms = CONNECTION_NEVER,
        .patience_ends_ms = CONNECTION_NEVER,
        .counters = &worker->stranger_counters,
    };
    outbox_init(&connection->outbox);
    repeats_init(&connection->repeats);
    list_init(&connection->touched_link);
    list_init(&connection->deferred_link);
    list_init(&connection->stranger_link);
    list_init(&connection->requests);
    list_init(&connection->planned);
    list_init(&connection->streaming);
    worker->connection_count++;
    return connection;
}

void connection_open(struct connection *connection)
{
    struct worker *worker = connection->worker;
    const int result = uv_poll_init(&worker->loop, &connection->poll, connection->channel.socket);
    if (result != 0) {
        log_line("refused a connection: %s", uv_strerror(result));
        channel_close(&connection->channel);
        connection_release(connection);
        return;
    }
    uv_timer_init(&worker->loop, &connection->alarm);
    connection->references++;
    connection->poll.data = connection->alarm.data = connection;
    list_append(&worker->connections, &connection->link);
    connection_touch(connection);
    admission_begin(connection);
}

void connection_release(struct connection *connection)
{
    if (--connection->references > 0)
        return;
    scope_clear(&connection->names);
    admission_end(connection);
    connection->worker->connection_count--;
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

void connection_close(struct connection *connection)
{
    connection->closed = true;
    list_remove(&connection->touched_link);
    list_remove(&connection->deferred_link);
    list_remove(&connection->link);
    admission_forget_stranger(connection);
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
    lookahead_clear(&connection->lookahead);
    outbox_clear(&connection->outbox);
    uv_close((uv_handle_t *)&connection->alarm, on_handle_closed);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    channel_close(&connection->channel);
}

void connection_end_input(struct connection *connection, const fw_error *reason)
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
    connection_end_input(connection, reason);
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
        connection->cutoff = intake_find_end(connection);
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
    if (connection->write_blocked)
        connection_expel(connection, &error);
    else if (inbox_is_partway(&connection->inbox))
        connection_dismiss(connection, &error);
    else if (connection->receiving)
        request_fail(connection->receiving, &error);
}

static void on_alarm(uv_timer_t *alarm)
{
    struct connection *connection = alarm->data;
    const uint64_t now_ms = connection_now_ms(connection);
    connection->alarm_ms = CONNECTION_NEVER;
    fail_uncommitted(connection, now_ms, NULL);
    rows_on_alarm(connection);
    if (connection->hello_due_ms <= now_ms)
        admission_time_out(connection);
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

static void on_events(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || (events & (UV_PRIORITIZED | UV_DISCONNECT))) {
        connection_close(connection);
        return;
    }
    connection_touch(connection);
    if (events & UV_WRITABLE)
        connection->write_blocked = false;
    if (events & UV_READABLE)
        intake_read(connection);
}

/* False if the connection cannot go on. */
static bool flush(struct connection *connection)
{
    if (connection->write_blocked)
        return true;
    const ssize_t sent_bytes = outbox_send(&connection->outbox, &connection->channel);
    if (sent_bytes > 0) {
        counter_add(&connection->counters->bytes_sent, (uint64_t)sent_bytes);
        connection->stalled_since_ms = CONNECTION_NEVER;
    }
    connection->write_blocked =
        outbox_size_bytes(&connection->outbox) > 0 || tls_has_unsent(&connection->channel.tls);
    return sent_bytes >= 0;
}

static void watch(struct connection *connection)
{
    const bool reading = intake_is_open(connection);
    const bool watches_input = intake_watch(connection, reading);
    /* libuv reports a hang-up as whatever is watched, so UV_PRIORITIZED, which is otherwise unused,
     * shows a peer leaving even while nothing is being read or written. Over TCP, a peer that has
     * left looks the same as one that has only stopped writing. */
    const int events = (connection->channel.is_unix ? UV_PRIORITIZED : UV_DISCONNECT) |
                       (watches_input ? UV_READABLE : 0) |
                       (connection->write_blocked ? UV_WRITABLE : 0);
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

void connection_expel(struct connection *connection, const fw_error *reason)
{
    connection_dismiss(connection, reason);
    fail_uncommitted(connection, CONNECTION_NEVER, reason);
    say_farewell(connection);
    flush(connection);
    connection_close(connection);
}

void connection_serve(struct connection *connection)
{
    if (upload_is_queued(connection))
        request_advance(connection->receiving);
    intake_take_planned(connection);
    intake_take_messages(connection);
    download_deliver(connection);
    const bool finished = has_nothing_left(connection);
    if (finished)
        say_farewell(connection);

    const bool was_paused = !intake_is_open(connection);
    if (!flush(connection) || (finished && !connection->write_blocked)) {
        connection_close(connection);
        return;
    }
    list_remove(&connection->touched_link);
    download_fetch(connection);
    footprint_settle(connection);
    watch(connection);
    /* Messages may be waiting in the inbox, where no event would tell of them. */
    if (was_paused && intake_is_open(connection))
        connection_touch(connection);
}
