#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "protocol/framer.h"
#include "protocol/message.h"
#include "protocol/pack.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

/* [0, 7, "m", [{"k": [one value in each format]}]] */
#define EVERY_FORMAT                                                                           \
    BYTES("\x94\x00\x07\xa1m\x91\x81\xa1k\xdc\x00\x25"                                         \
          "\x01\xff\xc0\xc2\xc3\x80\x90\xa1x\x91\x91\x90"                                      \
          "\xc4\x01x\xc5\x00\x01x\xc6\x00\x00\x00\x01x"                                        \
          "\xc7\x01\x05x\xc8\x00\x01\x05x\xc9\x00\x00\x00\x01\x05x"                            \
          "\xcawxyz\xcbstuvwxyz\xccx\xcdxy\xcewxyz\xcfstuvwxyz"                                \
          "\xd0x\xd1xy\xd2wxyz\xd3stuvwxyz"                                                    \
          "\xd4\x05x\xd5\x05xy\xd6\x05wxyz\xd7\x05stuvwxyz\xd8\x05klmnopqrstuvwxyz"            \
          "\xd9\x01\xc1\xda\x00\x01x\xdb\x00\x00\x00\x01x\xdc\x00\x01\x01\xdd\x00\x00\x00\x00" \
          "\xde\x00\x01\x01\x02\xdf\x00\x00\x00\x01\x01\x02")

static size_t scan(struct framer *framer, struct span bytes, size_t size)
{
    size_t message_bytes;
    fw_error error;
    assert_int_equal(framer_scan(framer, (struct span){bytes.bytes, size}, &message_bytes, &error),
                     FW_OK);
    return message_bytes;
}

static void expect_refusal(struct span bytes, fw_status status, const char *mention)
{
    size_t message_bytes;
    fw_error error;
    assert_int_equal(framer_scan(&(struct framer){0}, bytes, &message_bytes, &error), status);
    assert_non_null(strstr(error.message, mention));
}

static void finds_the_end_of_a_message_split_at_any_byte(void **state)
{
    (void)state;
    const struct span bytes = EVERY_FORMAT;
    struct framer framer = {0};
    for (size_t split = 0; split < bytes.size; split++) {
        assert_int_equal(scan(&framer, bytes, split), 0);
        assert_int_equal(scan(&framer, bytes, bytes.size), bytes.size);
    }
    for (size_t size = 0; size < bytes.size; size++)
        assert_int_equal(scan(&framer, bytes, size), 0);
    assert_int_equal(scan(&framer, bytes, bytes.size + 1), bytes.size);
}

static void never_reads_a_value_twice(void **state)
{
    (void)state;
    char bytes[] = "\x93\x01\x02\x03";
    struct framer framer = {0};
    assert_int_equal(scan(&framer, BYTES(bytes), 3), 0);
    memset(bytes, 0xc1, 3);
    assert_int_equal(scan(&framer, BYTES(bytes), 4), 4);
}

static void refuses_counts_before_their_bytes_arrive(void **state)
{
    (void)state;
    expect_refusal(BYTES("\xdd\xff\xff\xff\xff"), FW_RESOURCE_EXHAUSTED, "4294967296 values");
    expect_refusal(BYTES("\xdf\x00\x10\x00\x00"), FW_RESOURCE_EXHAUSTED, "2097153 values");
    expect_refusal(BYTES("\xdd\x00\x10\x00\x00\xdd\x00\x10\x00\x00"), FW_RESOURCE_EXHAUSTED,
                   "values");
    expect_refusal(BYTES("\xc6\x0f\xff\xff\xfc"), FW_RESOURCE_EXHAUSTED, "268435457 bytes");
    assert_int_equal(scan(&(struct framer){0}, BYTES("\xc6\x0f\xff\xff\xfb"), 5), 0);
    expect_refusal(BYTES("\x92\x01\xc1"), FW_INVALID_ARGUMENT, "0xc1");
}

static struct buffer nested_request(size_t depth)
{
    struct buffer out = {0};
    message_pack_request(&out, 7, "m");
    pack_map(&out, 1);
    pack_string(&out, "k");
    for (size_t level = 4; level <= depth; level++)
        pack_array(&out, 1);
    pack_nil(&out);
    return out;
}

static void allows_the_depth_that_can_be_unpacked(void **state)
{
    (void)state;
    struct buffer deepest = nested_request(WIRE_MAX_DEPTH);
    const struct span bytes = {deepest.bytes, deepest.size};
    assert_int_equal(scan(&(struct framer){0}, bytes, bytes.size), bytes.size);
    struct message message;
    fw_error error;
    assert_int_equal(message_decode(&message, bytes, &error), FW_OK);
    message_free(&message);
    buffer_free(&deepest);

    struct buffer deeper = nested_request(WIRE_MAX_DEPTH + 1);
    expect_refusal((struct span){deeper.bytes, deeper.size}, FW_RESOURCE_EXHAUSTED, "32");
    buffer_free(&deeper);
}

static void peeks_at_an_id_in_any_encoding(void **state)
{
    (void)state;
    struct request_head head;
    assert_true(framer_peek_request(BYTES("\xdc\x00\x04\xd0\x00\xce\xff\xff\xff\xfe"), &head));
    assert_int_equal(head.id, UINT32_MAX - 1);
    assert_false(framer_peek_request(BYTES("\x94\x00\xd0\xff"), &head));
    assert_false(framer_peek_request(BYTES("\x94\x00\xcd\x01"), &head));
    assert_false(framer_peek_request(BYTES("\x94\x01\x05"), &head));
    assert_false(framer_peek_request(BYTES("\x91\x00\x05"), &head));
}

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

static void agrees_with_msgpack_on_damaged_messages(void **state)
{
    (void)state;
    const struct span original = EVERY_FORMAT;
    char bytes[256];
    uint64_t seed = 1;
    size_t framed = 0;
    for (int trial = 0; trial < 20000; trial++) {
        memcpy(bytes, original.bytes, original.size);
        for (int i = 0; i <= trial % 3; i++)
            bytes[next_random(&seed) % original.size] = (char)next_random(&seed);
        size_t size;
        fw_error error;
        const struct span damaged = {bytes, original.size};
        if (framer_scan(&(struct framer){0}, damaged, &size, &error) != FW_OK || size == 0)
            continue;

        msgpack_zone *zone = msgpack_zone_new(KIB);
        assert_int_equal(msgpack_unpack(bytes, size, NULL, zone, &(msgpack_object){0}),
                         MSGPACK_UNPACK_SUCCESS);
        msgpack_zone_free(zone);
        struct message message;
        assert_in_range(message_decode(&message, (struct span){bytes, size}, &error), FW_OK,
                        FW_INVALID_ARGUMENT);
        message_free(&message);
        framed++;
    }
    assert_true(framed > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_end_of_a_message_split_at_any_byte),
        cmocka_unit_test(never_reads_a_value_twice),
        cmocka_unit_test(refuses_counts_before_their_bytes_arrive),
        cmocka_unit_test(allows_the_depth_that_can_be_unpacked),
        cmocka_unit_test(peeks_at_an_id_in_any_encoding),
        cmocka_unit_test(agrees_with_msgpack_on_damaged_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
