#include "server/connection/outbox.h"

#include "common/descriptor.h"

/* Up to here a copy costs less than a parcel. */
#define LARGEST_COPIED_BYTES (8 * KIB)
#define MAX_PIECES 64
#define LARGEST_REUSED_BYTES (16 * KIB)

/* Packed bytes, then a payload. */
struct parcel {
    struct list link;
    struct buffer packed;
    struct block *block;
    struct span payload;
    int descriptor; /* Or -1. It goes with the first byte. */
};

static size_t parcel_size_bytes(const struct parcel *parcel)
{
    return parcel->packed.size + parcel->payload.size;
}

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    list_init(&outbox->parcels);
}

static struct parcel *first_parcel(const struct outbox *outbox)
{
    return LIST_FIRST_ITEM(&outbox->parcels, struct parcel, link);
}

static void close_descriptor(struct outbox *outbox, struct parcel *parcel)
{
    if (parcel->descriptor < 0)
        return;
    close(parcel->descriptor);
    parcel->descriptor = -1;
    outbox->descriptor_count--;
}

static void remove_first(struct outbox *outbox)
{
    struct parcel *parcel = LIST_SHIFT_ITEM(&outbox->parcels, struct parcel, link);
    if (!outbox->open.bytes && !outbox->open.failed &&
        parcel->packed.capacity <= LARGEST_REUSED_BYTES)
        outbox->open =
            (struct buffer){.bytes = parcel->packed.bytes, .capacity = parcel->packed.capacity};
    else
        buffer_free(&parcel->packed);
    block_release(parcel->block);
    close_descriptor(outbox, parcel);
    free(parcel);
}

void outbox_clear(struct outbox *outbox)
{
    while (!list_is_empty(&outbox->parcels))
        remove_first(outbox);
    buffer_free(&outbox->open);
    outbox_init(outbox);
}

/* NULL after a failure. */
static struct parcel *seal(struct outbox *outbox, struct block *block, struct span payload)
{
    struct parcel *parcel = outbox->open.failed ? NULL : malloc(sizeof *parcel);
    if (!parcel) {
        outbox->open.failed = true;
        return NULL;
    }
    *parcel = (struct parcel){
        .packed = outbox->open, .block = block_retain(block), .payload = payload, .descriptor = -1};
    list_append(&outbox->parcels, &parcel->link);
    outbox->parcel_bytes += parcel_size_bytes(parcel);
    outbox->open = (struct buffer){0};
    return parcel;
}

void outbox_attach(struct outbox *outbox, struct block *block, struct span payload)
{
    if (!block || payload.size <= LARGEST_COPIED_BYTES)
        buffer_append(&outbox->open, payload.bytes, payload.size);
    else
        seal(outbox, block, payload);
}

void outbox_attach_descriptor(struct outbox *outbox, int descriptor)
{
    struct parcel *parcel = seal(outbox, NULL, (struct span){0});
    if (!parcel) {
        close(descriptor);
        return;
    }
    parcel->descriptor = descriptor;
    outbox->descriptor_count++;
}

size_t outbox_size_bytes(const struct outbox *outbox)
{
    return outbox->parcel_bytes + outbox->open.size;
}

static size_t gather(const struct outbox *outbox, struct iovec pieces[MAX_PIECES])
{
    size_t count = 0;
    size_t sent_bytes = outbox->first_sent_bytes;
    for (const struct list *link = outbox->parcels.next;
         link != &outbox->parcels && count + 2 <= MAX_PIECES; link = link->next) {
        const struct parcel *parcel = CONTAINER_OF(link, struct parcel, link);
        if (parcel->descriptor >= 0 && count > 0)
            break;
        const struct span parts[] = {{parcel->packed.bytes, parcel->packed.size}, parcel->payload};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            const size_t skipped = MIN(sent_bytes, parts[i].size);
            sent_bytes -= skipped;
            if (skipped < parts[i].size)
                pieces[count++] =
                    (struct iovec){(char *)parts[i].bytes + skipped, parts[i].size - skipped};
        }
    }
    return count;
}

static void consume(struct outbox *outbox, size_t size_bytes)
{
    outbox->parcel_bytes -= size_bytes;
    outbox->first_sent_bytes += size_bytes;
    while (!list_is_empty(&outbox->parcels)) {
        const size_t first_bytes = parcel_size_bytes(first_parcel(outbox));
        if (outbox->first_sent_bytes < first_bytes)
            return;
        outbox->first_sent_bytes -= first_bytes;
        remove_first(outbox);
    }
}

ssize_t outbox_send(struct outbox *outbox, struct channel *channel)
{
    if (outbox->open.size > 0)
        seal(outbox, NULL, (struct span){0});
    if (outbox->open.failed)
        return -1;

    struct iovec pieces[MAX_PIECES];
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = gather(outbox, pieces)};
    if (message.msg_iovlen == 0 && !tls_has_unsent(&channel->tls))
        return 0;
    struct descriptor_room room;
    if (outbox->descriptor_count > 0 && first_parcel(outbox)->descriptor >= 0)
        descriptor_enclose(&message, &room, first_parcel(outbox)->descriptor);
    const ssize_t sent_bytes = channel_send(channel, &message);
    if (sent_bytes <= 0)
        return sent_bytes == 0 || channel_was_only_busy() ? 0 : -1;
    close_descriptor(outbox, first_parcel(outbox));
    consume(outbox, (size_t)sent_bytes);
    return sent_bytes;
}
