#include <stdlib.h>

#include "engine/runtime/runtime.h"

fw_status tensor_create(struct tenant *tenant, struct stream *stream,
                        const struct tensor_type *type, struct tensor **tensor, fw_error *error)
{
    struct tensor *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(error);
    *created = (struct tensor){.references = 1, .tenant = tenant, .type = *type};

    struct backend *backend = tenant->engine->backend;
    const size_t size_bytes = padded_size(tensor_type_bytes(type));
    fw_status status = FW_OK;
    if (size_bytes > 0)
        status = backend->functions->allocate(backend, stream, size_bytes, &created->memory, error);
    if (status == FW_OK)
        *tensor = created;
    else
        free(created);
    return status;
}

void tensor_destroy(struct tensor *tensor)
{
    struct backend *backend = tensor->tenant->engine->backend;
    if (tensor->memory)
        backend->functions->free(backend, tensor->memory);
    free(tensor);
}

fw_status tensor_new(struct tenant *tenant, const struct tensor_type *type, struct tensor **tensor,
                     fw_error *error)
{
    struct engine *engine = tenant->engine;
    const size_t size_bytes = padded_size(tensor_type_bytes(type));
    TRY(engine_check_alive(engine, error));
    TRY(budget_take(&tenant->share, size_bytes, error));
    const fw_status status = tensor_create(tenant, NULL, type, tensor, error);
    if (status != FW_OK)
        budget_release(&tenant->share, size_bytes, 0);
    return engine_observe(engine, status);
}

struct tensor *tensor_retain(struct tensor *tensor)
{
    tensor->references++;
    return tensor;
}

void tensor_release(struct tensor *tensor)
{
    if (!tensor || --tensor->references > 0)
        return;
    struct budget_share *share = &tensor->tenant->share;
    const size_t size_bytes = padded_size(tensor_type_bytes(&tensor->type));
    tensor_destroy(tensor);
    budget_release(share, size_bytes, 0);
}

const struct tensor_type *tensor_type(const struct tensor *tensor)
{
    return &tensor->type;
}

size_t tensor_reference_count(const struct tensor *tensor)
{
    return tensor->references;
}

void tensor_count_name(struct tensor *tensor, int change)
{
    if (tensor)
        tensor->names += change;
}

size_t tensor_name_count(const struct tensor *tensor)
{
    return (size_t)tensor->names;
}
