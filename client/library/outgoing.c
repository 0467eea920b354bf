#include "client/library/outgoing.h"

/* A write pays for each piece that it is shown, even if the socket has no room for it. */
#define ENOUGH_GATHERED_BYTES (2 * MIB)

static struct span *piece_at(const struct outgoing *outgoing, size_t index)
{
    return (struct span *)outgoing->pieces.bytes + index;
}

static void add_piece(struct outgoing *outgoing, struct span piece)
{
    if (piece.size > 0)
        buffer_append(&outgoing->pieces, &piece, sizeof piece);
}

/* The packed bytes move as they grow, so their pieces have no address. */
static void place_packed(struct outgoing *outgoing)
{
    add_piece(outgoing, (struct span){NULL, outgoing->packed.size - outgoing->placed_bytes});
    outgoing->placed_bytes = outgoing->packed.size;
}

void outgoing_attach(struct outgoing *outgoing, struct span payload)
{
    place_packed(outgoing);
    add_piece(outgoing, payload);
}

/* Makes the buffers end where the last commit did. */
static void cut_back(struct outgoing *outgoing)
{
    outgoing->packed.size = outgoing->placed_bytes = outgoing->committed.packed_bytes;
    outgoing->pieces.size = outgoing->committed.piece_count * sizeof(struct span);
    outgoing->packed.failed = outgoing->pieces.failed = false;
}

fw_status outgoing_commit(struct outgoing *outgoing, fw_error *error)
{
    place_packed(outgoing);
    if (outgoing->packed.failed || outgoing->pieces.failed) {
        cut_back(outgoing);
        return error_no_memory(error);
    }
    struct outgoing_position *committed = &outgoing->committed;
    committed->packed_bytes = outgoing->packed.size;
    while (committed->piece_count < outgoing->pieces.size / sizeof(struct span))
        outgoing->total_bytes += piece_at(outgoing, committed->piece_count++)->size;
    return FW_OK;
}

size_t outgoing_gather(const struct outgoing *outgoing, struct iovec *pieces, size_t most_pieces)
{
    const size_t count =
        MIN(outgoing->committed.piece_count - outgoing->sent.piece_count, most_pieces);
    char *packed = outgoing->packed.bytes + outgoing->sent.packed_bytes;
    const size_t enough_bytes = outgoing->gap_start_bytes > outgoing->sent_bytes
                                    ? outgoing->gap_start_bytes - outgoing->sent_bytes
                                    : ENOUGH_GATHERED_BYTES;
    size_t i = 0;
    for (size_t total_bytes = 0; i < count && total_bytes < enough_bytes; i++) {
        const struct span *piece = piece_at(outgoing, outgoing->sent.piece_count + i);
        pieces[i] = (struct iovec){piece->bytes ? (char *)piece->bytes : packed, piece->size};
        packed += piece->bytes ? 0 : piece->size;
        total_bytes += piece->size;
    }
    return i;
}

static void drop_sent(struct outgoing *outgoing)
{
    const struct outgoing_position sent = outgoing->sent;
    struct outgoing_position *rest = &outgoing->committed;
    rest->packed_bytes -= sent.packed_bytes;
    rest->piece_count -= sent.piece_count;
    memmove(outgoing->packed.bytes, outgoing->packed.bytes + sent.packed_bytes, rest->packed_bytes);
    memmove(outgoing->pieces.bytes, piece_at(outgoing, sent.piece_count),
            rest->piece_count * sizeof(struct span));
    outgoing->sent = (struct outgoing_position){0};
    cut_back(outgoing);
}

void outgoing_consume(struct outgoing *outgoing, size_t size_bytes)
{
    if (outgoing->sent_bytes + size_bytes == outgoing->gap_start_bytes)
        size_bytes += outgoing->gap_end_bytes - outgoing->gap_start_bytes;
    outgoing->sent_bytes += size_bytes;
    while (size_bytes > 0) {
        struct span *piece = piece_at(outgoing, outgoing->sent.piece_count);
        const size_t step = MIN(size_bytes, piece->size);
        if (piece->bytes)
            piece->bytes += step;
        else
            outgoing->sent.packed_bytes += step;
        piece->size -= step;
        size_bytes -= step;
        outgoing->sent.piece_count += piece->size == 0;
    }
    if (2 * outgoing->sent.piece_count > outgoing->committed.piece_count)
        drop_sent(outgoing);
}

void outgoing_skip_after_payload(struct outgoing *outgoing, uint64_t end_bytes)
{
    const struct span *piece = piece_at(outgoing, outgoing->sent.piece_count);
    outgoing->gap_start_bytes = outgoing->sent_bytes + piece->size;
    while (!piece->bytes)
        outgoing->gap_start_bytes += (++piece)->size;
    outgoing->gap_end_bytes = end_bytes;
}

void outgoing_free(struct outgoing *outgoing)
{
    buffer_free(&outgoing->packed);
    buffer_free(&outgoing->pieces);
}
