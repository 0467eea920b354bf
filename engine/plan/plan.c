#include "engine/plan/plan.h"

#include <inttypes.h>

#include "engine/graph/graph.h"

#define SMALL_COST_PER_THREAD 64

const struct device_limits plan_h100_limits = {
    .processors = 132,
    .block_threads = 1024,
    .processor_threads = 2048,
    .held_bytes_per_thread = 128,
    .cluster_blocks = 8,
    .cache_bytes = 50 * MIB,
    .shared_bytes = 227 * KIB,
    .portion_cost = 50e9,
};

double plan_small_cost(const struct device_limits *limits)
{
    return (double)limits->processors * limits->processor_threads * SMALL_COST_PER_THREAD;
}

void plan_free(struct plan *plan)
{
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}

static void *address_of(const struct place *place, const struct plan_memory *memory)
{
    switch (place->kind) {
    case PLACE_INPUT:
        return memory->inputs[place->at];
    case PLACE_OUTPUT:
        return memory->outputs[place->at];
    case PLACE_WORKSPACE:
        return memory->workspace ? (char *)memory->workspace + place->at : NULL;
    case PLACE_COUNTERS:
        return memory->counters;
    default:
        return memory->fault;
    }
}

void step_bind(const struct step *step, const struct plan_memory *memory, void *arguments)
{
    void **pointers = memcpy(arguments, step->arguments, step->argument_bytes);
    for (size_t i = 0; i < step->place_count; i++)
        pointers[i] = address_of(&step->places[i], memory);
}

fw_status plan_check_fault(const struct plan *plan, const struct plan_fault *fault, fw_error *error)
{
    if (fault->check == 0)
        return FW_OK;
    const struct check *check = &plan->checks[fault->check - 1];
    if (check->size == 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s", check->message);
    const bool is_negative = !check->is_unsigned && fault->index < 0;
    const uint64_t bits = (uint64_t)fault->index;
    return error_set(error, FW_INVALID_ARGUMENT,
                     "%sindex %s%" PRIu64 " is out of range for size %" PRId64, check->message,
                     is_negative ? "-" : "", is_negative ? -bits : bits, check->size);
}
