#pragma once

#include "client/include/fusewire.h"

/* As fw_call, and frees the request. `response` may be NULL. */
static inline fw_status client_call_once(fw_client *client, fw_request *request,
                                         fw_response **response, fw_error *error)
{
    fw_response *received;
    const fw_status status = fw_call(client, request, &received, error);
    fw_request_free(request);
    if (response)
        *response = received;
    else
        fw_response_free(received);
    return status;
}
