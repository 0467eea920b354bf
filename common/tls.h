/* One end of a TLS connection, on a socket that does not block. It never raises SIGPIPE. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>
#include <sys/uio.h>

/* The most that an end reads from its socket ahead of its caller. */
#define TLS_READ_AHEAD_BYTES (64 * 1024)

struct tls {
    SSL *session;
    int socket;
    bool has_unread;     /* tls_receive has more to say, though the socket may show nothing. */
    const char *failure; /* Why the protocol failed, or NULL. errno was then EPROTO. */
};

/* With the settings that both ends share. NULL when there is no memory. */
SSL_CTX *tls_new_context(const SSL_METHOD *method);

/* OpenSSL's reason for what failed last on this thread, which it then forgets. */
const char *tls_take_reason(void);

/* The socket stays the caller's. False when there is no memory. The handshake takes place in the
 * first calls of tls_receive. */
bool tls_open(struct tls *tls, SSL_CTX *context, int socket);

/* Says goodbye if the socket has room. A zeroed one is ignored. */
void tls_close(struct tls *tls);

/* Both are as writev and readv. Bytes that tls_send has taken may still be unsent, and so may an
 * answer that tls_receive owes. Then send again once there is room, if only with no pieces. */
ssize_t tls_send(struct tls *tls, const struct iovec *pieces, size_t count);
ssize_t tls_receive(struct tls *tls, const struct iovec *pieces, size_t count);
bool tls_has_unsent(const struct tls *tls);
