#include "tests/unit/support/mock_daemon.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/address.h"
#include "protocol/framer.h"
#include "protocol/pack.h"

#define READ_BYTES (64 * KIB)

int mock_daemon_start(void **state)
{
    static struct mock_daemon mock;
    mock = (struct mock_daemon){.directory = "/tmp/fusewire-mock-XXXXXX"};
    *state = &mock;
    assert_non_null(mkdtemp(mock.directory));
    snprintf(mock.address, sizeof mock.address, "unix:%s/socket", mock.directory);

    struct address address;
    fw_error error;
    assert_int_equal(address_parse(mock.address, &address, &error), FW_OK);
    mock.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (mock.listener < 0 || bind(mock.listener, &address.socket.any, address.socket_bytes) != 0 ||
        listen(mock.listener, 4) != 0 || fw_client_new(mock.address, &mock.client, &error) != FW_OK)
        return -1;
    mock.socket = accept(mock.listener, NULL, NULL);
    return mock.socket < 0;
}

int mock_daemon_stop(void **state)
{
    struct mock_daemon *mock = *state;
    fw_client_free(mock->client);
    mock_daemon_hang_up(mock);
    close(mock->listener);
    message_free(&mock->message);
    buffer_free(&mock->received);
    unlink(mock->address + strlen("unix:"));
    return rmdir(mock->directory);
}

const struct message *mock_daemon_read(struct mock_daemon *mock)
{
    struct buffer *received = &mock->received;
    message_free(&mock->message);
    assert_non_null(buffer_reserve(received, 0));
    received->size -= mock->taken_bytes;
    memmove(received->bytes, received->bytes + mock->taken_bytes, received->size);

    struct framer framer = {0};
    fw_error error;
    for (;;) {
        const struct span bytes = {received->bytes, received->size};
        assert_int_equal(framer_scan(&framer, bytes, &mock->taken_bytes, &error), FW_OK);
        if (mock->taken_bytes > 0)
            break;
        const ssize_t size = read(mock->socket, buffer_reserve(received, READ_BYTES), READ_BYTES);
        assert_true(size > 0);
        received->size += (size_t)size;
    }
    const struct span whole = {received->bytes, mock->taken_bytes};
    assert_int_equal(message_decode(&mock->message, whole, &error), FW_OK);
    return &mock->message;
}

void mock_daemon_write(struct mock_daemon *mock, struct buffer *bytes)
{
    assert_int_equal(send(mock->socket, bytes->bytes, bytes->size, MSG_NOSIGNAL), bytes->size);
    buffer_free(bytes);
}

void mock_daemon_pack_output(struct buffer *out, uint32_t id, enum carrier carrier, int64_t size)
{
    message_pack_result(out, id);
    pack_map(out, 1);
    pack_string(out, "outputs");
    pack_array(out, 1);
    wire_tensor_pack(out,
                     &(struct wire_tensor){.carrier = carrier, .type = {FW_UINT8, {1, {size}}}});
}

void mock_daemon_hang_up(struct mock_daemon *mock)
{
    if (mock->socket >= 0)
        close(mock->socket);
    mock->socket = -1;
}
