/* A connection: queues requests, and reads while it writes. */
#include "client/library/client.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/library/once.h"
#include "client/library/request.h"

/* Waking from a sleep can take several times as long as a small request does. A wait that slept has
 * that in it, so it is judged by a higher bar. */
#define SPIN_NS (200 * NS_PER_US)
#define SHORT_WAIT_NS NS_PER_MS
#define SHARING_NS (200 * NS_PER_US)

/* More than a socket takes at once, even of small requests. */
#define MAX_PIECES 512

/* One that was read from a file may have kept its line end. */
static struct span choose_token(const char *given)
{
    const char *text = given ? given : secure_getenv("FUSEWIRE_TOKEN");
    struct span token = span_of(text ? text : "");
    while (token.size > 0 && isspace((unsigned char)token.bytes[token.size - 1]))
        token.size--;
    return token;
}

static fw_status authenticate(fw_client *client, struct span token, fw_error *error)
{
    const struct address *address = &client->transport.address;
    if (token.size > 0)
        return client_call_once(client, client_request_hello(token), NULL, error);
    if (address_is_unix(address))
        return FW_OK;
    return error_set(error, FW_UNAUTHENTICATED, "%s needs a token; set FUSEWIRE_TOKEN",
                     quote(span_of(address->text)).text);
}

fw_status fw_client_new_with_token(const char *address, const char *token, fw_client **client,
                                   fw_error *error)
{
    fw_client *made = calloc(1, sizeof *made);
    *client = NULL;
    if (!made)
        return error_no_memory(error);
    flights_init(&made->flights);

    fw_status status = transport_connect(&made->transport, address, error);
    if (status == FW_OK)
        status = authenticate(made, choose_token(token), error);
    if (status == FW_OK)
        *client = made;
    else
        fw_client_free(made);
    return status;
}

fw_status fw_client_new(const char *address, fw_client **client, fw_error *error)
{
    return fw_client_new_with_token(address, NULL, client, error);
}

void fw_client_free(fw_client *client)
{
    if (!client)
        return;
    transport_close(&client->transport);
    flights_free(&client->flights);
    mappings_clear(&client->mappings);
    outgoing_free(&client->outgoing);
    incoming_free(&client->incoming);
    free(client);
}

int fw_client_descriptor(const fw_client *client)
{
    return client->transport.socket;
}

static bool has_unsent(const fw_client *client)
{
    return !outgoing_is_empty(&client->outgoing) || tls_has_unsent(&client->transport.tls);
}

bool fw_client_wants_to_write(const fw_client *client)
{
    /* What has left the socket during another call has had its event, and so needs a new one. */
    return has_unsent(client) || !list_is_empty(&client->flights.landed) ||
           client->transport.tls.has_unread;
}

static fw_status check_connection(const fw_client *client, fw_error *error)
{
    if (client->failure.status != FW_OK)
        *error = client->failure;
    return client->failure.status;
}

/* Passes on the status of a step on the socket. After a failure, the stream's state is unknown. */
static fw_status end_on_failure(fw_client *client, fw_status status, const fw_error *error)
{
    if (status != FW_OK) {
        client->failure = *error;
        transport_shut_down(&client->transport);
        flights_note_sent(&client->flights, UINT64_MAX);
    }
    return status;
}

static fw_status read_available(fw_client *client, bool *progressed, fw_error *error)
{
    return incoming_read(&client->incoming, &client->transport, &client->flights, progressed,
                         error);
}

/* A daemon that hangs up may first have answered other requests, or said why. */
static fw_status read_last_words(fw_client *client, fw_error *error)
{
    for (bool progressed = true; progressed;)
        TRY(read_available(client, &progressed, error));
    return error->status;
}

/* The daemon would only drop the rest of a request that it has refused. */
static void drop_unwanted_chunks(fw_client *client)
{
    if (list_is_empty(&client->flights.unsent))
        return;
    const fw_response *oldest = LIST_FIRST_ITEM(&client->flights.unsent, fw_response, link);
    if (oldest->failure.status != FW_OK &&
        oldest->request_end_bytes - client->outgoing.sent_bytes <= oldest->request_chunks_bytes)
        outgoing_skip_after_payload(&client->outgoing, oldest->request_end_bytes);
}

static fw_status write_available(fw_client *client, bool *progressed, fw_error *error)
{
    *progressed = false;
    if (!has_unsent(client))
        return FW_OK;
    drop_unwanted_chunks(client);
    struct iovec pieces[MAX_PIECES];
    const size_t count = outgoing_gather(&client->outgoing, pieces, MAX_PIECES);
    size_t sent;
    if (transport_send(&client->transport, pieces, count, &sent, error) != FW_OK)
        return read_last_words(client, error);
    outgoing_consume(&client->outgoing, sent);
    flights_note_sent(&client->flights, client->outgoing.sent_bytes);
    *progressed = sent > 0 || !has_unsent(client);
    return FW_OK;
}

/* The scheduler gives equal time to threads that share a processor, even to one that only polls. So
 * a client that finds itself sharing one, perhaps with the daemon, sleeps for a while instead. */
static bool spins(fw_client *client, uint64_t now_ns)
{
    if (now_ns < client->sleeps_until_ns || spinner_is_resting(&client->spinner, now_ns))
        return false;
    const uint64_t back_ns = spinner_give_way(&client->spinner, now_ns);
    if (back_ns > 0)
        client->sleeps_until_ns = back_ns + SHARING_NS;
    return true;
}

static fw_status move_bytes(fw_client *client, uint64_t deadline_ns, fw_error *error)
{
    const uint64_t start_ns = clock_now_ns();
    const uint64_t spin_end_ns = start_ns + (client->spinning_pays ? SPIN_NS : 0);
    for (bool has_waited = false;; has_waited = true) {
        bool wrote;
        bool read;
        TRY(write_available(client, &wrote, error));
        TRY(read_available(client, &read, error));
        const uint64_t now_ns = clock_now_ns();
        if ((wrote || read) && has_waited)
            client->spinning_pays = now_ns - start_ns < SHORT_WAIT_NS;
        if (wrote || read || now_ns >= deadline_ns)
            return FW_OK;

        if (now_ns >= spin_end_ns || !spins(client, now_ns))
            TRY(transport_wait(&client->transport, has_unsent(client), deadline_ns, error));
    }
}

/* Returns once some bytes have moved either way, or the deadline has passed. */
static fw_status exchange(fw_client *client, uint64_t deadline_ns, fw_error *error)
{
    TRY(check_connection(client, error));
    return end_on_failure(client, move_bytes(client, deadline_ns, error), error);
}

/* The response belongs to the client until it lands. */
static fw_status enqueue(fw_client *client, const fw_request *request, uint64_t tag,
                         fw_response **response, fw_error *error)
{
    fw_response *made;
    TRY(client_request_new_response(request, &made, error));
    made->tag = tag;
    made->request_chunks_bytes = client_request_pack(request, flights_next_id(&client->flights),
                                                     &client->mappings, &client->outgoing);
    const fw_status status = outgoing_commit(&client->outgoing, error);
    if (status != FW_OK) {
        fw_response_free(made);
        return status;
    }
    flights_add(&client->flights, made, client->outgoing.total_bytes);
    *response = made;
    return FW_OK;
}

static fw_status await_free_id(fw_client *client, fw_error *error)
{
    TRY(check_connection(client, error));
    while (client->flights.free_id_count == 0)
        TRY(exchange(client, TRANSPORT_NO_DEADLINE, error));
    return FW_OK;
}

fw_status fw_submit(fw_client *client, const fw_request *request, uint64_t tag, fw_error *error)
{
    TRY(check_connection(client, error));
    if (client->flights.free_id_count == 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the client is at its limit of %d requests in flight", WIRE_MAX_IN_FLIGHT);
    return enqueue(client, request, tag, &(fw_response *){NULL}, error);
}

fw_status fw_flush(fw_client *client, fw_error *error)
{
    TRY(check_connection(client, error));
    return end_on_failure(client, write_available(client, &(bool){false}, error), error);
}

fw_status fw_send(fw_client *client, const fw_request *request, uint64_t tag, fw_error *error)
{
    TRY(await_free_id(client, error));
    TRY(fw_submit(client, request, tag, error));
    TRY(fw_flush(client, error));
    while (has_unsent(client))
        TRY(exchange(client, TRANSPORT_NO_DEADLINE, error));
    return FW_OK;
}

fw_status fw_call(fw_client *client, const fw_request *request, fw_response **response,
                  fw_error *error)
{
    fw_response *own;
    *response = NULL;
    TRY(await_free_id(client, error));
    TRY(enqueue(client, request, 0, &own, error));
    client->flights.awaited = own;
    fw_status status = FW_OK;
    while (status == FW_OK && client->flights.awaited)
        status = exchange(client, TRANSPORT_NO_DEADLINE, error);
    if (client->flights.awaited)
        return status;

    /* An answer stands, even if the connection has failed since. */
    status = fw_response_status(own, error);
    if (status == FW_OK)
        *response = own;
    else
        fw_response_free(own);
    return status;
}

static uint64_t deadline_after(int64_t timeout_us)
{
    if (timeout_us < 0 || timeout_us > INT64_MAX / (int64_t)NS_PER_US)
        return TRANSPORT_NO_DEADLINE;
    return clock_now_ns() + (uint64_t)timeout_us * NS_PER_US;
}

fw_status fw_receive(fw_client *client, int64_t timeout_us, fw_response **response, fw_error *error)
{
    *response = flights_take(&client->flights);
    if (*response)
        return FW_OK;
    TRY(check_connection(client, error));
    if (timeout_us < 0 && client->flights.free_id_count == WIRE_MAX_IN_FLIGHT)
        return error_set(error, FW_INVALID_ARGUMENT, "no request is in flight to wait for");

    const uint64_t deadline_ns = deadline_after(timeout_us);
    fw_status status;
    do {
        status = exchange(client, deadline_ns, error);
        *response = flights_take(&client->flights);
    } while (!*response && status == FW_OK && clock_now_ns() < deadline_ns);
    return *response ? FW_OK : status;
}
