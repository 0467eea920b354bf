/* Bytes that wait to be sent: packed headers, with the caller's payloads between them and never
 * copied. A zeroed one is empty and ready. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "common/buffer.h"
#include "common/error.h"

struct outgoing {
    struct buffer packed;
    struct buffer pieces; /* Of struct span. One without bytes is the next part of `packed`. */

    /* How far into the two buffers things have been sent, and have been committed. */
    struct outgoing_position {
        size_t packed_bytes;
        size_t piece_count;
    } sent, committed;
    size_t placed_bytes; /* How much of `packed` the pieces cover. */

    uint64_t total_bytes; /* Of all that was ever committed. */
    uint64_t sent_bytes;
    uint64_t gap_start_bytes, gap_end_bytes; /* What lies between counts as sent, once reached. */
};

/* Places a payload after what has been packed so far. */
void outgoing_attach(struct outgoing *outgoing, struct span payload);

/* Queues what was packed and attached since the last commit. A failure drops just that. */
fw_status outgoing_commit(struct outgoing *outgoing, fw_error *error);

static inline bool outgoing_is_empty(const struct outgoing *outgoing)
{
    return outgoing->sent_bytes == outgoing->total_bytes;
}

/* Lists the first of the queued bytes, and returns how many pieces that took. */
size_t outgoing_gather(const struct outgoing *outgoing, struct iovec *pieces, size_t most_pieces);
void outgoing_consume(struct outgoing *outgoing, size_t size_bytes);

/* Leaves out what follows the next payload, up to a place in the stream where a payload ends. */
void outgoing_skip_after_payload(struct outgoing *outgoing, uint64_t end_bytes);

void outgoing_free(struct outgoing *outgoing);
