/* OpenSSL reads the socket itself, but writes to memory. So many records share one system call, and
 * a write that the socket refuses need not be repeated with the same bytes. */
#include "common/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "common/macros.h"

#define MOST_ENCRYPTED_BYTES (128 * KIB)

SSL_CTX *tls_new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    /* A message that is cut short shows by itself. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_default_read_buffer_len(context, TLS_READ_AHEAD_BYTES);
    return context;
}

const char *tls_take_reason(void)
{
    const unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "unknown cause";
}

bool tls_open(struct tls *tls, SSL_CTX *context, int socket)
{
    SSL *session = SSL_new(context);
    BIO *output = session && SSL_set_rfd(session, socket) ? BIO_new(BIO_s_mem()) : NULL;
    if (!output) {
        SSL_free(session);
        return false;
    }
    SSL_set0_wbio(session, output);
    (SSL_is_server(session) ? SSL_set_accept_state : SSL_set_connect_state)(session);
    *tls = (struct tls){.session = session, .socket = socket};
    return true;
}

bool tls_has_unsent(const struct tls *tls)
{
    return tls->session && BIO_pending(SSL_get_wbio(tls->session)) > 0;
}

/* False, with errno set, if the socket has failed. */
static bool flush(const struct tls *tls)
{
    BIO *output = SSL_get_wbio(tls->session);
    char *bytes;
    const long size_bytes = BIO_get_mem_data(output, &bytes);
    if (size_bytes == 0)
        return true;
    const ssize_t sent_bytes = send(tls->socket, bytes, (size_t)size_bytes, MSG_NOSIGNAL);
    if (sent_bytes > 0)
        (void)BIO_seek(output, BIO_tell(output) + sent_bytes);
    return sent_bytes >= 0 || errno == EAGAIN || errno == EINTR;
}

void tls_close(struct tls *tls)
{
    if (!tls->session)
        return;
    if (!tls->failure && SSL_is_init_finished(tls->session))
        SSL_shutdown(tls->session);
    flush(tls);
    SSL_free(tls->session);
    ERR_clear_error();
    *tls = (struct tls){0};
}

static ssize_t fail_with(int cause)
{
    errno = cause;
    return -1;
}

ssize_t tls_send(struct tls *tls, const struct iovec *pieces, size_t count)
{
    if (!flush(tls))
        return -1;
    if (tls_has_unsent(tls))
        return fail_with(EAGAIN);
    size_t taken_bytes = 0;
    for (size_t i = 0; i < count && taken_bytes < MOST_ENCRYPTED_BYTES; i++) {
        const size_t size_bytes = MIN(pieces[i].iov_len, MOST_ENCRYPTED_BYTES - taken_bytes);
        if (tls->failure ||
            !SSL_write_ex(tls->session, pieces[i].iov_base, size_bytes, &(size_t){0})) {
            tls->failure = tls->failure ? tls->failure : tls_take_reason();
            return fail_with(EPROTO);
        }
        taken_bytes += size_bytes;
    }
    return flush(tls) ? (ssize_t)taken_bytes : -1;
}

/* What a read that gave nothing returns. */
static ssize_t explain_read(struct tls *tls)
{
    const int cause = errno;
    const int outcome = SSL_get_error(tls->session, 0);
    if (outcome == SSL_ERROR_ZERO_RETURN)
        return 0;
    if (outcome == SSL_ERROR_SYSCALL && cause != 0)
        return fail_with(cause);
    if (outcome != SSL_ERROR_WANT_READ)
        tls->failure = tls_take_reason();
    flush(tls); /* Its part of the handshake, or an alert. */
    return fail_with(tls->failure ? EPROTO : EAGAIN);
}

ssize_t tls_receive(struct tls *tls, const struct iovec *pieces, size_t count)
{
    if (tls->failure)
        return fail_with(EPROTO);
    ERR_clear_error();
    size_t total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t filled = 0, more; filled < pieces[i].iov_len; filled += more) {
            errno = 0;
            if (!SSL_read_ex(tls->session, (char *)pieces[i].iov_base + filled,
                             pieces[i].iov_len - filled, &more)) {
                const ssize_t result = explain_read(tls);
                tls->has_unread = total_bytes > 0 && (result == 0 || errno != EAGAIN);
                return total_bytes > 0 ? (ssize_t)total_bytes : result;
            }
            total_bytes += more;
        }
    }
    tls->has_unread = SSL_has_pending(tls->session);
    return (ssize_t)total_bytes;
}
