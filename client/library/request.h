#pragma once

#include "client/library/builder.h"
#include "client/library/mappings.h"
#include "client/library/outgoing.h"
#include "client/library/response.h"
#include "common/program.h"

struct request_input {
    struct span name;
    struct literal number;     /* LITERAL_NONE for a tensor. */
    struct wire_tensor tensor; /* CARRIER_DATA stands for whichever suits when it is sent. */
};

struct fw_request {
    struct builder builder;
    enum client_method method;
    struct buffer subject;        /* An argument such as "expr" or "name", already packed. */
    struct request_input *inputs; /* A put's tensor is its one input. */
    size_t input_count;
    size_t max_inline_bytes;
    struct wire_target *targets; /* The caller's own memory is a target's `data`. */
    size_t target_count;
};

static inline bool client_request_has_program(const fw_request *request)
{
    return request->method == CALL_EVAL || request->method == CALL_PREPARE;
}

const char *client_method_name(enum client_method method);

fw_request *client_request_hello(struct span token);
fw_request *client_request_with_number(enum client_method method, const char *key, uint64_t number);

/* Makes the response that is to be filled, or reports the first failure in building the request. */
fw_status client_request_new_response(const fw_request *request, fw_response **response,
                                      fw_error *error);

/* Appends a sound request and its chunks, and returns how many of the bytes are the chunks'. */
size_t client_request_pack(const fw_request *request, uint32_t id, const struct mappings *mappings,
                           struct outgoing *out);
