/* The socket to the daemon. Only connecting and transport_wait can block. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "common/address.h"
#include "common/tls.h"

#define TRANSPORT_NO_DEADLINE UINT64_MAX

struct transport {
    int socket;
    struct tls tls;          /* Zeroed unless the address asks for it. */
    bool is_full;            /* The last send left some bytes over. */
    int received_descriptor; /* The last that the daemon passed, or -1. */
    uint64_t received_bytes;
    struct address address;
};

/* `address` is as for fw_client_new. Call transport_close afterwards, whatever the status. */
fw_status transport_connect(struct transport *transport, const char *address, fw_error *error);
void transport_close(struct transport *transport);

/* Hangs up, but keeps the socket's number, which the caller's event loop may be watching. */
void transport_shut_down(struct transport *transport);

void transport_drop_descriptor(struct transport *transport);

/* Takes what there is room for, which may be nothing. While `tls` has bytes unsent, it must be
 * called again, if only with no pieces. */
fw_status transport_send(struct transport *transport, struct iovec *pieces, size_t count,
                         size_t *sent, fw_error *error);

/* Receives what has arrived, which may be nothing. The end of the stream is a failure. */
fw_status transport_receive(struct transport *transport, struct iovec *pieces, size_t count,
                            size_t *received, fw_error *error);

/* Waits until there is something to receive or, if `sending`, room to send. May return early. */
fw_status transport_wait(struct transport *transport, bool sending, uint64_t deadline_ns,
                         fw_error *error);
