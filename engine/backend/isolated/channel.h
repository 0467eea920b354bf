/* Messages between the daemon and a compiler's process, over a Unix stream socket. Each is some
 * bytes and an outcome. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "common/error.h"

struct channel {
    int socket;
    const atomic_bool *stop; /* May be NULL. */
};

/* Both fail with FW_UNAVAILABLE if the other side has gone, and with FW_CANCELLED once `*stop` is
 * true. After a failure the socket is of no more use. */
fw_status channel_send(struct channel channel, struct span bytes, const fw_error *outcome,
                       fw_error *error);

/* Appends to `bytes`, with a NUL after them. */
fw_status channel_receive(struct channel channel, struct buffer *bytes, fw_error *outcome,
                          fw_error *error);
