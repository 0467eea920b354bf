/* A response is made when its request is sent, and filled as the reply and its chunks arrive. */
#pragma once

#include "client/include/fusewire.h"
#include "client/library/method.h"
#include "common/arena.h"
#include "common/list.h"
#include "protocol/message.h"
#include "protocol/tensor.h"

struct response_tensor {
    fw_tensor tensor;
    struct span name; /* Terminated. */
    char *data;       /* NULL if there is none, or no memory for it. */
    bool owns_data;   /* Otherwise it is the caller's, or in the arena. */
    size_t size_bytes, received_bytes;
};

struct fw_response {
    struct list link;
    enum client_method method;
    uint32_t id;
    uint64_t request_end_bytes;
    size_t request_chunks_bytes; /* The last part of that. */
    uint64_t tag;
    uint64_t arrival_ns;
    bool answered;
    size_t unfilled_count; /* Of tensors that await chunks. */

    struct arena arena;
    struct span *destinations; /* For each output: memory from fw_into_tensor, or none. */
    size_t destination_count;
    struct response_tensor *tensors;
    fw_kernel *kernels;
    fw_counter *counters;
    fw_function *functions;
    size_t tensor_count, kernel_count, counter_count, function_count;
    uint64_t peak_bytes;
    uint64_t region;
    fw_daemon *daemon;
    fw_error failure;
};

/* These fail if the daemon broke the protocol. A request that it refused fills `failure`. */
fw_status response_take_reply(fw_response *response, const struct message *reply, fw_error *error);
fw_status response_match_chunk(fw_response *response, const struct wire_chunk *chunk,
                               struct response_tensor **entry, fw_error *error);

/* Appends to a tensor that has room. With NULL bytes, they have been put in place already. */
void response_fill(fw_response *response, struct response_tensor *entry, struct span data);

static inline bool response_is_complete(const fw_response *response)
{
    return response->answered && response->unfilled_count == 0;
}
