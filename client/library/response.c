/* What callers see of a response. */
#include "client/library/response.h"

#include <stdlib.h>

void fw_response_free(fw_response *response)
{
    if (!response)
        return;
    for (size_t i = 0; i < response->tensor_count; i++) {
        if (response->tensors[i].owns_data)
            free(response->tensors[i].data);
    }
    arena_free(&response->arena);
    free(response);
}

fw_status fw_response_status(const fw_response *response, fw_error *error)
{
    if (response->failure.status != FW_OK)
        *error = response->failure;
    return response->failure.status;
}

uint64_t fw_response_tag(const fw_response *response)
{
    return response->tag;
}

uint64_t fw_response_arrival_ns(const fw_response *response)
{
    return response->arrival_ns;
}

size_t fw_response_tensor_count(const fw_response *response)
{
    return response->failure.status == FW_OK ? response->tensor_count : 0;
}

const fw_tensor *fw_response_tensor(const fw_response *response, size_t index)
{
    return index < fw_response_tensor_count(response) ? &response->tensors[index].tensor : NULL;
}

const char *fw_response_tensor_name(const fw_response *response, size_t index)
{
    return index < fw_response_tensor_count(response) ? response->tensors[index].name.bytes : NULL;
}

size_t fw_response_tensor_name_bytes(const fw_response *response, size_t index)
{
    return index < fw_response_tensor_count(response) ? response->tensors[index].name.size : 0;
}

size_t fw_response_kernel_count(const fw_response *response)
{
    return response->kernel_count;
}

const fw_kernel *fw_response_kernel(const fw_response *response, size_t index)
{
    return index < response->kernel_count ? &response->kernels[index] : NULL;
}

uint64_t fw_response_peak_bytes(const fw_response *response)
{
    return response->peak_bytes;
}

size_t fw_response_counter_count(const fw_response *response)
{
    return response->counter_count;
}

const fw_counter *fw_response_counter(const fw_response *response, size_t index)
{
    return index < response->counter_count ? &response->counters[index] : NULL;
}

size_t fw_response_function_count(const fw_response *response)
{
    return response->function_count;
}

const fw_function *fw_response_function(const fw_response *response, size_t index)
{
    return index < response->function_count ? &response->functions[index] : NULL;
}

const fw_daemon *fw_response_daemon(const fw_response *response)
{
    return response->daemon;
}
