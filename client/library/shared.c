/* Tensors in memory that the daemon shares. */
#include "client/library/client.h"
#include "client/library/once.h"
#include "client/library/request.h"
#include "client/library/tensor.h"

static fw_status free_region(fw_client *client, uint64_t region, fw_error *error)
{
    return client_call_once(client, client_request_with_number(CALL_FREE, "region", region), NULL,
                            error);
}

static fw_status allocate(fw_client *client, const fw_tensor *tensor, void **bytes, fw_error *error)
{
    struct tensor_type type;
    TRY(tensor_to_type(tensor, &type, error));
    const size_t size_bytes = MAX(tensor_type_bytes(&type), 1);
    fw_response *response;
    TRY(client_call_once(client, client_request_with_number(CALL_ALLOC, "bytes", size_bytes),
                         &response, error));
    const uint64_t region = response->region;
    fw_response_free(response);

    const fw_status status = mappings_add(
        &client->mappings, region, client->transport.received_descriptor, size_bytes, bytes, error);
    transport_drop_descriptor(&client->transport);
    if (status != FW_OK)
        free_region(client, region, &(fw_error){0});
    return status;
}

void *fw_tensor_alloc(fw_client *client, fw_tensor *tensor, fw_error *error)
{
    void *bytes = NULL;
    if (allocate(client, tensor, &bytes, error) == FW_OK)
        tensor->data = bytes;
    return bytes;
}

fw_status fw_tensor_free(fw_client *client, fw_tensor *tensor, fw_error *error)
{
    if (!tensor || !tensor->data)
        return FW_OK;
    struct mapping *mapping = mappings_find(&client->mappings, tensor->data);
    if (!mapping)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "the tensor's data is not from fw_tensor_alloc on this client");
    /* First the call, which sends whatever is queued and may lie in the mapping. */
    const fw_status status = free_region(client, mapping->region, error);
    mappings_remove(&client->mappings, mapping);
    tensor->data = NULL;
    return status;
}
