#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "protocol/message.h"
#include "protocol/pack.h"
#include "protocol/program.h"
#include "protocol/tensor.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static struct buffer out;
static struct arena arena;
static msgpack_zone *zone;
static fw_error error;

static int set_up(void **state)
{
    (void)state;
    zone = msgpack_zone_new(KIB);
    return !zone;
}

static int tear_down(void **state)
{
    (void)state;
    msgpack_zone_free(zone);
    arena_free(&arena);
    buffer_free(&out);
    return 0;
}

static const msgpack_object *unpack(struct span bytes)
{
    msgpack_object *value = ARENA_NEW(&arena, msgpack_object, 1);
    assert_int_equal(msgpack_unpack(bytes.bytes, bytes.size, NULL, zone, value),
                     MSGPACK_UNPACK_SUCCESS);
    return value;
}

/* Takes what has been packed in `out`. */
static struct span packed(void)
{
    const struct span bytes = {arena_copy(&arena, out.bytes, out.size, 1), out.size};
    out.size = 0;
    return bytes;
}

static void expect_invalid(fw_status status, const char *mention)
{
    assert_int_equal(status, FW_INVALID_ARGUMENT);
    if (!strstr(error.message, mention))
        fail_msg("\"%s\" does not mention \"%s\"", error.message, mention);
}

static void envelopes_survive_a_round_trip(void **state)
{
    (void)state;
    struct message message;
    message_pack_request(&out, UINT32_MAX, "eval");
    pack_map(&out, 0);
    assert_int_equal(message_decode(&message, packed(), &error), FW_OK);
    assert_int_equal(message.kind, MESSAGE_REQUEST);
    assert_int_equal(message.id, UINT32_MAX);
    assert_true(span_is(message.method, "eval"));
    message_free(&message);

    message_pack_failure(&out, 3, &(fw_error){FW_NOT_FOUND, "no 100%s"});
    assert_int_equal(message_decode(&message, packed(), &error), FW_OK);
    assert_int_equal(message_failure(&message, &error), FW_NOT_FOUND);
    assert_string_equal(error.message, "no 100%s");
    message_free(&message);

    assert_int_equal(message_decode(&message, BYTES("\x94\x00\x01\xc4\x01m\x90"), &error), FW_OK);
    assert_int_equal(message.body->via.map.size, 0);
    message_free(&message);
}

static void malformed_envelopes_are_refused(void **state)
{
    (void)state;
    const struct {
        struct span bytes;
        const char *mention;
    } cases[] = {
        {BYTES("\x05"), "not 5"},
        {BYTES("\x90"), "0, 1 or 2"},
        {BYTES("\x93\x00\x01\xa1m"), "4 items, not 3"},
        {BYTES("\x94\x00\xff\xa1m\x90"), "not -1"},
        {BYTES("\x94\x00\x01\x02\x90"), "method"},
        {BYTES("\x94\x00\x01\xa1m\x80"), "params"},
        {BYTES("\x94\x01\x01\x91\xa1x\xc0"), "[code, message]"},
        {BYTES("\x94\x00\x01"), "MessagePack"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_invalid(message_decode(&(struct message){0}, cases[i].bytes, &error),
                       cases[i].mention);
}

static void fields_name_the_key_at_fault(void **state)
{
    (void)state;
    static const struct field fields[] = {{"x", VALUE_UINT32, true}, {"y", VALUE_BOOL, false}};
    const msgpack_object *values[2];
    const struct {
        struct span bytes;
        const char *mention;
    } cases[] = {
        {BYTES("\x81\xa1y\xc3"), "'x' is missing"},
        {BYTES("\x82\xa1x\x01\xc4\x01x\x02"), "'x' is given twice"},
        {BYTES("\x82\xa1x\x01\xa2z\n\x02"), "'z\\x0a'"},
        {BYTES("\x82\xa1x\x01\xa1y\x02"), "y must be true or false, not 2"},
        {BYTES("\x81\x01\x01"), "a key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_invalid(fields_read(unpack(cases[i].bytes), fields, 2, values, &error),
                       cases[i].mention);

    const msgpack_object *map = unpack(BYTES("\x83\xa1z\x01\xa1y\xc0\xa1x\xd0\x09"));
    assert_int_equal(fields_pick(map, fields, 2, values, &error), FW_OK);
    assert_int_equal(values[0]->via.u64, 9);
    assert_null(values[1]);
}

static void tensors_borrow_their_data_and_check_its_size(void **state)
{
    (void)state;
    const struct wire_tensor sent = {.carrier = CARRIER_DATA, .type = {FW_INT16, {2, {1, 3}}}};
    wire_tensor_pack(&out, &sent);
    buffer_append(&out, "uvwxyz", 6);
    const struct span bytes = packed();
    struct wire_tensor tensor;
    assert_int_equal(wire_tensor_read(unpack(bytes), &tensor, &error), FW_OK);
    assert_int_equal(tensor.carrier, CARRIER_DATA);
    assert_int_equal(tensor.type.dtype, FW_INT16);
    assert_true(shape_equal(&tensor.type.shape, &sent.type.shape));
    assert_ptr_equal(tensor.data.bytes, bytes.bytes + bytes.size - 6);

    *(char *)memchr(bytes.bytes, 3, bytes.size) = 4;
    expect_invalid(wire_tensor_read(unpack(bytes), &tensor, &error),
                   "6 bytes, but int16 of shape (1, 4) needs 8");
    expect_invalid(wire_tensor_read(unpack(BYTES("\x81\xa6region\x01")), &tensor, &error),
                   "'dtype' is missing");
}

static void a_name_that_is_not_utf8_is_packed_as_bin(void **state)
{
    (void)state;
    wire_target_pack(&out,
                     &(struct wire_target){{CARRIER_NAME, .name = BYTES("\xff")}, .add = true});
    const msgpack_object *value = unpack(packed());
    assert_int_equal(value->via.map.ptr[0].val.type, MSGPACK_OBJECT_BIN);
    struct wire_target target;
    assert_int_equal(wire_target_read(value, &target, &error), FW_OK);
    assert_true(span_is(target.to.name, "\xff") && target.add);
}

static void chunks_survive_a_round_trip(void **state)
{
    (void)state;
    wire_chunk_pack(&out, &(struct wire_chunk){.id = 9, .output = 2, .data.size = 3});
    buffer_append(&out, "xyz", 3);
    struct message message;
    struct wire_chunk chunk;
    assert_int_equal(message_decode(&message, packed(), &error), FW_OK);
    assert_int_equal(wire_chunk_read(message.body, &chunk, &error), FW_OK);
    assert_true(chunk.id == 9 && chunk.output == 2 && span_is(chunk.data, "xyz"));
    message_free(&message);
}

static void graphs_survive_a_round_trip(void **state)
{
    (void)state;
    const struct literal items[] = {
        {.kind = LITERAL_NONE},
        {.kind = LITERAL_BOOL, .boolean = true},
        {.kind = LITERAL_INTEGER, .integer = INT64_MIN},
        {.kind = LITERAL_INTEGER, .integer = INT64_MAX},
        {.kind = LITERAL_UNSIGNED, .unsigned_integer = UINT64_MAX},
        {.kind = LITERAL_FLOAT, .real = 2.0},
        {.kind = LITERAL_TEXT, .text = BYTES("text")},
    };
    const struct program_attribute attribute = {
        BYTES("value"), {.kind = LITERAL_LIST, .list = {items, COUNT_OF(items)}}};
    const uint32_t indexes[] = {0, 1};
    const struct program_node nodes[] = {{BYTES("constant"), NULL, 0, &attribute, 1},
                                         {BYTES("exp"), indexes, 1, NULL, 0}};
    wire_graph_pack(
        &out,
        &(struct program){.nodes = nodes, .node_count = 2, .outputs = indexes, .output_count = 2});
    const struct span bytes = packed();

    struct program program = {0};
    assert_int_equal(wire_graph_read(unpack(bytes), &arena, &program, &error), FW_OK);
    for (size_t i = 0; i < COUNT_OF(items); i++)
        assert_int_equal(program.nodes[0].attributes[0].value.list.items[i].kind, items[i].kind);
    wire_graph_pack(&out, &program);
    assert_true(span_equal(packed(), bytes));
}

static void a_bad_node_is_named(void **state)
{
    (void)state;
    const struct {
        struct span node;
        const char *mention;
    } cases[] = {
        {BYTES("\x80"), "node 0: 'op' is missing"},
        {BYTES("\x82\xa2op\xa1x\xa2op\xa1y"), "node 0: 'op' is given twice"},
        {BYTES("\x82\xa2op\xa1x\xa4\x61rgs\x91\xff"), "not -1"},
        {BYTES("\x82\xa2op\xa1x\xa1k\x80"), "node 0: 'k': "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_printf(&out, "\x82\xa7outputs\x90\xa5nodes\x91%s", cases[i].node.bytes);
        expect_invalid(wire_graph_read(unpack(packed()), &arena, &(struct program){0}, &error),
                       cases[i].mention);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(envelopes_survive_a_round_trip),
        cmocka_unit_test(malformed_envelopes_are_refused),
        cmocka_unit_test(fields_name_the_key_at_fault),
        cmocka_unit_test(tensors_borrow_their_data_and_check_its_size),
        cmocka_unit_test(a_name_that_is_not_utf8_is_packed_as_bin),
        cmocka_unit_test(chunks_survive_a_round_trip),
        cmocka_unit_test(graphs_survive_a_round_trip),
        cmocka_unit_test(a_bad_node_is_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
