/* Inputs that arrive in chunks. Each chunk goes to the device as it comes. */
#pragma once

#include "server/request/request.h"

/* Counts the bytes that are due, once the request's inputs have been read. */
void upload_expect(struct request *request);

/* False while the request should wait for others to give device memory back. */
bool upload_can_begin(const struct request *request);

/* Gives each chunked input its tensor. */
fw_status upload_begin(struct request *request, fw_error *error);

/* The chunk's data lies in `block`, or in its input's region. A request that is still queued keeps
 * one chunk for later. */
fw_status upload_chunk(struct request *request, const struct wire_chunk *chunk, struct block *block,
                       fw_error *error);

/* Call it once the request's tensors are released. */
void upload_end(struct request *request);

/* Whether `connection->receiving` is waiting for memory. Nothing tells when that ends. */
bool upload_is_queued(const struct connection *connection);

/* False while the connection should not be read, because its chunks have nowhere to go. */
bool upload_takes_more(const struct connection *connection);
