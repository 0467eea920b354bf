#include "engine/backend/isolated/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define STOP_CHECK_MS 10

struct header {
    size_t size_bytes;
    fw_error outcome;
};

static fw_status report_failure(int code, fw_error *error)
{
    const bool has_gone = code == EPIPE || code == ECONNRESET;
    return error_set(error, has_gone ? FW_UNAVAILABLE : FW_RESOURCE_EXHAUSTED,
                     "cannot reach the compiler's process: %s", strerror(code));
}

/* `direction` is POLLIN or POLLOUT. */
static fw_status transfer(struct channel channel, short direction, void *bytes, size_t size_bytes,
                          fw_error *error)
{
    struct pollfd wanted = {.fd = channel.socket, .events = direction};
    for (size_t done = 0; done < size_bytes;) {
        if (channel.stop && *channel.stop)
            return error_set(error, FW_CANCELLED, "the compile was stopped");
        char *rest = (char *)bytes + done;
        const ssize_t moved =
            direction == POLLIN
                ? recv(channel.socket, rest, size_bytes - done, MSG_DONTWAIT)
                : send(channel.socket, rest, size_bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            poll(&wanted, 1, channel.stop ? STOP_CHECK_MS : -1);
        else
            return report_failure(moved == 0 ? EPIPE : errno, error);
    }
    return FW_OK;
}

fw_status channel_send(struct channel channel, struct span bytes, const fw_error *outcome,
                       fw_error *error)
{
    struct header header = {bytes.size, *outcome};
    TRY(transfer(channel, POLLOUT, &header, sizeof header, error));
    return transfer(channel, POLLOUT, (void *)bytes.bytes, bytes.size, error);
}

fw_status channel_receive(struct channel channel, struct buffer *bytes, fw_error *outcome,
                          fw_error *error)
{
    struct header header;
    TRY(transfer(channel, POLLIN, &header, sizeof header, error));
    char *end = buffer_reserve(bytes, header.size_bytes + 1);
    if (!end)
        return error_no_memory(error);
    TRY(transfer(channel, POLLIN, end, header.size_bytes, error));
    end[header.size_bytes] = '\0';
    bytes->size += header.size_bytes;
    *outcome = header.outcome;
    return FW_OK;
}
