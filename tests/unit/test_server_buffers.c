#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/socket.h>
#include <unistd.h>

#include "common/arena.h"
#include "protocol/pack.h"
#include "server/connection/inbox.h"
#include "server/connection/outbox.h"

static fw_error error;

static void append_bin(struct buffer *out, size_t size_bytes)
{
    pack_bin_header(out, size_bytes);
    for (size_t i = 0; i < size_bytes; i++)
        buffer_append(out, &(char){(char)(i % 251)}, 1);
}

/* Moves up to `most_bytes` of `rest` into the inbox, as one read would. */
static void feed(struct inbox *inbox, struct span *rest, size_t most_bytes)
{
    size_t room_bytes;
    char *room = inbox_reserve(inbox, &room_bytes);
    const size_t size_bytes = MIN(room_bytes, MIN(most_bytes, rest->size));
    assert_true(size_bytes > 0);
    memcpy(room, rest->bytes, size_bytes);
    inbox_fill(inbox, size_bytes);
    *rest = (struct span){rest->bytes + size_bytes, rest->size - size_bytes};
}

static void retained_messages_stay_whole_as_more_arrive(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 100, 65000, 1000, 5 * MIB, 3, 70000};
    struct buffer stream = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        append_bin(&stream, sizes[i]);

    struct inbox inbox = {0};
    struct span messages[COUNT_OF(sizes) + 1];
    struct block *blocks[COUNT_OF(sizes) + 1];
    size_t count = 0;
    for (struct span rest = {stream.bytes, stream.size}; rest.size > 0;) {
        feed(&inbox, &rest, 9973);
        while (count <= COUNT_OF(sizes) &&
               inbox_take(&inbox, &messages[count], &error) == INBOX_MESSAGE)
            blocks[count++] = block_retain(inbox.block);
    }
    assert_int_equal(count, COUNT_OF(sizes));
    assert_null(inbox.block);
    for (size_t i = 0, offset = 0; i < count; offset += messages[i++].size) {
        assert_true(
            span_equal(messages[i], (struct span){stream.bytes + offset, messages[i].size}));
        assert_true(inbox.block_bytes >= blocks[i]->size_bytes);
        block_release(blocks[i]);
    }
    assert_int_equal(inbox.block_bytes, 0);
    buffer_free(&stream);
}

static void memory_follows_the_bytes_received_not_those_declared(void **state)
{
    (void)state;
    struct buffer stream = {0};
    pack_bin_header(&stream, 200 * MIB);
    append_bin(&stream, 3 * MIB);
    struct inbox inbox = {0};
    for (struct span rest = {stream.bytes, stream.size}, message; rest.size > 0;) {
        feed(&inbox, &rest, 100000);
        assert_int_equal(inbox_take(&inbox, &message, &error), INBOX_EMPTY);
        assert_true(inbox.block->size_bytes <= MAX(2 * inbox.received_bytes, 2 * MIB));
    }
    inbox_clear(&inbox);
    buffer_free(&stream);
}

static void a_refused_message_is_passed_over_however_it_is_split(void **state)
{
    (void)state;
    struct buffer stream = {0};
    for (int depth = 0; depth < 40; depth++) {
        pack_array(&stream, 2);
        append_bin(&stream, 300);
    }
    pack_nil(&stream);
    pack_string(&stream, "next");

    for (size_t step = 1; step < 20; step++) {
        struct inbox inbox = {0};
        size_t counts[INBOX_BROKEN + 1] = {0};
        for (struct span rest = {stream.bytes, stream.size}, message; rest.size > 0;) {
            feed(&inbox, &rest, step);
            for (enum inbox_event event; (event = inbox_take(&inbox, &message, &error));) {
                assert_true(event == INBOX_REFUSED || span_is(message, "\xa4next"));
                counts[event]++;
            }
        }
        assert_true(counts[INBOX_REFUSED] == 1 && counts[INBOX_MESSAGE] == 1);
        assert_false(inbox_is_partway(&inbox));
    }
    buffer_free(&stream);
}

static void the_outbox_keeps_order_through_partial_writes(void **state)
{
    (void)state;
    struct block *block = block_new(NULL, MIB, NULL);
    for (size_t i = 0; i < MIB; i++)
        block->bytes[i] = (char)(i % 251);
    struct outbox outbox;
    outbox_init(&outbox);
    struct buffer expected = {0};
    for (size_t i = 0; i < 100; i++) {
        const struct span payload = {block->bytes + i, i * i * 10};
        buffer_printf(&outbox.open, "<%zu>", i);
        outbox_attach(&outbox, block, payload);
        buffer_printf(&expected, "<%zu>", i);
        buffer_append(&expected, payload.bytes, payload.size);
    }
    block_release(block);
    assert_int_equal(outbox_size_bytes(&outbox), expected.size);

    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    struct channel channel = {.socket = sockets[0]};
    for (size_t offset = 0; offset < expected.size;) {
        char bytes[30011];
        assert_true(outbox_send(&outbox, &channel) >= 0);
        const ssize_t size = read(sockets[1], bytes, sizeof bytes);
        assert_true(size > 0);
        assert_memory_equal(bytes, expected.bytes + offset, (size_t)size);
        offset += (size_t)size;
    }
    assert_int_equal(outbox_size_bytes(&outbox), 0);

    close(sockets[1]);
    pack_nil(&outbox.open);
    assert_int_equal(outbox_send(&outbox, &channel), -1);
    close(sockets[0]);
    outbox_clear(&outbox);
    buffer_free(&expected);
}

static void an_arena_needs_no_memory_for_nothing(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_non_null(ARENA_NEW(&arena, int, 0));
    assert_int_equal(arena.size_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(retained_messages_stay_whole_as_more_arrive),
        cmocka_unit_test(memory_follows_the_bytes_received_not_those_declared),
        cmocka_unit_test(a_refused_message_is_passed_over_however_it_is_split),
        cmocka_unit_test(the_outbox_keeps_order_through_partial_writes),
        cmocka_unit_test(an_arena_needs_no_memory_for_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
