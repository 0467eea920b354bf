/* eval and prepare: a program and its inputs become a plan, which eval goes on to run. */
#include "protocol/pack.h"
#include "protocol/program.h"
#include "server/methods/methods.h"
#include "server/request/job.h"
#include "server/request/reply.h"
#include "server/store/names.h"

/* Reading the arguments. */

static fw_status read_source(struct request *request, const msgpack_object *expr,
                             const msgpack_object *graph, fw_error *error)
{
    if (!expr == !graph)
        return error_set(error, FW_INVALID_ARGUMENT, "give either 'expr' or 'graph'%s",
                         expr ? ", not both" : "");
    if (graph)
        return wire_graph_read(graph, &request->arena, &request->program, error);
    request->program.text = value_span(expr);
    return wire_check_count(request->program.text.size, PROGRAM_MAX_TEXT_BYTES,
                            "bytes of expression", error);
}

static fw_status read_target(const struct request *request, const msgpack_object *value, bool runs,
                             struct request_output *output, fw_error *error)
{
    TRY(wire_target_read(value, &output->target, error));
    if (!runs || output->target.to.carrier != CARRIER_REGION)
        return FW_OK;
    return regions_find(&request->connection->regions, output->target.to.place.region,
                        &output->region, error);
}

static fw_status read_targets(struct request *request, const msgpack_object_array *into, bool runs,
                              fw_error *error)
{
    TRY(wire_check_count(into->size, PROGRAM_MAX_OUTPUTS, "entries of 'into'", error));
    TRY(request_add_outputs(request, into->size, error));
    for (size_t i = 0; i < into->size; i++) {
        if (read_target(request, &into->ptr[i], runs, &request->outputs[i], error) != FW_OK)
            return error_prefix(error, "into[%zu]: ", i);
    }
    return FW_OK;
}

static int compare_keys(const void *a, const void *b)
{
    return names_compare(value_span(&((const msgpack_object_kv *)a)->key),
                         value_span(&((const msgpack_object_kv *)b)->key));
}

/* Sorted, so that the order in which a client happens to list them never needs another plan. */
static fw_status sort_inputs(msgpack_object_map map, fw_error *error)
{
    TRY(wire_check_count(map.size, PROGRAM_MAX_INPUTS, "inputs", error));
    for (size_t i = 0; i < map.size; i++)
        TRY(value_check(&map.ptr[i].key, VALUE_NAME, "an input's name", error));
    if (map.size > 1)
        qsort(map.ptr, map.size, sizeof *map.ptr, compare_keys);
    for (size_t i = 1; i < map.size; i++) {
        if (compare_keys(&map.ptr[i - 1], &map.ptr[i]) == 0)
            return error_set(error, FW_INVALID_ARGUMENT, "input %s is given twice",
                             quote(value_span(&map.ptr[i].key)).text);
    }
    return FW_OK;
}

static fw_status read_input(const struct request *request, const msgpack_object *value, bool runs,
                            struct request_input *input, struct literal *number, fw_error *error)
{
    if (wire_number_read(value, number))
        return FW_OK;
    if (value->type != MSGPACK_OBJECT_MAP)
        return error_set(error, FW_INVALID_ARGUMENT, "expected a tensor or a number, not %s",
                         value_print(value).text);
    TRY(wire_tensor_read(value, &input->wire, error));
    if (runs)
        return methods_locate_input(request, input, error);
    if (input->wire.carrier == CARRIER_CHUNKED)
        input->wire.carrier = CARRIER_NONE;
    return FW_OK;
}

static void add_addends(struct request *request, struct program_input *declared)
{
    size_t next = request->named_input_count;
    for (uint32_t i = 0; i < request->output_count; i++) {
        const struct wire_target *target = &request->outputs[i].target;
        if (!target->add)
            continue;
        request->inputs[next].wire =
            (struct wire_tensor){.carrier = CARRIER_NAME, .name = target->to.name};
        declared[next++] =
            (struct program_input){.name = target->to.name, .is_addend = true, .addend_output = i};
    }
}

static fw_status read_inputs(struct request *request, msgpack_object_map map, bool runs,
                             fw_error *error)
{
    TRY(sort_inputs(map, error));
    size_t count = map.size;
    for (size_t i = 0; i < request->output_count; i++)
        count += request->outputs[i].target.add;
    TRY(request_add_inputs(request, count, error));
    request->named_input_count = map.size;
    struct program_input *declared = ARENA_NEW(&request->arena, struct program_input, count);
    if (!declared)
        return error_no_memory(error);
    request->program.inputs = request->program_inputs = declared;
    request->program.input_count = count;

    for (size_t i = 0; i < map.size; i++) {
        struct request_input *input = &request->inputs[i];
        input->name = declared[i].name = value_span(&map.ptr[i].key);
        if (read_input(request, &map.ptr[i].val, runs, input, &declared[i].number, error) != FW_OK)
            return error_prefix(error, "input %s: ", quote(input->name).text);
    }
    add_addends(request, declared);
    return FW_OK;
}

static fw_status read_call(struct request *request, const msgpack_object *arguments, bool runs,
                           fw_error *error)
{
    enum {
        EXPR,
        INPUTS,
        INTO,
        CHUNKED,
        GRAPH,
        DEADLINE,
        COUNT
    };
    static const struct field fields[COUNT] = {
        [EXPR] = {.name = "expr", .type = VALUE_TEXT},
        [INPUTS] = {.name = "inputs", .type = VALUE_MAP},
        [INTO] = {.name = "into", .type = VALUE_ARRAY},
        [CHUNKED] = {.name = "chunked", .type = VALUE_BOOL},
        [GRAPH] = {.name = "graph", .type = VALUE_MAP},
        [DEADLINE] = {.name = "deadline_ms", .type = VALUE_UNSIGNED},
    };
    const msgpack_object *values[COUNT];
    TRY(fields_read(arguments, fields, COUNT, values, error));
    request->may_chunk = value_is_true(values[CHUNKED]);
    methods_set_timeout(request, values[DEADLINE]);
    TRY(read_source(request, values[EXPR], values[GRAPH], error));
    if (values[INTO])
        TRY(read_targets(request, &values[INTO]->via.array, runs, error));
    return read_inputs(request, values[INPUTS] ? values[INPUTS]->via.map : (msgpack_object_map){0},
                       runs, error);
}

static fw_status read_eval(struct request *request, const msgpack_object *arguments,
                           fw_error *error)
{
    return read_call(request, arguments, true, error);
}

static fw_status read_prepare(struct request *request, const msgpack_object *arguments,
                              fw_error *error)
{
    TRY(read_call(request, arguments, false, error));
    /* `into` has given the program its addends. Nothing is to be written. */
    for (size_t i = 0; i < request->output_count; i++)
        request->outputs[i].target = (struct wire_target){0};
    return FW_OK;
}

/* Planning and running. */

static fw_status plan(struct request *request, fw_error *error)
{
    for (size_t i = 0; i < request->input_count; i++)
        request->program_inputs[i].type = request->inputs[i].wire.type;
    request->plan = lane_find_plan(request->connection->worker->lane, &request->program);
    if (request->plan)
        return FW_OK;
    request->planning_ns = clock_now_ns();
    return job_plan(request, error);
}

static fw_status describe_outputs(struct request *request, fw_error *error)
{
    const size_t count = request->plan->output_count;
    if (!request->outputs)
        TRY(request_add_outputs(request, count, error));
    if (request->output_count != count)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "'into' needs one entry for each output: it has %zu for %zu",
                         request->output_count, count);
    for (size_t i = 0; i < count; i++) {
        struct request_output *output = &request->outputs[i];
        output->wire.type = request->plan->outputs[i];
        const struct wire_tensor *to = &output->target.to;
        if (to->has_type && !tensor_type_equal(&output->wire.type, &to->type)) {
            tensor_type_mismatch(&output->wire.type, &to->type, "the output", error);
            return error_prefix(error, "into[%zu]: ", i);
        }
    }
    return FW_OK;
}

static fw_status run(struct request *request, fw_error *error)
{
    if (request->planning_ns > 0)
        request->compile_ns = clock_now_ns() - request->planning_ns;
    TRY(request_hold_plan(request, error));
    TRY(describe_outputs(request, error));
    TRY(reply_reserve(request, error));
    struct operand *operands = ARENA_NEW(&request->arena, struct operand, request->input_count);
    if (!operands)
        return error_no_memory(error);
    for (size_t i = 0; i < request->input_count; i++) {
        const struct request_input *input = &request->inputs[i];
        operands[i] = (struct operand){
            .host = (void *)input->wire.data.bytes,
            .tensor = input->tensor,
            .is_pinned = input->region || request->message_block->is_pinned,
        };
    }
    return job_run(request, operands, error);
}

/* Replying. */

static void pack_outputs(struct request *request, struct buffer *out)
{
    PACK_KEY(out, "outputs");
    pack_array(out, request->output_count);
    for (size_t i = 0; i < request->output_count; i++)
        reply_pack_output(request, i);
}

static void count_times(const struct request *request)
{
    struct counters *counters = request->connection->counters;
    const uint64_t total_ns = clock_now_ns() - request->arrival_ns;
    counter_add(&counters->evals, 1);
    counter_add(&request->connection->worker->latencies[latency_bucket(total_ns)], 1);
    counter_add(&counters->eval_queue_ns, total_ns - request->compile_ns - request->device_ns);
    counter_add(&counters->eval_compile_ns, request->compile_ns);
    counter_add(&counters->eval_run_ns, request->device_ns);
}

static fw_status reply_eval(struct request *request, struct buffer *out, fw_error *error)
{
    (void)error;
    count_times(request);
    pack_map(out, 1);
    pack_outputs(request, out);
    return FW_OK;
}

static fw_status reply_prepare(struct request *request, struct buffer *out, fw_error *error)
{
    const size_t start = out->size;
    pack_map(out, 3);
    pack_outputs(request, out);
    PACK_KEY(out, "peak_bytes");
    pack_unsigned(out, request->plan->peak_bytes);
    PACK_KEY(out, "kernels");
    pack_array(out, request->plan->step_count);
    for (size_t i = 0; i < request->plan->step_count; i++) {
        const struct step *step = &request->plan->steps[i];
        pack_map(out, 2);
        PACK_KEY(out, "schedule");
        pack_string(out, step->schedule);
        PACK_KEY(out, "source");
        pack_string(out, step->source);
    }
    return reply_check_packed(request, out->size - start, error);
}

const struct method method_eval = {
    .read = read_eval, .plan = plan, .run = run, .reply = reply_eval, .is_repeated = true};
const struct method method_prepare = {
    .read = read_prepare, .plan = plan, .run = describe_outputs, .reply = reply_prepare};
