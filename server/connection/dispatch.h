/* Acts on what a connection receives: starts requests, and passes on chunks and cancellations. */
#pragma once

#include "server/connection/connection.h"

/* Handles the next message in the inbox. False if it holds no whole one. */
bool dispatch_next(struct connection *connection);

/* The `unavailable` that a request gets from a daemon that is stopping. */
void dispatch_explain_stop(const struct connection *connection, fw_error *error);

/* Passes over the message that has begun to arrive. It fails its request, or a chunk's. */
void dispatch_refuse_arriving(struct connection *connection, const fw_error *error);

/* Whether the message is a sound `cancel`. It has no effect. */
bool dispatch_peek_cancel(struct span bytes, uint32_t *id);

/* Does nothing unless the request is in flight and has not committed. */
void dispatch_cancel(struct connection *connection, uint32_t id);
