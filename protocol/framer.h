/* Finds where each MessagePack message ends, without unpacking it.
 *
 * msgpack-c allocates from declared counts, so only what the framer has passed may be unpacked.
 * A zeroed framer is ready. It resumes where it stopped, so the work is linear in the number of
 * values however the bytes are split. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "protocol/limits.h"

struct framer {
    bool reads_stranger;    /* The caller sets it for the lower limit on a message. */
    uint64_t last_value_at; /* Where the value that was begun last starts. */
    uint64_t scanned_bytes; /* Past the bytes at hand while a string or a bin is arriving. */
    uint64_t values;        /* Begun so far. */
    uint64_t owed;          /* Declared by arrays and maps, and not yet begun. */
    uint32_t depth;         /* As of the last container that was entered. */
    uint64_t owed_outside[WIRE_MAX_DEPTH]; /* `owed` falls to this as each container closes. */
};

/* `bytes` starts where the message does, and holds all that earlier calls were given. Sets
 * `*message_bytes` to the message's size, leaving the framer ready for the next, or to 0 when
 * more must arrive. FW_RESOURCE_EXHAUSTED means that the message breaks a limit; any other failure
 * means that the bytes are not MessagePack. */
fw_status framer_scan(struct framer *framer, struct span bytes, size_t *message_bytes,
                      fw_error *error);

/* Passes over a message that broke a limit, without the caller having to keep it: the first
 * `*dropped_bytes` must be left out of the next call. Once `*ended`, scanning can resume. */
fw_status framer_skip(struct framer *framer, struct span bytes, size_t *dropped_bytes, bool *ended,
                      fw_error *error);

/* The size of the bin 32 that ends the message being scanned, once its header has been
 * passed, or else 0. `bytes` is as for framer_scan. */
size_t framer_last_payload_bytes(const struct framer *framer, struct span bytes);

/* Forgets the message being scanned. */
void framer_restart(struct framer *framer);

/* The start of a request, read without unpacking it. */
struct request_head {
    uint32_t id;
    struct span rest; /* Empty unless the request has as many items as it should. */
};

/* False if there is no id. */
bool framer_peek_request(struct span bytes, struct request_head *head);
