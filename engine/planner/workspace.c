/* Lays temporaries out in one block, first fit, reusing the space of those no longer needed. */
#include "engine/planner/passes.h"

/* Whole cache lines, so that a temporary's rows are aligned as well as an input's. */
#define TEMPORARY_ALIGNMENT 256

struct temporary {
    size_t offset_bytes;
    size_t size_bytes; /* 0 until it has been placed. */
    size_t last_kernel;
    struct temporary *next_alive; /* By offset. */
};

/* Returns false if the end of the temporary cannot be counted in a size_t. */
static bool place_temporary(struct temporary **alive, struct temporary *temporary, size_t kernel)
{
    size_t end = 0;
    for (; *alive; alive = &(*alive)->next_alive) {
        while (*alive && (*alive)->last_kernel < kernel)
            *alive = (*alive)->next_alive;
        if (!*alive || (*alive)->offset_bytes - end >= temporary->size_bytes)
            break;
        end = (*alive)->offset_bytes + (*alive)->size_bytes;
    }
    temporary->offset_bytes = end;
    temporary->next_alive = *alive;
    *alive = temporary;
    return end + temporary->size_bytes <= SIZE_MAX / 2;
}

fw_status lay_out_workspace(struct planner *planner)
{
    struct temporary *by_id =
        ARENA_NEW(&planner->scratch, struct temporary, planner->temporary_count);
    if (!by_id)
        return error_no_memory(planner->error);
    for (size_t k = 0; k < planner->kernel_count; k++) {
        const struct kernel *kernel = planner->kernels[k];
        for (int i = 0; i < kernel->buffer_count; i++)
            if (kernel->buffers[i].place.kind == PLACE_WORKSPACE)
                by_id[kernel->buffers[i].place.at].last_kernel = k;
    }

    struct plan *plan = planner->plan;
    struct temporary *alive = NULL;
    for (size_t k = 0; k < planner->kernel_count; k++) {
        TRY(planner_check(planner));
        for (int i = 0; i < planner->kernels[k]->buffer_count; i++) {
            struct kernel_buffer *buffer = &planner->kernels[k]->buffers[i];
            if (buffer->place.kind != PLACE_WORKSPACE)
                continue;
            struct temporary *temporary = &by_id[buffer->place.at];
            if (temporary->size_bytes == 0) {
                const size_t size_bytes = (size_t)buffer->count * fw_dtype_size(buffer->dtype);
                temporary->size_bytes = ROUND_UP(size_bytes, TEMPORARY_ALIGNMENT);
                if (!place_temporary(&alive, temporary, k))
                    return error_too_large(planner->error);
                plan->workspace_bytes =
                    MAX(plan->workspace_bytes, temporary->offset_bytes + temporary->size_bytes);
            }
            buffer->place.at = temporary->offset_bytes;
        }
    }
    return FW_OK;
}
