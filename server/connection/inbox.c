#include "server/connection/inbox.h"

#define SMALLEST_BLOCK_BYTES (64 * KIB)

/* A declared size is believed up to this, so that a usual chunk lands in its final place. */
#define TRUSTED_BYTES (2 * WIRE_CHUNK_BYTES)

/* Room after a payload for the next header, which tells how large the next block should be. */
#define LOOKAHEAD_BYTES 512

static size_t pending_bytes(const struct inbox *inbox)
{
    return inbox->end - inbox->start;
}

struct span inbox_pending(const struct inbox *inbox)
{
    if (!inbox->block)
        return (struct span){0};
    return (struct span){inbox->block->bytes + inbox->start, pending_bytes(inbox)};
}

static void replace_block(struct inbox *inbox, struct block *block, size_t filled_bytes)
{
    block_release(inbox->block);
    inbox->block = block;
    inbox->start = 0;
    inbox->end = filled_bytes;
}

static size_t next_block_bytes(const struct inbox *inbox)
{
    const size_t held = pending_bytes(inbox);
    const size_t believed = MAX(2 * held, TRUSTED_BYTES);
    const size_t wanted = MIN(inbox->framer.scanned_bytes + LOOKAHEAD_BYTES, believed);
    const size_t least = MAX(held + held / 2, SMALLEST_BLOCK_BYTES);
    return MAX(wanted, least);
}

static bool make_room(struct inbox *inbox)
{
    const size_t size_bytes = next_block_bytes(inbox);
    if (size_bytes > BLOCK_POOLED_BYTES && inbox->block && !inbox->block->is_pinned &&
        inbox->block->references == 1 && inbox->start == 0) {
        struct block *grown = block_resize(inbox->block, size_bytes);
        if (grown)
            inbox->block = grown;
        return grown != NULL;
    }
    struct block *block = block_new(inbox->pool, size_bytes, &inbox->block_bytes);
    if (!block)
        return false;
    if (inbox->block)
        memcpy(block->bytes, inbox_pending(inbox).bytes, pending_bytes(inbox));
    replace_block(inbox, block, pending_bytes(inbox));
    return true;
}

char *inbox_reserve(struct inbox *inbox, size_t *room_bytes)
{
    if ((!inbox->block || inbox->end == inbox->block->size_bytes) && !make_room(inbox))
        return NULL;
    *room_bytes = inbox->block->size_bytes - inbox->end;
    return inbox->block->bytes + inbox->end;
}

void inbox_fill(struct inbox *inbox, size_t size_bytes)
{
    inbox->end += size_bytes;
    inbox->received_bytes += size_bytes;
}

static fw_status skip(struct inbox *inbox, fw_error *error)
{
    size_t dropped_bytes;
    bool ended;
    TRY(framer_skip(&inbox->framer, inbox_pending(inbox), &dropped_bytes, &ended, error));
    inbox->start += dropped_bytes;
    inbox->skipping = !ended;
    return FW_OK;
}

enum inbox_event inbox_take(struct inbox *inbox, struct span *message, fw_error *error)
{
    if (inbox->skipping && inbox->block && skip(inbox, error) != FW_OK)
        return INBOX_BROKEN;
    if (pending_bytes(inbox) == 0)
        replace_block(inbox, NULL, 0);
    if (!inbox->block || inbox->skipping)
        return INBOX_EMPTY;

    *message = inbox_pending(inbox);
    size_t size_bytes;
    const fw_status status = framer_scan(&inbox->framer, *message, &size_bytes, error);
    if (status != FW_OK) {
        inbox->skipping = status == FW_RESOURCE_EXHAUSTED;
        return inbox->skipping ? INBOX_REFUSED : INBOX_BROKEN;
    }
    message->size = size_bytes;
    inbox->start += size_bytes;
    return size_bytes > 0 ? INBOX_MESSAGE : INBOX_EMPTY;
}

struct span inbox_peek(const struct inbox *inbox)
{
    return inbox->skipping ? (struct span){0} : inbox_pending(inbox);
}

void inbox_pass(struct inbox *inbox, size_t message_bytes)
{
    inbox->start += message_bytes;
    framer_restart(&inbox->framer);
}

size_t inbox_lacking_bytes(const struct inbox *inbox)
{
    if (!inbox->block || inbox->skipping || inbox->framer.values == 0)
        return 0;
    const size_t least_bytes = MAX(inbox->framer.scanned_bytes, pending_bytes(inbox) + 1);
    return least_bytes - MIN(least_bytes, inbox->block->size_bytes - inbox->start);
}

struct span inbox_refuse(struct inbox *inbox)
{
    inbox->skipping = true;
    return inbox_pending(inbox);
}

uint64_t inbox_position(const struct inbox *inbox)
{
    return inbox->received_bytes - pending_bytes(inbox);
}

bool inbox_is_partway(const struct inbox *inbox)
{
    return inbox->skipping || pending_bytes(inbox) > 0;
}

void inbox_clear(struct inbox *inbox)
{
    block_release(inbox->block);
    *inbox = (struct inbox){.pool = inbox->pool,
                            .received_bytes = inbox->received_bytes,
                            .block_bytes = inbox->block_bytes};
}
