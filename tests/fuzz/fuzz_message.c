/* Fuzzes the decoder with a stream of messages: framing, envelopes, and every reader of values. */
#include "protocol/framer.h"
#include "protocol/message.h"
#include "protocol/program.h"
#include "protocol/tensor.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/planning.h"

/* Finds the first message in bytes that come `step` at a time. The size is 0 if there is none. */
static fw_status scan(struct framer *framer, struct span bytes, size_t step, size_t *message_bytes)
{
    struct span arrived = {bytes.bytes, 0};
    fw_error error;
    for (*message_bytes = 0; *message_bytes == 0 && arrived.size < bytes.size;) {
        arrived.size = MIN(arrived.size + step, bytes.size);
        if (!is_accepted(framer_scan(framer, arrived, message_bytes, &error), &error))
            return error.status;
        REQUIRE(framer_last_payload_bytes(framer, arrived) <= WIRE_MAX_MESSAGE_BYTES);
    }
    return FW_OK;
}

/* The size of the first message, found without keeping it or heeding the limits; or 0. */
static size_t skip(struct framer *framer, struct span bytes, size_t step)
{
    size_t start = 0;
    bool ended = false;
    fw_error error;
    for (size_t end = 0; !ended && end < bytes.size;) {
        end = MIN(end + step, bytes.size);
        const struct span kept = {bytes.bytes + start, end - start};
        size_t dropped_bytes;
        if (!is_accepted(framer_skip(framer, kept, &dropped_bytes, &ended, &error), &error))
            return 0;
        start += dropped_bytes;
    }
    return ended ? start : 0;
}

static void read_graph(const msgpack_object *value)
{
    const struct program_input inputs[] = {
        {.name = span_of("x"), .type = {FW_FLOAT32, {2, {6, 6}}}},
        {.name = span_of("g"), .type = {FW_INT32, {1, {6}}}},
        {.name = span_of("n"), .number = {.kind = LITERAL_INTEGER, .integer = 2}},
    };
    struct program program = {.inputs = inputs, .input_count = COUNT_OF(inputs)};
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

/* Takes the first message as a connection would, and returns its size, or 0 if the stream ends.
 * That must not depend on how the bytes are split, on earlier messages, or on a broken limit. */
static size_t take_message(struct framer *framer, struct span bytes)
{
    const size_t step = 1 + bytes.size % 7;
    const size_t expected_bytes = skip(&(struct framer){0}, bytes, bytes.size);
    size_t whole_bytes, split_bytes;
    (void)scan(&(struct framer){.reads_stranger = framer->reads_stranger}, bytes, bytes.size,
               &whole_bytes);
    const fw_status status = scan(framer, bytes, step, &split_bytes);
    REQUIRE(split_bytes == whole_bytes);

    const bool breaks_limit = status == FW_RESOURCE_EXHAUSTED;
    REQUIRE((breaks_limit ? skip(framer, bytes, step) : split_bytes) == expected_bytes);
    if (split_bytes > 0)
        decode((struct span){bytes.bytes, split_bytes});
    return expected_bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct framer framer = {.reads_stranger = size % 2};
    struct span rest = {(const char *)data, size};
    for (size_t taken_bytes; (taken_bytes = take_message(&framer, rest)) > 0;)
        rest = (struct span){rest.bytes + taken_bytes, rest.size - taken_bytes};
    return 0;
}
