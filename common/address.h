/* Where a daemon listens and its clients connect. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/error.h"

#define ADDRESS_MAX_HOST_BYTES 255

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_un local; /* Its path ends with a NUL. */
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } socket;
    socklen_t socket_bytes;
    bool is_default;
    bool is_tls;
    char host[ADDRESS_MAX_HOST_BYTES + 1]; /* As it was given, less any brackets. */
    char text[sizeof "tls://[]:65535" + ADDRESS_MAX_HOST_BYTES];
};

/* `text` is "unix:PATH", "tls://HOST:PORT" or "tcp://HOST:PORT". A host is looked up, and that of
 * the last form must be on loopback. NULL gives the default: fusewire/socket under
 * $XDG_RUNTIME_DIR, or /tmp/fusewire-UID/socket where that is not set. */
fw_status address_parse(const char *text, struct address *address, fw_error *error);

/* A bare "HOST:PORT" with any host, which becomes "http://HOST:PORT". */
fw_status address_parse_http(const char *text, struct address *address, fw_error *error);

static inline bool address_is_unix(const struct address *address)
{
    return address->socket.any.sa_family == AF_UNIX;
}

/* Makes a TCP address that of a bound socket, which tells what port 0 has become. */
void address_of_socket(int socket, struct address *address);

/* Has either end of a connection send small messages at once. */
void address_tune_socket(const struct address *address, int socket);

/* Both sides call this before they use an address. The default one must lie in a directory that
 * only this user can enter, or another user could pose as the daemon; any other passes. A missing
 * directory is made if `create` is set, and is otherwise FW_UNAVAILABLE. */
fw_status address_check_directory(const struct address *address, bool create, fw_error *error);
