#include "server/connection/lookahead.h"

#include "server/connection/dispatch.h"

#define READ_BYTES (256 * KIB)

const struct early_cancel *lookahead_cancels(const struct lookahead *lookahead, size_t *count)
{
    *count = lookahead->cancels.size / sizeof(struct early_cancel);
    return (const struct early_cancel *)lookahead->cancels.bytes;
}

static void note_message(struct lookahead *lookahead, struct span bytes)
{
    struct early_cancel cancel = {.position = inbox_position(&lookahead->scout)};
    if (lookahead->cancels.size < WIRE_MAX_IN_FLIGHT * sizeof cancel &&
        dispatch_peek_cancel(bytes, &cancel.id))
        buffer_append(&lookahead->cancels, &cancel, sizeof cancel);
}

static void scout(struct lookahead *lookahead, struct span bytes)
{
    while (bytes.size > 0 && !lookahead->has_ended) {
        size_t room_bytes;
        char *room = inbox_reserve(&lookahead->scout, &room_bytes);
        if (!room) {
            lookahead->has_ended = true;
            return;
        }
        const size_t size_bytes = MIN(room_bytes, bytes.size);
        memcpy(room, bytes.bytes, size_bytes);
        inbox_fill(&lookahead->scout, size_bytes);
        bytes = (struct span){bytes.bytes + size_bytes, bytes.size - size_bytes};

        struct span message;
        fw_error error;
        enum inbox_event event;
        while ((event = inbox_take(&lookahead->scout, &message, &error)) != INBOX_EMPTY &&
               event != INBOX_BROKEN) {
            if (event == INBOX_MESSAGE)
                note_message(lookahead, message);
        }
        lookahead->has_ended = event == INBOX_BROKEN;
    }
}

void lookahead_begin(struct lookahead *lookahead, const struct inbox *inbox)
{
    if (lookahead->has_begun)
        return;
    lookahead->has_begun = true;
    lookahead->scout = (struct inbox){
        .received_bytes = inbox_position(inbox),
        .framer = inbox->skipping ? inbox->framer : (struct framer){0},
        .skipping = inbox->skipping,
    };
    lookahead->scout.framer.reads_stranger = true;
    scout(lookahead, inbox_pending(inbox));
}

bool lookahead_read(struct lookahead *lookahead, struct channel *channel)
{
    char *room = buffer_reserve(&lookahead->bytes, READ_BYTES);
    const ssize_t size_bytes = room ? channel_receive(channel, room, READ_BYTES) : 0;
    if (size_bytes <= 0) {
        lookahead->has_ended |= size_bytes == 0 || !channel_was_only_busy();
        return false;
    }
    lookahead->bytes.size += (size_t)size_bytes;
    scout(lookahead, (struct span){room, (size_t)size_bytes});
    return true;
}

size_t lookahead_take(struct lookahead *lookahead, char *room, size_t room_bytes)
{
    const size_t size_bytes = MIN(room_bytes, lookahead_size_bytes(lookahead));
    memcpy(room, lookahead->bytes.bytes + lookahead->taken_bytes, size_bytes);
    lookahead->taken_bytes += size_bytes;
    if (lookahead_size_bytes(lookahead) == 0) {
        buffer_free(&lookahead->bytes);
        lookahead->taken_bytes = 0;
    }
    return size_bytes;
}

void lookahead_clear(struct lookahead *lookahead)
{
    buffer_free(&lookahead->bytes);
    buffer_free(&lookahead->cancels);
    inbox_clear(&lookahead->scout);
    *lookahead = (struct lookahead){0};
}
