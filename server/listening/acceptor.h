/* Accepts connections on the main thread, and spreads them over the workers. */
#pragma once

#include "server/listening/certificate.h"
#include "server/listening/listener.h"
#include "server/server.h"

struct entrance {
    struct listener listener;
    uv_poll_t poll;
};

struct acceptor {
    struct server *server;
    struct entrance entrances[SETTINGS_MAX_ADDRESSES];
    size_t entrance_count;
    const gid_t *group;   /* Of its Unix sockets, or NULL. */
    SSL_CTX *certificate; /* NULL without TLS. */
    uv_timer_t pause;
    bool starved; /* Out of descriptors, and the log has said so. */
};

/* Listens on every address. Connections are taken once `loop` runs, and the server must have its
 * workers by then. Whatever it returns, follow with acceptor_close. */
fw_status acceptor_open(struct acceptor *acceptor, struct server *server, uv_loop_t *loop,
                        const struct settings *settings, fw_error *error);

/* For connections from now on. After a failure it keeps the one that it had. */
fw_status acceptor_load_certificate(struct acceptor *acceptor, const struct settings *settings,
                                    fw_error *error);

/* Takes the clients that have already connected. */
void acceptor_take_waiting(struct acceptor *acceptor);

/* Removes the sockets. It can be called again. */
void acceptor_close(struct acceptor *acceptor);
