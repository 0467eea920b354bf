/* The bytes that a connection has received, cut into messages. A zeroed inbox is empty and ready.
 *
 * Its memory grows with the bytes that arrive, not with those declared, and an empty inbox holds
 * none. */
#pragma once

#include "protocol/framer.h"
#include "server/connection/block.h"

struct inbox {
    struct block_pool *pool; /* May be NULL. */
    struct block *block;
    size_t start; /* The bytes not yet taken are block->bytes[start, end). */
    size_t end;
    uint64_t received_bytes;
    size_t block_bytes; /* Of its blocks, retained ones too. It must outlive them. */
    struct framer framer;
    bool skipping; /* The rest of a refused message is still to come. */
};

enum inbox_event {
    INBOX_EMPTY,
    INBOX_MESSAGE,
    INBOX_REFUSED, /* The message breaks a limit, and will be passed over. */
    INBOX_BROKEN,  /* Framing is lost. */
};

/* Where the next bytes go, or NULL when there is no memory. Follow with inbox_fill. */
char *inbox_reserve(struct inbox *inbox, size_t *room_bytes);
void inbox_fill(struct inbox *inbox, size_t size_bytes);

/* `*message` lies in `inbox->block`, and lasts until the next call unless that is retained. Of a
 * refused message it is the part that has arrived. */
enum inbox_event inbox_take(struct inbox *inbox, struct span *message, fw_error *error);

/* What has arrived from the start of the next message on. A caller that knows where that message
 * ends may take it with inbox_pass, and it then lasts as one from inbox_take does. */
struct span inbox_peek(const struct inbox *inbox);
void inbox_pass(struct inbox *inbox, size_t message_bytes);

/* All that has arrived and has not been taken. */
struct span inbox_pending(const struct inbox *inbox);

/* How much more memory the message that is arriving is known to need. */
size_t inbox_lacking_bytes(const struct inbox *inbox);

/* Has that message passed over, as after INBOX_REFUSED, and gives the part that has arrived. */
struct span inbox_refuse(struct inbox *inbox);

/* How much of the stream has been taken. */
uint64_t inbox_position(const struct inbox *inbox);

/* True while something that has begun to arrive has not been taken. */
bool inbox_is_partway(const struct inbox *inbox);

/* Drops what has not been taken. */
void inbox_clear(struct inbox *inbox);
