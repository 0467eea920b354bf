/* The requests in flight, each as the response that it will get. A response lands once it is
 * complete and its request has been sent to the end, since until then the caller's data is read. */
#pragma once

#include "client/library/response.h"
#include "protocol/limits.h"

struct flights {
    fw_response *by_id[WIRE_MAX_IN_FLIGHT];
    uint32_t free_ids[WIRE_MAX_IN_FLIGHT];
    size_t free_id_count;
    struct list unsent;   /* Oldest first. */
    struct list landed;   /* For fw_receive. */
    fw_response *awaited; /* By fw_call, and so kept out of `landed`. NULL again once it lands. */
};

void flights_init(struct flights *flights);
void flights_free(struct flights *flights);

/* These two need a free id. The request ends `end_bytes` into the stream. */
uint32_t flights_next_id(const struct flights *flights);
void flights_add(struct flights *flights, fw_response *response, uint64_t end_bytes);

fw_status flights_find(const struct flights *flights, uint32_t id, fw_response **response,
                       fw_error *error);

/* Each lands the responses that waited for nothing else. */
void flights_note_sent(struct flights *flights, uint64_t sent_bytes);
void flights_note_received(struct flights *flights, fw_response *response);

/* NULL if none has landed. */
fw_response *flights_take(struct flights *flights);
