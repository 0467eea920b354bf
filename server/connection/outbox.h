/* The bytes that a connection has yet to send. Replies are packed into `open`, so that those which
 * are ready together leave in one write; large payloads are sent from where they lie. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/list.h"
#include "common/span.h"
#include "server/connection/block.h"
#include "server/connection/channel.h"

struct outbox {
    struct list parcels;
    size_t parcel_bytes; /* Unsent. */
    size_t first_sent_bytes;
    size_t descriptor_count; /* Unsent. */
    struct buffer open;      /* Follows the parcels. Its `failed` speaks for the whole outbox. */
};

void outbox_init(struct outbox *outbox);

/* Leaves the outbox empty and ready. */
void outbox_clear(struct outbox *outbox);

/* Appends `payload`, which lies in `block`, retaining that for as long as it needs. With NULL for
 * the block it is copied. */
void outbox_attach(struct outbox *outbox, struct block *block, struct span payload);

/* Takes over a descriptor, which the peer gets no later than what has been packed so far. */
void outbox_attach_descriptor(struct outbox *outbox, int descriptor);

size_t outbox_size_bytes(const struct outbox *outbox);

/* Makes one write. Returns the bytes that it took, or -1 if the
 * socket has failed or memory has run out. */
ssize_t outbox_send(struct outbox *outbox, struct channel *channel);
