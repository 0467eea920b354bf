#include "server/listening/acceptor.h"

#include <errno.h>
#include <sys/socket.h>

#include "server/log.h"
#include "server/worker.h"

#define STARVED_PAUSE_MS 100

static struct worker *least_busy_worker(const struct server *server)
{
    struct worker *best = &server->workers[0];
    for (size_t i = 1; i < server->worker_count; i++) {
        if (server->workers[i].connection_count < best->connection_count)
            best = &server->workers[i];
    }
    return best;
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_pause_over(uv_timer_t *pause)
{
    struct acceptor *acceptor = pause->data;
    for (size_t i = 0; i < acceptor->entrance_count; i++)
        uv_poll_start(&acceptor->entrances[i].poll, UV_READABLE, on_readable);
}

/* A client that cannot be accepted keeps the socket readable, so watching it would spin. */
static void pause_accepting(struct acceptor *acceptor, int cause)
{
    if (!acceptor->starved)
        log_line("new connections must wait: %s", strerror(cause));
    acceptor->starved = true;
    for (size_t i = 0; i < acceptor->entrance_count; i++)
        uv_poll_stop(&acceptor->entrances[i].poll);
    uv_timer_start(&acceptor->pause, on_pause_over, STARVED_PAUSE_MS, 0);
}

/* Without a group, the socket's mode has kept out all but the daemon's user and root. */
static bool find_user(const struct acceptor *acceptor, struct channel *channel)
{
    struct ucred peer = {.uid = geteuid()};
    socklen_t size_bytes = sizeof peer;
    if (acceptor->group &&
        getsockopt(channel->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size_bytes) != 0)
        return false;
    channel->user = peer.uid;
    return true;
}

static void hand_over(const struct acceptor *acceptor, const struct address *address, int socket)
{
    struct channel channel = {.socket = socket, .is_unix = address_is_unix(address)};
    address_tune_socket(address, socket);
    if ((channel.is_unix && !find_user(acceptor, &channel)) ||
        (address->is_tls && !tls_open(&channel.tls, acceptor->certificate, socket)) ||
        !worker_adopt(least_busy_worker(acceptor->server), &channel)) {
        log_line("refused a connection: %s", strerror(errno));
        channel_close(&channel);
    }
}

/* At most one full backlog, so that a flood of clients cannot keep a signal waiting. */
static void take_clients(struct acceptor *acceptor, const struct listener *listener)
{
    for (int i = 0; i < SOMAXCONN; i++) {
        const int client = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client >= 0) {
            hand_over(acceptor, &listener->address, client);
        } else if (errno == EAGAIN) {
            acceptor->starved = false;
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            pause_accepting(acceptor, errno);
            return;
        }
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    take_clients(poll->data, &CONTAINER_OF(poll, struct entrance, poll)->listener);
}

static fw_status add_entrance(struct acceptor *acceptor, uv_loop_t *loop,
                              const struct address *address, fw_error *error)
{
    struct entrance *entrance = &acceptor->entrances[acceptor->entrance_count];
    TRY(listener_open(&entrance->listener, address, acceptor->group, error));
    if (loop_check(uv_poll_init(loop, &entrance->poll, entrance->listener.socket), error)) {
        listener_close(&entrance->listener);
        return error->status;
    }
    acceptor->entrance_count++;
    entrance->poll.data = acceptor;
    return loop_check(uv_poll_start(&entrance->poll, UV_READABLE, on_readable), error);
}

fw_status acceptor_load_certificate(struct acceptor *acceptor, const struct settings *settings,
                                    fw_error *error)
{
    if (!settings->certificate_path)
        return FW_OK;
    SSL_CTX *earlier = acceptor->certificate;
    TRY(certificate_load(settings->certificate_path, settings->key_path, &acceptor->certificate,
                         error));
    SSL_CTX_free(earlier);
    return FW_OK;
}

fw_status acceptor_open(struct acceptor *acceptor, struct server *server, uv_loop_t *loop,
                        const struct settings *settings, fw_error *error)
{
    *acceptor = (struct acceptor){
        .server = server, .group = settings->has_socket_group ? &settings->socket_group : NULL};
    TRY(acceptor_load_certificate(acceptor, settings, error));
    uv_timer_init(loop, &acceptor->pause);
    acceptor->pause.data = acceptor;
    for (size_t i = 0; i < settings->address_count; i++)
        TRY(add_entrance(acceptor, loop, &settings->addresses[i], error));
    return FW_OK;
}

void acceptor_take_waiting(struct acceptor *acceptor)
{
    for (size_t i = 0; i < acceptor->entrance_count; i++)
        take_clients(acceptor, &acceptor->entrances[i].listener);
}

void acceptor_close(struct acceptor *acceptor)
{
    for (size_t i = 0; i < acceptor->entrance_count; i++) {
        uv_close((uv_handle_t *)&acceptor->entrances[i].poll, NULL);
        listener_close(&acceptor->entrances[i].listener);
    }
    acceptor->entrance_count = 0;
    SSL_CTX_free(acceptor->certificate);
    acceptor->certificate = NULL;
}
