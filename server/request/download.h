/* Outputs that leave in chunks. A connection fetches one chunk at a time, and only while little is
 * unsent, so host memory does not grow with the tensor. */
#pragma once

#include "server/request/request.h"

/* Moves on to the next output with bytes to send. False if none has any. */
bool download_has_more(struct request *request);

/* Puts a chunk that has come from the device in the outbox. */
void download_deliver(struct connection *connection);

/* Asks the device for the next chunk, if it is time to. */
void download_fetch(struct connection *connection);
