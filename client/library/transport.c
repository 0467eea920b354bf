#include "client/library/transport.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/library/handshake.h"
#include "common/clock.h"
#include "common/descriptor.h"

static fw_status no_daemon(const struct address *address, fw_error *error)
{
    const struct quoted quoted = quote(span_of(address->text));
    return error_set(error, FW_UNAVAILABLE,
                     "no daemon is listening on %s; start one with: fusewired%s%s%s", quoted.text,
                     address->is_default ? "" : " --listen ",
                     address->is_default ? "" : quoted.text,
                     address_is_unix(address) ? ""
                     : address->is_tls        ? " --accounts FILE --tls-cert FILE --tls-key FILE"
                                              : " --accounts FILE");
}

static fw_status socket_failure(const struct transport *transport, const char *action,
                                fw_error *error)
{
    const fw_status status = errno == EACCES ? FW_PERMISSION_DENIED : FW_UNAVAILABLE;
    const char *cause = transport->tls.failure ? transport->tls.failure : strerror(errno);
    return error_set(error, status, "cannot %s the daemon at %s: %s", action,
                     quote(span_of(transport->address.text)).text, cause);
}

static fw_status hung_up(const struct transport *transport, fw_error *error)
{
    const struct address *address = &transport->address;
    const bool may_want_tls =
        transport->received_bytes == 0 && !address_is_unix(address) && !address->is_tls;
    return error_set(error, FW_UNAVAILABLE, "the daemon at %s closed the connection%s",
                     quote(span_of(address->text)).text,
                     may_want_tls ? "; if that port takes TLS, write tls://" : "");
}

static fw_status choose_address(const char *text, struct address *address, fw_error *error)
{
    if (text)
        return address_parse(text, address, error);
    const char *variable = secure_getenv("FUSEWIRE_ADDRESS");
    if (!variable || !*variable)
        return address_parse(NULL, address, error);
    if (address_parse(variable, address, error) != FW_OK)
        return error_prefix(error, "FUSEWIRE_ADDRESS: ");
    return FW_OK;
}

fw_status transport_connect(struct transport *transport, const char *address, fw_error *error)
{
    struct address *peer = &transport->address;
    transport->socket = transport->received_descriptor = -1;
    TRY(choose_address(address, peer, error));
    const fw_status directory = address_check_directory(peer, false, error);
    if (directory != FW_OK)
        return directory == FW_UNAVAILABLE ? no_daemon(peer, error) : directory;

    transport->socket = socket(peer->socket.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (transport->socket < 0)
        return socket_failure(transport, "connect to", error);
    address_tune_socket(peer, transport->socket);
    if (TEMP_FAILURE_RETRY(connect(transport->socket, &peer->socket.any, peer->socket_bytes)) == 0)
        return peer->is_tls ? handshake_make(transport, error) : FW_OK;
    if (errno == ENOENT || errno == ECONNREFUSED)
        return no_daemon(peer, error);
    return socket_failure(transport, "connect to", error);
}

void transport_close(struct transport *transport)
{
    transport_drop_descriptor(transport);
    tls_close(&transport->tls);
    if (transport->socket >= 0)
        close(transport->socket);
}

void transport_shut_down(struct transport *transport)
{
    shutdown(transport->socket, SHUT_RDWR);
}

void transport_drop_descriptor(struct transport *transport)
{
    if (transport->received_descriptor >= 0)
        close(transport->received_descriptor);
    transport->received_descriptor = -1;
}

fw_status transport_send(struct transport *transport, struct iovec *pieces, size_t count,
                         size_t *sent, fw_error *error)
{
    /* Topping a full socket up in small writes made uploads up to 9% slower. */
    *sent = 0;
    if (transport->is_full && poll(&(struct pollfd){transport->socket, POLLOUT, 0}, 1, 0) == 0)
        return FW_OK;

    const struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    const ssize_t size = transport->tls.session
                             ? tls_send(&transport->tls, pieces, count)
                             : sendmsg(transport->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    *sent = (size_t)MAX(size, 0);
    size_t offered = 0;
    for (size_t i = 0; i < count; i++)
        offered += pieces[i].iov_len;
    transport->is_full = transport->tls.session ? tls_has_unsent(&transport->tls) : *sent < offered;
    return size >= 0 || errno == EAGAIN ? FW_OK : socket_failure(transport, "send to", error);
}

static ssize_t receive_plain(struct transport *transport, struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    struct descriptor_room room;
    descriptor_expect(&message, &room);
    const ssize_t size = recvmsg(transport->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size > 0 && descriptor_received(&message) >= 0) {
        transport_drop_descriptor(transport);
        transport->received_descriptor = descriptor_received(&message);
    }
    return size;
}

fw_status transport_receive(struct transport *transport, struct iovec *pieces, size_t count,
                            size_t *received, fw_error *error)
{
    const ssize_t size = transport->tls.session ? tls_receive(&transport->tls, pieces, count)
                                                : receive_plain(transport, pieces, count);
    *received = (size_t)MAX(size, 0);
    transport->received_bytes += *received;
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        return hung_up(transport, error);
    return size > 0 || errno == EAGAIN ? FW_OK : socket_failure(transport, "receive from", error);
}

fw_status transport_wait(struct transport *transport, bool sending, uint64_t deadline_ns,
                         fw_error *error)
{
    struct pollfd watched = {.fd = transport->socket, .events = POLLIN | (sending ? POLLOUT : 0)};
    const uint64_t now_ns = clock_now_ns();
    const struct timespec left = clock_timespec(deadline_ns - MIN(now_ns, deadline_ns));
    if (ppoll(&watched, 1, deadline_ns == TRANSPORT_NO_DEADLINE ? NULL : &left, NULL) < 0 &&
        errno != EINTR)
        return socket_failure(transport, "wait for", error);
    return FW_OK;
}
