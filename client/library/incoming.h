/* Reads the daemon's messages into the responses that they belong to. The payload of a large chunk
 * goes from the socket straight to its tensor. A zeroed one is empty and ready. */
#pragma once

#include "client/library/flights.h"
#include "client/library/transport.h"
#include "protocol/framer.h"

struct incoming {
    struct buffer bytes;
    struct framer framer;

    struct {
        fw_response *response;
        struct response_tensor *tensor;
        size_t due_bytes;
    } payload;
};

/* Makes one read, which never blocks. */
fw_status incoming_read(struct incoming *incoming, struct transport *transport,
                        struct flights *flights, bool *progressed, fw_error *error);

void incoming_free(struct incoming *incoming);
