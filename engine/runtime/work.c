#include "engine/runtime/work.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/runtime/ring.h"

/* A kernel reaches across the bus a few bytes at a time, so beyond this a copy is worth its call.
 */
#define MAX_MAPPED_BUFFER_BYTES (64 * KIB)
#define MAX_MAPPED_READ_BYTES (2 * MAX_MAPPED_BUFFER_BYTES)

/* About a microsecond. */
#define TRIFLING_SHIFTS (1.0 / 2000)

/* Leaves room for padding and for a fault. */
#define MAX_MAPPED_RUN_BYTES (ROOM_MAPPED_BYTES / 2)

static fw_status reserve_bindings(struct work *work, size_t count, fw_error *error)
{
    if (count > work->capacity) {
        work_free(work);
        work->bindings = malloc(count * sizeof *work->bindings);
        work->addresses = malloc(count * sizeof *work->addresses);
        if (!work->bindings || !work->addresses)
            return error_no_memory(error);
        work->capacity = count;
    }
    return FW_OK;
}

static void count_copy(struct work *work, size_t index)
{
    const size_t size_bytes = work->bindings[index].size_bytes;
    work->copied_bytes += size_bytes;
    work->uploaded_bytes += index < work->input_count ? size_bytes : 0;
    work->is_long |= work_copy_shifts(work->copied_bytes) > 1;
}

static void add_binding(struct work *work, struct binding binding, void *address)
{
    work->bindings[work->binding_count] = binding;
    work->addresses[work->binding_count] = address;
    if (binding.route == ROUTE_COPIED)
        count_copy(work, work->binding_count);
    work->binding_count++;
}

/* Saturates, since a thousand outputs of the largest size overflow. */
static void claim(struct work *work, size_t size_bytes)
{
    if (__builtin_add_overflow(work->claim_bytes, padded_size(size_bytes), &work->claim_bytes))
        work->claim_bytes = SIZE_MAX;
}

static size_t mapped_size(const struct binding *binding)
{
    return ROUND_UP(binding->size_bytes, RING_ALIGNMENT);
}

static bool is_in_room(const struct binding *binding)
{
    return binding->route == ROUTE_MAPPED || binding->route == ROUTE_MIRRORED;
}

/* `input` is NULL for an output. */
static enum route choose_route(const struct work *work, const struct backend *backend,
                               const struct binding *binding, const struct plan_input *input)
{
    const size_t size_bytes = binding->size_bytes;
    if (size_bytes <= MAX_MAPPED_BUFFER_BYTES &&
        work->mapped_bytes + size_bytes <= MAX_MAPPED_RUN_BYTES) {
        const bool is_read_often = input && input->read_bytes > MAX_MAPPED_READ_BYTES;
        return is_read_often && !backend->shares_host_memory ? ROUTE_MIRRORED : ROUTE_MAPPED;
    }
    if (!backend->shares_host_memory || (uintptr_t)binding->host % PLAN_BUFFER_ALIGNMENT != 0)
        return ROUTE_COPIED;
    /* Kernels may read the padding after a buffer, and count on an index staying as they checked
     * it. */
    const bool needs_copy = input && (padded_size(size_bytes) != size_bytes || binding->is_pinned);
    return needs_copy ? ROUTE_COPIED : ROUTE_NONE;
}

static void bind_host(struct work *work, const struct backend *backend,
                      const struct operand *operand, size_t size_bytes,
                      const struct plan_input *input)
{
    struct binding binding = {
        .host = operand->host, .is_pinned = operand->is_pinned, .size_bytes = size_bytes};
    if (size_bytes > 0)
        binding.route = choose_route(work, backend, &binding, input);
    add_binding(work, binding, binding.route == ROUTE_NONE ? binding.host : NULL);
    work->needs_mirror |= binding.route == ROUTE_MIRRORED;
    if (is_in_room(&binding))
        work->mapped_bytes += mapped_size(&binding);
    else
        claim(work, size_bytes);
}

static void bind_input(struct work *work, const struct backend *backend,
                       const struct plan_input *input, const struct operand *operand)
{
    if (!input->is_used)
        add_binding(work, (struct binding){0}, NULL);
    else if (operand->tensor)
        add_binding(work, (struct binding){0}, operand->tensor->memory);
    else
        bind_host(work, backend, operand, input->size_bytes, input);
}

static void bind_kept(struct work *work, size_t size_bytes)
{
    add_binding(work, (struct binding){.route = ROUTE_KEPT, .size_bytes = size_bytes}, NULL);
    claim(work, size_bytes);
    work->kept_bytes += padded_size(size_bytes);
}

static void bind_output(struct work *work, const struct backend *backend,
                        const struct tensor_type *type, const struct operand *operand)
{
    const size_t size_bytes = tensor_type_bytes(type);
    if (operand->host)
        bind_host(work, backend, operand, size_bytes, NULL);
    else
        bind_kept(work, size_bytes);
}

static fw_status bind_hidden_input(struct work *work, const struct backend *backend,
                                   const struct plan_input *input, fw_error *error)
{
    if (!input->table && getentropy(&work->entropy, sizeof work->entropy) != 0)
        return error_set(error, FW_INTERNAL, "the system gives no random bytes");
    const struct operand operand = {.host = input->table ? (void *)input->table : &work->entropy};
    bind_input(work, backend, input, &operand);
    return FW_OK;
}

/* Kernels write it only when a run fails, so it is never worth a copy. */
static void bind_fault(struct work *work)
{
    const struct binding binding = {
        .route = ROUTE_MAPPED, .host = (char *)&work->fault, .size_bytes = sizeof work->fault};
    add_binding(work, binding, NULL);
    work->mapped_bytes += mapped_size(&binding);
}

static void leave_room(struct work *work)
{
    for (size_t i = 0; i < work->binding_count; i++) {
        if (is_in_room(&work->bindings[i])) {
            work->bindings[i].route = ROUTE_COPIED;
            count_copy(work, i);
            claim(work, work->bindings[i].size_bytes);
        }
    }
    work->mapped_bytes = 0;
    work->needs_mirror = false;
}

static size_t counters_bytes(const struct plan *plan)
{
    return plan->counter_count * sizeof(uint32_t);
}

/* A long run's counters follow it. */
static size_t own_workspace_bytes(const struct work *work)
{
    const struct plan *plan = work->plan;
    if (work->is_long)
        return padded_size(plan->workspace_bytes) + counters_bytes(plan);
    return plan->workspace_bytes > ROOM_WORKSPACE_BYTES ? plan->workspace_bytes : 0;
}

fw_status work_describe_run(struct work *work, const struct backend *backend,
                            const struct plan *plan, const struct operand *inputs,
                            struct operand *outputs, fw_error *error)
{
    TRY(reserve_bindings(work, plan->input_count + plan->output_count + 1, error));
    work->plan = plan;
    work->outputs = outputs;
    work->input_count = plan->input_count;
    work->step_count = plan->step_count;
    for (size_t i = 0; i < plan->given_input_count; i++)
        bind_input(work, backend, &plan->inputs[i], &inputs[i]);
    for (size_t i = plan->given_input_count; i < plan->input_count; i++)
        TRY(bind_hidden_input(work, backend, &plan->inputs[i], error));
    for (size_t i = 0; i < plan->output_count; i++)
        bind_output(work, backend, &plan->outputs[i], &outputs[i]);
    if (plan->check_count > 0)
        bind_fault(work);
    double cost = 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        cost += step->cost;
        work->has_unbroken_step |= step->cost > backend->shift_cost && step->portions.blocks == 0;
        work->step_shifts += work_step_shifts(step, backend);
    }
    work->is_long |= work->step_shifts > 1;
    if (work->is_long)
        leave_room(work);

    const bool fits_room = !work->is_long && plan->workspace_bytes <= ROOM_WORKSPACE_BYTES;
    if (fits_room)
        work->room_workspace_bytes = ROUND_UP(plan->workspace_bytes, RING_ALIGNMENT);
    else
        claim(work, own_workspace_bytes(work));
    work->is_light = plan->batch_runs > 0 && fits_room && work->copied_bytes == 0 &&
                     2 * plan->cost <= backend->batch_cost;
    work->is_trifling = work->is_light && cost <= TRIFLING_SHIFTS * backend->shift_cost;
    return FW_OK;
}

fw_status work_describe_transfer(struct work *work, const struct transfer *transfer,
                                 fw_error *error)
{
    const size_t tensor_bytes = tensor_type_bytes(&transfer->tensor->type);
    if (transfer->offset_bytes > tensor_bytes ||
        transfer->size_bytes > tensor_bytes - transfer->offset_bytes)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "%zu bytes at offset %zu lie outside a tensor of %zu bytes",
                         transfer->size_bytes, transfer->offset_bytes, tensor_bytes);
    if (transfer->size_bytes == 0)
        return FW_OK;
    TRY(reserve_bindings(work, 1, error));
    const struct binding binding = {.route = ROUTE_COPIED,
                                    .is_pinned = transfer->is_pinned,
                                    .host = transfer->host,
                                    .size_bytes = transfer->size_bytes};
    work->input_count = transfer->is_upload ? 1 : 0;
    add_binding(work, binding, (char *)transfer->tensor->memory + transfer->offset_bytes);
    return FW_OK;
}

/* Device memory needs no staging, so it is sent as an upload from pinned memory is. */
static void bind_device_copy(struct work *work, const struct tensor *from, void *to)
{
    const size_t size_bytes = tensor_type_bytes(&from->type);
    const struct binding binding = {.route = size_bytes > 0 ? ROUTE_COPIED : ROUTE_NONE,
                                    .is_pinned = true,
                                    .host = from->memory,
                                    .size_bytes = size_bytes};
    work->input_count++;
    add_binding(work, binding, to);
}

fw_status work_describe_clone(struct work *work, struct tensor *original, struct operand *copy,
                              fw_error *error)
{
    TRY(reserve_bindings(work, 2, error));
    work->original = tensor_retain(original);
    work->outputs = copy;
    bind_device_copy(work, original, NULL);
    bind_kept(work, tensor_type_bytes(&original->type));
    return FW_OK;
}

fw_status work_describe_patches(struct work *work, const struct patch *patches, size_t count,
                                fw_error *error)
{
    TRY(reserve_bindings(work, count, error));
    work->is_patch = true;
    for (const struct patch *patch = patches; patch < patches + count; patch++) {
        if (patch->from->memory)
            bind_device_copy(work, patch->from, (char *)patch->to->memory + patch->offset_bytes);
    }
    return FW_OK;
}

static fw_status allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                          void **address, fw_error *error)
{
    void *memory;
    TRY(backend->functions->allocate(backend, stream, padded_size(size_bytes), &memory, error));
    *address = memory;
    return FW_OK;
}

static void place_in_room(struct work *work, size_t index, struct room *room)
{
    const struct binding *binding = &work->bindings[index];
    if (index < work->input_count || binding->host == (char *)&work->fault)
        memcpy(room->mapped, binding->host, binding->size_bytes);
    work->addresses[index] = binding->route == ROUTE_MAPPED ? room->mapped : room->mirror;
    room->mapped += mapped_size(binding);
    room->mirror += mapped_size(binding);
}

static fw_status place_clone(struct work *work, struct tenant *tenant, struct stream *stream,
                             fw_error *error)
{
    struct tensor **copy = &work->bindings[work->input_count].kept;
    TRY(tensor_create(tenant, stream, &work->original->type, copy, error));
    work->addresses[0] = (*copy)->memory;
    return FW_OK;
}

/* Where kernels report a fault, or NULL if they check nothing. */
static struct plan_fault *work_fault(const struct work *work)
{
    return work->plan && work->plan->check_count > 0 ? work->addresses[work->binding_count - 1]
                                                     : NULL;
}

/* A room comes with these cleared. */
static fw_status clear_own_words(struct work *work, struct backend *backend, struct stream *stream,
                                 fw_error *error)
{
    if (work_fault(work))
        TRY(backend->functions->zero(stream, work_fault(work), sizeof work->fault, error));
    if (work->plan->counter_count == 0)
        return FW_OK;
    work->counters =
        (uint32_t *)((char *)work->workspace + padded_size(work->plan->workspace_bytes));
    return backend->functions->zero(stream, work->counters, counters_bytes(work->plan), error);
}

fw_status work_place(struct work *work, struct tenant *tenant, struct stream *stream,
                     struct room *room, fw_error *error)
{
    if (!work->plan)
        return work->original ? place_clone(work, tenant, stream, error) : FW_OK;

    struct backend *backend = tenant->engine->backend;
    for (size_t i = 0; i < work->binding_count; i++) {
        struct binding *binding = &work->bindings[i];
        if (is_in_room(binding)) {
            place_in_room(work, i, room);
        } else if (binding->route == ROUTE_COPIED) {
            TRY(allocate(backend, stream, binding->size_bytes, &work->addresses[i], error));
        } else if (binding->route == ROUTE_KEPT) {
            const struct tensor_type *type = &work->plan->outputs[i - work->input_count];
            TRY(tensor_create(tenant, stream, type, &binding->kept, error));
            work->addresses[i] = binding->kept->memory;
        }
    }

    work->counters = room->counters;
    room->counters += work->plan->counter_count;
    work->workspace = room->workspace;
    room->workspace += work->room_workspace_bytes;
    if (own_workspace_bytes(work) > 0) {
        TRY(allocate(backend, stream, own_workspace_bytes(work), &work->workspace, error));
        work->owns_workspace = true;
    }
    return work->is_long ? clear_own_words(work, backend, stream, error) : FW_OK;
}

void work_bind(const struct work *work, const struct step *step, void *arguments)
{
    const struct plan_memory memory = {
        .inputs = work->addresses,
        .outputs = work->addresses + work->input_count,
        .workspace = work->workspace,
        .counters = work->counters,
        .fault = work_fault(work),
    };
    step_bind(step, &memory, arguments);
}

fw_status work_deliver(struct work *work, fw_error *error)
{
    if (work_fault(work))
        TRY(plan_check_fault(work->plan, work->is_long ? &work->fault : work_fault(work), error));
    for (size_t i = work->input_count; i < work->binding_count; i++) {
        struct binding *binding = &work->bindings[i];
        if (binding->route == ROUTE_MAPPED) {
            memcpy(binding->host, work->addresses[i], binding->size_bytes);
        } else if (binding->route == ROUTE_KEPT) {
            work->outputs[i - work->input_count].tensor = binding->kept;
            binding->kept = NULL;
        }
    }
    return FW_OK;
}

void work_end(struct work *work, struct backend *backend)
{
    for (size_t i = 0; i < work->binding_count; i++) {
        if (work->bindings[i].kept)
            tensor_destroy(work->bindings[i].kept);
        else if (work->plan && work->bindings[i].route == ROUTE_COPIED && work->addresses[i])
            backend->functions->free(backend, work->addresses[i]);
    }
    if (work->owns_workspace)
        backend->functions->free(backend, work->workspace);
    tensor_release(work->original);
    *work = (struct work){
        .bindings = work->bindings, .addresses = work->addresses, .capacity = work->capacity};
}

void work_free(struct work *work)
{
    free(work->bindings);
    free(work->addresses);
    *work = (struct work){0};
}
