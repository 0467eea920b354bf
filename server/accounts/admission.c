#include "server/accounts/admission.h"

#include "server/accounts/footprint.h"

/* Past this the oldest makes way, so that silent ones cannot keep out one that brings a token. */
#define MAX_STRANGERS_PER_WORKER 128

static struct accounts *accounts_of(const struct connection *connection)
{
    return &connection->worker->server->accounts;
}

void admission_forget_stranger(struct connection *connection)
{
    connection->worker->stranger_count -= !list_is_empty(&connection->stranger_link);
    list_remove(&connection->stranger_link);
}

void admission_end(struct connection *connection)
{
    footprint_withdraw(connection);
    accounts_leave(accounts_of(connection), connection->member);
}

static void move_to(struct connection *connection, struct membership joined)
{
    const struct worker *worker = connection->worker;
    admission_forget_stranger(connection);
    scope_set_tally(&connection->names, &joined.account->name_count);
    admission_end(connection);
    connection->member = joined;
    connection->counters = &joined.account->counters[worker - worker->server->workers];
    connection->inbox.framer.reads_stranger = false;
    connection->hello_due_ms = CONNECTION_NEVER;
}

static void add_stranger(struct connection *connection)
{
    struct worker *worker = connection->worker;
    connection->inbox.framer.reads_stranger = true;
    connection->hello_due_ms = connection_now_ms(connection) + CONNECTION_HELLO_MS;
    list_append(&worker->strangers, &connection->stranger_link);
    if (++worker->stranger_count <= MAX_STRANGERS_PER_WORKER)
        return;
    fw_error error;
    error_format(&error, FW_RESOURCE_EXHAUSTED,
                 "%d later connections came before this one gave a token",
                 MAX_STRANGERS_PER_WORKER);
    connection_expel(LIST_FIRST_ITEM(&worker->strangers, struct connection, stranger_link), &error);
}

void admission_begin(struct connection *connection)
{
    const struct channel *channel = &connection->channel;
    struct membership joined;
    fw_error error;
    if (!channel->is_unix)
        add_stranger(connection);
    else if (accounts_join_as_user(accounts_of(connection), channel->user, &joined, &error) ==
             FW_OK)
        move_to(connection, joined);
    else
        connection_expel(connection, &error);
}

fw_status admission_take_token(struct connection *connection, struct span token, fw_error *error)
{
    const struct account *account = connection->member.account;
    struct membership joined;
    TRY(accounts_join_with_token(accounts_of(connection), token, account, &joined, error));
    /* The hello is one. Any other may be using the names of the account that would be left. */
    if (joined.account != account && connection->request_count > 1) {
        accounts_leave(accounts_of(connection), joined);
        return error_set(error, FW_INVALID_ARGUMENT,
                         "a connection cannot change its account with requests in flight");
    }
    move_to(connection, joined);
    return FW_OK;
}

void admission_time_out(struct connection *connection)
{
    fw_error error;
    error_format(&error, FW_UNAUTHENTICATED, "no hello with a token came within %d s",
                 CONNECTION_HELLO_MS / 1000);
    connection_expel(connection, &error);
}

void admission_review(struct worker *worker)
{
    fw_error error;
    error_format(&error, FW_UNAUTHENTICATED, "the token has been revoked");
    for (struct list *link = worker->connections.next; link != &worker->connections;) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        link = link->next;
        if (membership_is_revoked(connection->member))
            connection_expel(connection, &error);
    }
}
