/* One client: its socket, its requests, its regions and its private names. It belongs to one
 * worker. */
#pragma once

#include "server/connection/inbox.h"
#include "server/connection/lookahead.h"
#include "server/connection/outbox.h"
#include "server/connection/regions.h"
#include "server/request/repeats.h"
#include "server/worker.h"

#define CONNECTION_HANDLES 2U
#define CONNECTION_ID_BUCKETS 256
#define CONNECTION_HELLO_MS 10000
#define CONNECTION_STALL_MS 60000
#define CONNECTION_NEVER UINT64_MAX

struct connection {
    struct worker *worker;
    uint32_t number;
    size_t references; /* Its handles, and each request that has not been freed. */
    struct list link;
    struct list touched_link;
    struct list deferred_link;
    struct list stranger_link;

    /* Polled, not a libuv stream: a stream that has stopped reading cannot see its peer leave. */
    struct channel channel;
    uv_poll_t poll;
    int polled_events;
    bool write_blocked;
    bool input_ended; /* It closes once its requests are answered. */
    bool closed;
    fw_error farewell; /* Unless FW_OK, sent last. */
    bool farewell_said;

    struct inbox inbox;
    struct lookahead lookahead;
    struct outbox outbox;
    uint64_t read_ns; /* When the socket last gave something. */
    uint64_t cutoff;  /* Requests that start this far into the stream came too late to be served. */

    uv_timer_t alarm;
    uint64_t alarm_ms;
    uint64_t stalled_since_ms; /* CONNECTION_NEVER unless it is the peer's turn. */
    uint64_t paused_since_ms;  /* CONNECTION_NEVER unless its input waits for its requests. */
    uint64_t patience_ends_ms; /* When stopping: from then on no peer is waited for. */

    struct list requests; /* In flight. */
    struct request *requests_by_id[CONNECTION_ID_BUCKETS];
    size_t request_count;
    struct request *receiving; /* The one whose chunks are due. */
    struct list planned;       /* Those that have got their plans, and wait for a turn. */
    struct list streaming;     /* Those that are sending chunks, in turn. */

    size_t request_bytes;  /* Host memory that requests hold, but for messages and replies. */
    size_t upload_bytes;   /* On their way to the device. */
    size_t incoming_bytes; /* Its part of the server's. */
    size_t promised_bytes; /* Set aside for replies that are being computed. */
    size_t charged_bytes;  /* Its part of the account's host memory. */

    struct membership member; /* In no account until it has authenticated. */
    struct counters *counters;
    uint64_t hello_due_ms;
    struct scope names;
    struct regions regions;
    struct repeats repeats;
};

/* Made on the main thread and opened on the worker's. It frees itself after it closes. */
struct connection *connection_new(struct worker *worker, const struct channel *channel);
void connection_open(struct connection *connection);
void connection_release(struct connection *connection);

/* Asks for connection_serve before the loop next waits. Call it after any change. */
void connection_touch(struct connection *connection);

/* Sends what is ready, and decides whether to read on or to close. */
void connection_serve(struct connection *connection);

uint64_t connection_now_ms(const struct connection *connection);

/* Has deadlines checked no later than `when_ms`. */
void connection_set_alarm(struct connection *connection, uint64_t when_ms);

/* Reads no more. Once the requests in flight are answered, gives the reason and closes. */
void connection_dismiss(struct connection *connection, const fw_error *reason);

/* The same without waiting: the requests fail, and what the socket has no room for is lost. */
void connection_expel(struct connection *connection, const fw_error *reason);

/* Reads no more, and fails a request whose chunks were due. */
void connection_end_input(struct connection *connection, const fw_error *reason);

/* At once, with no word. */
void connection_close(struct connection *connection);

/* Once stopping, a slow peer has a limited time, which starts anew as each request commits. */
void connection_renew_patience(struct connection *connection);

void connection_wind_down(struct connection *connection, enum server_phase phase);
