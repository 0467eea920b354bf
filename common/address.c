#include "common/address.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNIX_PREFIX "unix:"
#define TCP_PREFIX "tcp://"
#define TLS_PREFIX "tls://"
#define FORMS UNIX_PREFIX "PATH, " TCP_PREFIX "HOST:PORT or " TLS_PREFIX "HOST:PORT"

static fw_status set_path(struct address *address, const char *path, fw_error *error)
{
    const struct span span = span_of(path);
    if (span.size >= sizeof address->socket.local.sun_path)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "the socket path %s is too long: %zu bytes, over the limit of %zu",
                         quote(span).text, span.size, sizeof address->socket.local.sun_path - 1);
    address->socket.local.sun_family = AF_UNIX;
    address->socket_bytes = sizeof address->socket.local;
    memcpy(address->socket.local.sun_path, path, span.size + 1);
    snprintf(address->text, sizeof address->text, UNIX_PREFIX "%s", address->socket.local.sun_path);
    return FW_OK;
}

static fw_status set_default_path(struct address *address, fw_error *error)
{
    const char *runtime_directory = secure_getenv("XDG_RUNTIME_DIR");
    char path[PATH_MAX];
    if (runtime_directory && runtime_directory[0] == '/')
        snprintf(path, sizeof path, "%s/fusewire/socket", runtime_directory);
    else
        snprintf(path, sizeof path, "/tmp/fusewire-%u/socket", geteuid());
    return set_path(address, path, error);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_loopback(const struct address *address)
{
    if (address->socket.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->socket.ipv6.sin6_addr);
    return ntohl(address->socket.ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Both sides choose the same one of a name's addresses. A client that tried each in turn could
 * give its token to whoever listens on another. */
static fw_status look_up(struct address *address, const char *port, fw_error *error)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    const int result = getaddrinfo(address->host, port, &hints, &found);
    if (result != 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s", gai_strerror(result));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&address->socket, chosen->ai_addr, chosen->ai_addrlen);
    address->socket_bytes = chosen->ai_addrlen;
    freeaddrinfo(found);
    return FW_OK;
}

static fw_status set_host_and_port(struct address *address, const char *prefix, const char *text,
                                   fw_error *error)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : "";
    if (colon == text || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return error_set(error, FW_INVALID_ARGUMENT, "expected HOST:PORT, with a port up to 65535");
    const size_t brackets = *text == '[' && colon[-1] == ']';
    const size_t host_bytes = (size_t)(colon - text) - 2 * brackets;
    if (host_bytes > ADDRESS_MAX_HOST_BYTES)
        return error_set(error, FW_INVALID_ARGUMENT, "the host is longer than %d bytes",
                         ADDRESS_MAX_HOST_BYTES);
    memcpy(address->host, text + brackets, host_bytes);
    snprintf(address->text, sizeof address->text, "%s%s", prefix, text);
    return look_up(address, port, error);
}

static fw_status set_network_address(struct address *address, const char *text, fw_error *error)
{
    address->is_tls = starts_with(text, TLS_PREFIX);
    const char *prefix = address->is_tls ? TLS_PREFIX : TCP_PREFIX;
    TRY(set_host_and_port(address, prefix, text + strlen(prefix), error));
    if (address->is_tls || is_loopback(address))
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT,
                     "TCP is not encrypted, so its host must be on loopback, as 127.0.0.1 is; "
                     "between machines, use " TLS_PREFIX);
}

fw_status address_parse(const char *text, struct address *address, fw_error *error)
{
    *address = (struct address){.is_default = !text};
    if (!text)
        return set_default_path(address, error);
    if (starts_with(text, UNIX_PREFIX) && text[strlen(UNIX_PREFIX)])
        return set_path(address, text + strlen(UNIX_PREFIX), error);
    if (!starts_with(text, TCP_PREFIX) && !starts_with(text, TLS_PREFIX))
        return error_set(error, FW_INVALID_ARGUMENT, "address %s is not of the form " FORMS,
                         quote(span_of(text)).text);
    if (set_network_address(address, text, error) != FW_OK)
        return error_prefix(error, "address %s: ", quote(span_of(text)).text);
    return FW_OK;
}

fw_status address_parse_http(const char *text, struct address *address, fw_error *error)
{
    *address = (struct address){0};
    if (set_host_and_port(address, "http://", text, error) != FW_OK)
        return error_prefix(error, "address %s: ", quote(span_of(text)).text);
    return FW_OK;
}

void address_of_socket(int socket, struct address *address)
{
    char host[INET6_ADDRSTRLEN];
    char port[sizeof "65535"];
    if (getsockname(socket, &address->socket.any, &address->socket_bytes) != 0 ||
        getnameinfo(&address->socket.any, address->socket_bytes, host, sizeof host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return;
    const size_t scheme_bytes = strcspn(address->text, ":");
    snprintf(address->text + scheme_bytes, sizeof address->text - scheme_bytes,
             strchr(host, ':') ? "://[%s]:%s" : "://%s:%s", host, port);
}

/* This only makes things quicker, so a failure is ignored. */
void address_tune_socket(const struct address *address, int socket)
{
    if (!address_is_unix(address))
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

fw_status address_check_directory(const struct address *address, bool create, fw_error *error)
{
    if (!address->is_default)
        return FW_OK;
    const char *path = address->socket.local.sun_path;
    const struct span name = {path, (size_t)(strrchr(path, '/') - path)};
    char directory[sizeof address->socket.local.sun_path] = {0};
    memcpy(directory, name.bytes, name.size);

    struct stat status;
    if ((create && mkdir(directory, S_IRWXU) != 0 && errno != EEXIST) ||
        lstat(directory, &status) != 0) {
        const char *cause = strerror(errno);
        return error_set(error, FW_UNAVAILABLE, "the socket's directory %s: %s", quote(name).text,
                         cause);
    }
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
        return error_set(error, FW_PERMISSION_DENIED,
                         "%s must be a directory, not a link, that only you can enter; "
                         "it has owner %u and mode %03o",
                         quote(name).text, status.st_uid, status.st_mode & ACCESSPERMS);
    return FW_OK;
}
