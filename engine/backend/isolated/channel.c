#include "engine/backend/isolated/channel.h"

#include <errno.h>
#include <poll.h>

#include "common/descriptor.h"

#define STOP_CHECK_MS 10

struct header {
    size_t size_bytes;
    fw_error outcome;
};

static fw_status report_failure(int code, fw_error *error)
{
    if (code == EPIPE || code == ECONNRESET)
        return error_set(error, FW_UNAVAILABLE, "the compiler's process has ended");
    return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot reach the compiler's process: %s",
                     strerror(code));
}

/* `direction` is POLLIN or POLLOUT. */
static fw_status transfer(int socket, short direction, void *bytes, size_t size_bytes,
                          const atomic_bool *stop, fw_error *error)
{
    for (size_t done = 0; done < size_bytes;) {
        if (stop && *stop)
            return error_set(error, FW_CANCELLED, "the compile was stopped");
        char *rest = (char *)bytes + done;
        const ssize_t moved =
            direction == POLLIN
                ? recv(socket, rest, size_bytes - done, MSG_DONTWAIT)
                : send(socket, rest, size_bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            poll(&(struct pollfd){.fd = socket, .events = direction}, 1, stop ? STOP_CHECK_MS : -1);
        else
            return report_failure(moved == 0 ? EPIPE : errno, error);
    }
    return FW_OK;
}

fw_status channel_send(int socket, struct span bytes, const fw_error *outcome,
                       const atomic_bool *stop, fw_error *error)
{
    struct header header = {bytes.size, *outcome};
    TRY(transfer(socket, POLLOUT, &header, sizeof header, stop, error));
    return transfer(socket, POLLOUT, (void *)bytes.bytes, bytes.size, stop, error);
}

fw_status channel_receive(int socket, struct buffer *bytes, fw_error *outcome,
                          const atomic_bool *stop, fw_error *error)
{
    struct header header;
    TRY(transfer(socket, POLLIN, &header, sizeof header, stop, error));
    char *end = buffer_reserve(bytes, header.size_bytes + 1);
    if (!end)
        return error_no_memory(error);
    TRY(transfer(socket, POLLIN, end, header.size_bytes, stop, error));
    end[header.size_bytes] = '\0';
    bytes->size += header.size_bytes;
    *outcome = header.outcome;
    return FW_OK;
}

fw_status channel_send_descriptor(int socket, int descriptor, fw_error *error)
{
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1};
    struct descriptor_room room;
    descriptor_enclose(&message, &room, descriptor);
    while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return report_failure(errno, error);
    return FW_OK;
}

bool channel_receive_descriptor(int socket, int *descriptor)
{
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1};
    struct descriptor_room room;
    descriptor_expect(&message, &room);
    ssize_t received;
    do
        received = recvmsg(socket, &message, 0);
    while (received < 0 && errno == EINTR);
    *descriptor = descriptor_received(&message);
    return received > 0;
}

bool channel_has_ended(int socket, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, timeout_ms) > 0;
}
