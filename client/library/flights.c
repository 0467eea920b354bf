#include "client/library/flights.h"

#include "common/clock.h"

void flights_init(struct flights *flights)
{
    *flights = (struct flights){0};
    list_init(&flights->unsent);
    list_init(&flights->landed);
    for (uint32_t id = WIRE_MAX_IN_FLIGHT; id-- > 0;)
        flights->free_ids[flights->free_id_count++] = id;
}

void flights_free(struct flights *flights)
{
    for (size_t id = 0; id < WIRE_MAX_IN_FLIGHT; id++)
        fw_response_free(flights->by_id[id]);
    for (fw_response *response; (response = flights_take(flights));)
        fw_response_free(response);
}

uint32_t flights_next_id(const struct flights *flights)
{
    return flights->free_ids[flights->free_id_count - 1];
}

void flights_add(struct flights *flights, fw_response *response, uint64_t end_bytes)
{
    response->id = flights->free_ids[--flights->free_id_count];
    response->request_end_bytes = end_bytes;
    flights->by_id[response->id] = response;
    list_append(&flights->unsent, &response->link);
}

fw_status flights_find(const struct flights *flights, uint32_t id, fw_response **response,
                       fw_error *error)
{
    *response = id < WIRE_MAX_IN_FLIGHT ? flights->by_id[id] : NULL;
    return *response ? FW_OK : error_set(error, FW_INTERNAL, "request %u is not in flight", id);
}

void flights_note_received(struct flights *flights, fw_response *response)
{
    const bool is_sent = list_is_empty(&response->link);
    if (!is_sent || !response_is_complete(response))
        return;
    response->arrival_ns = clock_now_ns();
    flights->by_id[response->id] = NULL;
    flights->free_ids[flights->free_id_count++] = response->id;
    if (response == flights->awaited)
        flights->awaited = NULL;
    else
        list_append(&flights->landed, &response->link);
}

void flights_note_sent(struct flights *flights, uint64_t sent_bytes)
{
    while (!list_is_empty(&flights->unsent) &&
           LIST_FIRST_ITEM(&flights->unsent, fw_response, link)->request_end_bytes <= sent_bytes)
        flights_note_received(flights, LIST_SHIFT_ITEM(&flights->unsent, fw_response, link));
}

fw_response *flights_take(struct flights *flights)
{
    struct list *landed = &flights->landed;
    return list_is_empty(landed) ? NULL : LIST_SHIFT_ITEM(landed, fw_response, link);
}
