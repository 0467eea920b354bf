#include "client/command/load/feed.h"

#include <stdlib.h>

#include "client/library/once.h"
#include "common/pages.h"

#define ALIGNMENT 64

/* Below this, the library's own allocation of an output costs little. Above it, fresh pages would
 * be measured along with the daemon. */
#define LARGE_OUTPUT_BYTES (64 * KIB)

/* Over a socket, only one answer at a time need be in memory, so slots are not worth more. */
#define MAX_OWN_BYTES (2 * GIB)

/* Where a client's tensors go. */
struct layout {
    char *next_input; /* NULL unless they are shared. */
    char *slots;      /* NULL if the library allocates the outputs. */
    size_t slot_bytes;
};

fw_status feed_parse_carrier(const char *name, enum feed_carrier *carrier, fw_error *error)
{
#define ROW(id, text) text,
    static const char *const names[] = {FEED_CARRIER_TABLE(ROW)};
#undef ROW
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *carrier = (enum feed_carrier)i;
        if (strcmp(name, names[i]) == 0)
            return FW_OK;
    }
#define ROW(id, text) " " text
    return error_set(error, FW_INVALID_ARGUMENT,
                     "--carrier cannot be %s; these are the carriers:%s", quote(span_of(name)).text,
                     FEED_CARRIER_TABLE(ROW));
#undef ROW
}

static size_t padded_bytes(const fw_tensor *tensor)
{
    const size_t size_bytes = fw_tensor_bytes(tensor);
    return ROUND_UP(size_bytes, ALIGNMENT);
}

static size_t slot_bytes(const struct mix_entry *entry)
{
    const size_t count = fw_response_tensor_count(entry->first_answer);
    return entry->received_bytes > LARGE_OUTPUT_BYTES
               ? ROUND_UP(entry->received_bytes, ALIGNMENT) + count * ALIGNMENT
               : 0;
}

static fw_status lay_out(struct feed *feed, const struct feed_plan *plan, struct layout *layout,
                         fw_error *error)
{
    size_t input_bytes = 0;
    for (size_t i = 0; i < plan->mix->count; i++) {
        const struct mix_entry *entry = &plan->mix->entries[i];
        input_bytes += entry->job.sent_bytes + entry->job.input_count * ALIGNMENT;
        layout->slot_bytes = MAX(layout->slot_bytes, slot_bytes(entry));
    }
    const size_t output_bytes = layout->slot_bytes * feed_slot_count(plan->depth);
    if (plan->carrier == FEED_SHARED) {
        fw_tensor all = {FW_UINT8, 1, {(int64_t)(output_bytes + input_bytes)}, NULL};
        layout->slots = fw_tensor_alloc(feed->client, &all, error);
        if (!layout->slots)
            return error->status;
        layout->next_input = layout->slots + output_bytes;
    } else if (output_bytes > 0 && output_bytes <= MAX_OWN_BYTES) {
        layout->slots = feed->own_memory = pages_allocate(output_bytes, ALIGNMENT);
        if (!layout->slots)
            return error_no_memory(error);
    }
    return FW_OK;
}

static fw_status make_resident(fw_client *client, struct operand *operand, const char *name,
                               fw_error *error)
{
    fw_request *put = fw_request_put(name, &operand->array.tensor);
    *operand = (struct operand){.kind = OPERAND_RESIDENT, .resident = name};
    return client_call_once(client, put, NULL, error);
}

static fw_status add_input(const struct feed *feed, const struct feed_plan *plan, size_t entry,
                           size_t input, struct layout *layout, fw_error *error)
{
    const struct job_input *given = &plan->mix->entries[entry].job.inputs[input];
    struct operand operand = given->operand;
    fw_tensor *tensor = &operand.array.tensor;
    char name[sizeof "18446744073709551615.18446744073709551615"];
    snprintf(name, sizeof name, "%zu.%zu", entry, input);

    if (tensor->data && layout->next_input) {
        tensor->data = memcpy(layout->next_input, tensor->data, fw_tensor_bytes(tensor));
        layout->next_input += padded_bytes(tensor);
    } else if (tensor->data && plan->carrier == FEED_RESIDENT) {
        TRY(make_resident(feed->client, &operand, name, error));
    }
    for (size_t slot = 0; slot < feed->entries[entry].request_count; slot++)
        job_bind(feed->entries[entry].requests[slot], given->name, &operand);
    return FW_OK;
}

static void add_outputs(fw_request *request, const fw_response *answer, const char *slot)
{
    for (size_t i = 0; i < fw_response_tensor_count(answer); i++) {
        fw_tensor output = *fw_response_tensor(answer, i);
        output.data = slot;
        fw_into_tensor(request, &output);
        slot += padded_bytes(&output);
    }
}

static fw_status add_entry(struct feed *feed, const struct feed_plan *plan, struct layout *layout,
                           fw_error *error)
{
    const size_t index = feed->entry_count++;
    const struct mix_entry *entry = &plan->mix->entries[index];
    const bool uses_slots = layout->slots && slot_bytes(entry) > 0;
    const size_t count = uses_slots ? feed_slot_count(plan->depth) : 1;
    fw_request **requests = calloc(count, sizeof(fw_request *));
    if (!requests)
        return error_no_memory(error);
    feed->entries[index] = (struct feed_entry){requests, count};

    for (size_t slot = 0; slot < count; slot++) {
        requests[slot] = fw_request_eval(entry->job.expression);
        if (plan->carrier == FEED_INLINE || plan->carrier == FEED_CHUNKED)
            fw_request_limit_inline(requests[slot], plan->carrier == FEED_INLINE ? SIZE_MAX : 0);
        if (uses_slots)
            add_outputs(requests[slot], entry->first_answer,
                        layout->slots + slot * layout->slot_bytes);
    }
    for (size_t input = 0; input < entry->job.input_count; input++)
        TRY(add_input(feed, plan, index, input, layout, error));
    return FW_OK;
}

fw_status feed_prepare(struct feed *feed, const struct feed_plan *plan, fw_error *error)
{
    struct layout layout = {0};
    TRY(lay_out(feed, plan, &layout, error));
    feed->entries = calloc(plan->mix->count, sizeof *feed->entries);
    if (!feed->entries)
        return error_no_memory(error);
    while (feed->entry_count < plan->mix->count)
        TRY(add_entry(feed, plan, &layout, error));
    return FW_OK;
}

void feed_free(struct feed *feed)
{
    fw_client_free(feed->client);
    for (struct feed_entry *entry = feed->entries;
         entry && entry < feed->entries + feed->entry_count; entry++) {
        for (size_t slot = 0; slot < entry->request_count; slot++)
            fw_request_free(entry->requests[slot]);
        free(entry->requests);
    }
    free(feed->entries);
    free(feed->own_memory);
}
