/* Bytes that were read from a connection before their turn, so that a `cancel` is heard behind
 * whatever is waiting. They are kept, and later taken in order. A zeroed one is empty and ready. */
#pragma once

#include "common/buffer.h"
#include "server/connection/channel.h"
#include "server/connection/inbox.h"

#define LOOKAHEAD_MAX_BYTES (256 * MIB)

struct early_cancel {
    uint32_t id;
    uint64_t position; /* Where it ends in the stream. */
};

struct lookahead {
    bool has_begun;
    bool has_ended; /* The stream has, or memory. That shows again when its turn comes. */
    struct buffer bytes;
    size_t taken_bytes;
    struct inbox scout;    /* Sees the same stream, and passes over all large messages. */
    struct buffer cancels; /* An array of early_cancel. */
};

/* Goes through what the inbox has not taken, unless it has begun already. From then on the inbox
 * must get its bytes from lookahead_take, until there are none and this is cleared. */
void lookahead_begin(struct lookahead *lookahead, const struct inbox *inbox);

/* Makes one read. False if that gave nothing. */
bool lookahead_read(struct lookahead *lookahead, struct channel *channel);

static inline size_t lookahead_size_bytes(const struct lookahead *lookahead)
{
    return lookahead->bytes.size - lookahead->taken_bytes;
}

/* Moves bytes out, and returns how many. */
size_t lookahead_take(struct lookahead *lookahead, char *room, size_t room_bytes);

const struct early_cancel *lookahead_cancels(const struct lookahead *lookahead, size_t *count);

void lookahead_clear(struct lookahead *lookahead);
