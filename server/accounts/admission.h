/* Which account a connection is in. A *stranger* has come over the network and is in none yet. */
#pragma once

#include "server/connection/connection.h"

/* For a connection that has just opened. It may close this one, or another stranger. */
void admission_begin(struct connection *connection);

/* Moves the connection to the token's account, with its private names and its regions. */
fw_status admission_take_token(struct connection *connection, struct span token, fw_error *error);

/* Closes a stranger whose time for a hello is over. */
void admission_time_out(struct connection *connection);

/* Closes the worker's connections whose tokens are no longer good. */
void admission_review(struct worker *worker);

/* As a connection closes, and then once nothing refers to it. */
void admission_forget_stranger(struct connection *connection);
void admission_end(struct connection *connection);
