/* Messages between the processes of an isolated compiler, over a Unix stream socket. Each is some
 * bytes and a status. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "common/error.h"

/* Both fail with FW_UNAVAILABLE if the other side has gone, and with FW_CANCELLED once `*stop` is
 * true. `stop` may be NULL. After a failure the socket is of no more use. */
fw_status channel_send(int socket, struct span bytes, const fw_error *outcome,
                       const atomic_bool *stop, fw_error *error);

/* Appends to `bytes`, with a NUL after them. */
fw_status channel_receive(int socket, struct buffer *bytes, fw_error *outcome,
                          const atomic_bool *stop, fw_error *error);

/* Fails with FW_UNAVAILABLE only if the other side has gone. */
fw_status channel_send_descriptor(int socket, int descriptor, fw_error *error);

/* False if the other side has gone. The descriptor is -1 if there was no room for it. */
bool channel_receive_descriptor(int socket, int *descriptor);

/* Whether the other side has gone, or goes within `timeout_ms`, which is as for poll. */
bool channel_has_ended(int socket, int timeout_ms);
