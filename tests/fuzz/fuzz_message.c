/* Fuzzes the decoder with a stream of messages: framing, envelopes, and every reader of values. */
#include "protocol/framer.h"
#include "protocol/message.h"
#include "protocol/program.h"
#include "protocol/tensor.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/planning.h"

/* The size of the first message if the bytes come `step` at a time, or 0 if there is none. */
static size_t scan(struct span bytes, size_t step)
{
    struct framer framer = {0};
    struct span arrived = {bytes.bytes, 0};
    size_t message_bytes = 0;
    fw_error error;
    while (message_bytes == 0 && arrived.size < bytes.size) {
        arrived.size = MIN(arrived.size + step, bytes.size);
        if (!is_accepted(framer_scan(&framer, arrived, &message_bytes, &error), &error))
            return 0;
        REQUIRE(framer_last_payload_bytes(&framer, arrived) <= WIRE_MAX_MESSAGE_BYTES);
    }
    return message_bytes;
}

/* Likewise, keeping none of it. */
static size_t skip(struct span bytes, size_t step)
{
    struct framer framer = {0};
    size_t start = 0;
    bool ended = false;
    fw_error error;
    for (size_t end = 0; !ended && end < bytes.size;) {
        end = MIN(end + step, bytes.size);
        const struct span kept = {bytes.bytes + start, end - start};
        size_t dropped_bytes;
        if (!is_accepted(framer_skip(&framer, kept, &dropped_bytes, &ended, &error), &error))
            return 0;
        start += dropped_bytes;
    }
    return ended ? start : 0;
}

static void read_graph(const msgpack_object *value)
{
    const struct program_input x = {.name = span_of("x"), .type = {FW_FLOAT32, {2, {3, 3}}}};
    struct program program = {.inputs = &x, .input_count = 1};
    struct arena arena = {0};
    fw_error error;
    if (is_accepted(wire_graph_read(value, &arena, &program, &error), &error))
        planning_try(&program, &plan_h100_limits);
    arena_free(&arena);
}

static void check_tensor(const struct wire_tensor *tensor)
{
    fw_error error;
    if (tensor->has_type)
        REQUIRE(shape_check(&tensor->type.shape, &error) == FW_OK);
    if (tensor->carrier == CARRIER_DATA)
        REQUIRE(tensor->data.size == tensor_type_bytes(&tensor->type));
    if (tensor->carrier == CARRIER_REGION)
        REQUIRE(tensor->place.offset_bytes % WIRE_REGION_ALIGNMENT == 0);
}

/* A peer can put any value where any other belongs, so each reader gets them all. */
static void read_every_way(const msgpack_object *value)
{
    struct wire_tensor tensor;
    struct wire_target target;
    struct wire_chunk chunk;
    fw_error error;
    if (is_accepted(wire_tensor_read(value, &tensor, &error), &error))
        check_tensor(&tensor);
    if (is_accepted(wire_target_read(value, &target, &error), &error))
        check_tensor(&target.to);
    is_accepted(wire_chunk_read(value, &chunk, &error), &error);
    read_graph(value);

    for (size_t i = 0; value->type == MSGPACK_OBJECT_ARRAY && i < value->via.array.size; i++)
        read_every_way(&value->via.array.ptr[i]);
    for (size_t i = 0; value->type == MSGPACK_OBJECT_MAP && i < value->via.map.size; i++)
        read_every_way(&value->via.map.ptr[i].val);
}

static void decode(struct span bytes)
{
    struct request_head head;
    struct message message;
    fw_error error;
    const bool has_head = framer_peek_request(bytes, &head);
    if (!is_accepted(message_decode(&message, bytes, &error), &error))
        return;
    if (has_head)
        REQUIRE(message.kind == MESSAGE_REQUEST && message.id == head.id);
    if (message_failure(&message, &error) == FW_OK)
        read_every_way(message.body);
    message_free(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (struct span rest = {(const char *)data, size}; rest.size > 0;) {
        const size_t step = 1 + rest.size % 7;
        const size_t message_bytes = scan(rest, rest.size);
        const size_t skipped_bytes = skip(rest, step);
        REQUIRE(scan(rest, step) == message_bytes);
        if (message_bytes == 0)
            break;
        REQUIRE(skipped_bytes == message_bytes);
        decode((struct span){rest.bytes, message_bytes});
        rest = (struct span){rest.bytes + message_bytes, rest.size - message_bytes};
    }
    return 0;
}
