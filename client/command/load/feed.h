/* One client of a load: its connection, and the mix as requests with the chosen carrier. */
#pragma once

#include "client/command/load/mix.h"

#define FEED_CARRIER_TABLE(ROW) \
    ROW(AUTO, "auto")           \
    ROW(INLINE, "inline") ROW(CHUNKED, "chunked") ROW(SHARED, "shared") ROW(RESIDENT, "resident")

enum feed_carrier {
#define ROW(id, name) FEED_##id,
    FEED_CARRIER_TABLE(ROW)
#undef ROW
};

struct feed_plan {
    const struct mix *mix; /* With its first answers. */
    enum feed_carrier carrier;
    size_t depth;
};

/* Each request in flight has a slot, whose memory takes its outputs if they are
 * large. A zeroed feed is empty. */
struct feed {
    fw_client *client;
    struct feed_entry {
        fw_request **requests; /* One for each slot, or one for all. */
        size_t request_count;
    } * entries;
    size_t entry_count;
    char *own_memory;
};

/* One more, for the answer that is being checked. */
static inline size_t feed_slot_count(size_t depth)
{
    return depth + 1;
}

fw_status feed_parse_carrier(const char *name, enum feed_carrier *carrier, fw_error *error);

/* The caller has set `client`, which feed_free frees too. Call that whatever the status. */
fw_status feed_prepare(struct feed *feed, const struct feed_plan *plan, fw_error *error);
void feed_free(struct feed *feed);

static inline const fw_request *feed_request(const struct feed *feed, size_t entry, size_t slot)
{
    return feed->entries[entry].requests[feed->entries[entry].request_count > 1 ? slot : 0];
}
