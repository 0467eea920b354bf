/* A client's socket, which does not block, with or without TLS. */
#pragma once

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/tls.h"

struct channel {
    int socket;
    bool is_unix;
    uid_t user;     /* Over a Unix socket, whose account it starts in. */
    struct tls tls; /* Zeroed if it has none. */
};

/* As read and sendmsg. */

static inline ssize_t channel_receive(struct channel *channel, char *room, size_t room_bytes)
{
    if (channel->tls.session)
        return tls_receive(&channel->tls, &(struct iovec){room, room_bytes}, 1);
    return read(channel->socket, room, room_bytes);
}

static inline ssize_t channel_send(struct channel *channel, const struct msghdr *message)
{
    if (channel->tls.session)
        return tls_send(&channel->tls, message->msg_iov, message->msg_iovlen);
    return sendmsg(channel->socket, message, MSG_NOSIGNAL);
}

/* After either has failed: whether it is worth trying again. */
static inline bool channel_was_only_busy(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static inline void channel_close(struct channel *channel)
{
    tls_close(&channel->tls);
    close(channel->socket);
}
