#include "tests/fuzz/planning.h"

#include "engine/backend/cpu/interpreter/interpreter.h"
#include "engine/planner/planner.h"
#include "tests/fuzz/fuzzer.h"

/* Under the sanitizers, a run within these takes some tens of milliseconds at most. */
#define MOST_INTERPRETED_COST 300000
#define MOST_INTERPRETED_BYTES MIB

static void check_place(const struct plan *plan, struct place place)
{
    if (place.kind == PLACE_INPUT)
        REQUIRE(place.at < plan->input_count);
    if (place.kind == PLACE_OUTPUT)
        REQUIRE(place.at < plan->output_count);
    if (place.kind == PLACE_WORKSPACE)
        REQUIRE(place.at <= plan->workspace_bytes && place.at % PLAN_BUFFER_ALIGNMENT == 0);
    if (place.kind == PLACE_FAULT)
        REQUIRE(plan->check_count > 0);
}

static void check_step(const struct plan *plan, const struct step *step,
                       const struct device_limits *limits)
{
    REQUIRE(step->threads >= 1 && step->threads <= (uint32_t)limits->block_threads);
    REQUIRE(step->blocks >= 1 && step->blocks <= INT32_MAX);
    REQUIRE(step->cluster_blocks >= 1 && step->cluster_blocks <= (uint32_t)limits->cluster_blocks);
    REQUIRE(step->blocks % step->cluster_blocks == 0);
    REQUIRE(step->shared_bytes <= (uint32_t)limits->shared_bytes);
    REQUIRE(step->counter_count <= plan->counter_count);
    REQUIRE(step->counter_count <= PLAN_COUNTERS || step->portions.blocks > 0);
    REQUIRE(step->batch_runs >= plan->batch_runs && step->batch_runs <= BATCH_MAX_RUNS);
    REQUIRE(step_parameter_bytes(step, MAX(step->batch_runs, 1)) <= PLAN_MAX_ARGUMENT_BYTES);
    REQUIRE(step->ledger_bytes == 0 ||
            step->ledger_at + step->ledger_bytes <= plan->workspace_bytes);
    for (size_t i = 0; i < step->place_count; i++)
        check_place(plan, step->places[i]);
}

static void check_plan(const struct plan *plan, const struct device_limits *limits)
{
    fw_error error;
    REQUIRE(plan->workspace_bytes <= plan->peak_bytes);
    for (size_t i = 0; i < plan->output_count; i++)
        REQUIRE(shape_check(&plan->outputs[i].shape, &error) == FW_OK);
    for (size_t i = 0; i < plan->step_count; i++)
        check_step(plan, &plan->steps[i], limits);
}

/* Each buffer is an allocation of its own, so that AddressSanitizer sees a step leave it. */
static void *new_buffer(size_t size_bytes, int fill)
{
    void *buffer = malloc(size_bytes);
    REQUIRE(buffer);
    return memset(buffer, fill, size_bytes);
}

/* Integers are mostly 0 or 1, which pass as indexes and keys; floats have any bits, NaNs too. */
static void fill_input(uint8_t *bytes, size_t size_bytes, fw_dtype dtype, uint32_t seed)
{
    const bool is_wild = dtype_kind(dtype) == KIND_FLOAT || (dtype != FW_BOOL && seed % 4 == 0);
    const size_t stride = is_wild ? 1 : fw_dtype_size(dtype);
    for (size_t i = 0; i < size_bytes; i += stride) {
        seed = seed * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(seed >> (is_wild ? 24 : 31));
    }
}

static void *new_input(const struct plan *plan, const struct program *program, size_t index)
{
    const struct plan_input *input = &plan->inputs[index];
    if (!input->is_used)
        return NULL;
    void *buffer = new_buffer(input->size_bytes, 0);
    if (input->table)
        memcpy(buffer, input->table, input->size_bytes);
    else if (index < plan->given_input_count)
        fill_input(buffer, input->size_bytes, program->inputs[index].type.dtype,
                   (uint32_t)(program->text.size + index));
    return buffer;
}

static void run_steps(const struct plan *plan, const struct plan_memory *memory)
{
    const atomic_bool stop = false;
    fw_error error;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        void *arguments = new_buffer(step->argument_bytes, 0);
        step_bind(step, memory, arguments);
        REQUIRE(interpreter_run(step, arguments, &stop, &error) == FW_OK);
        free(arguments);
    }
    is_accepted(plan_check_fault(plan, memory->fault, &error), &error);
}

static void interpret(const struct plan *plan, const struct program *program)
{
    const int stale = 0xa5;
    const size_t count = plan->input_count + plan->output_count;
    void **buffers = new_buffer(count * sizeof *buffers, 0);
    void **outputs = buffers + plan->input_count;
    for (size_t i = 0; i < plan->input_count; i++)
        buffers[i] = new_input(plan, program, i);
    for (size_t i = 0; i < plan->output_count; i++)
        outputs[i] = new_buffer(tensor_type_bytes(&plan->outputs[i]), stale);

    const struct plan_memory memory = {.inputs = buffers,
                                       .outputs = outputs,
                                       .workspace = new_buffer(plan->workspace_bytes, stale),
                                       .fault = &(struct plan_fault){0}};
    run_steps(plan, &memory);

    free(memory.workspace);
    for (size_t i = 0; i < count; i++)
        free(buffers[i]);
    free(buffers);
}

void planning_try(const struct program *program, const struct device_limits *limits)
{
    struct plan plan;
    fw_error error;
    if (!is_accepted(plan_build(&plan, program, limits, NULL, &error), &error))
        return;
    check_plan(&plan, limits);
    if (plan.cost <= MOST_INTERPRETED_COST && plan.peak_bytes <= MOST_INTERPRETED_BYTES)
        interpret(&plan, program);
    plan_free(&plan);
}
