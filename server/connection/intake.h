/* When a connection is read, and how much at a time. */
#pragma once

#include "server/connection/connection.h"

/* False while its next message has to wait, or there will be none. */
bool intake_is_open(const struct connection *connection);

/* For when the socket is readable. It may close the connection. */
void intake_read(struct connection *connection);

/* Dispatches what has been read, as far as it may. */
void intake_take_messages(struct connection *connection);

/* Advances the requests that have got their plans. A thousand may get theirs at once, and each then
 * does work that grows with the plan, so those that outlast the turn are left for the next. */
void intake_take_planned(struct connection *connection);

/* Arranges to hear of more input. True if that takes watching the socket. */
bool intake_watch(struct connection *connection, bool is_open);

/* Gives their next turn to the connections whose input is off the socket already. */
void intake_resume(struct worker *worker);

/* How far into the stream the peer has sent so far. */
uint64_t intake_find_end(struct connection *connection);
