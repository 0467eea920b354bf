#include "client/library/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "common/clock.h"

#define PATIENCE_S 10

static fw_status trust(SSL_CTX *context, fw_error *error)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    const char *path = secure_getenv("FUSEWIRE_CA_FILE");
    if (!path || !*path)
        return SSL_CTX_set_default_verify_paths(context) ? FW_OK : error_no_memory(error);
    if (!SSL_CTX_load_verify_file(context, path))
        return error_set(error, FW_INVALID_ARGUMENT, "FUSEWIRE_CA_FILE %s: %s",
                         quote(span_of(path)).text, tls_take_reason());
    /* So that the file may hold the daemon's own certificate, whoever signed it. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return FW_OK;
}

static bool expect_host(SSL *session, const char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host))
        return true;
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

static fw_status open_session(struct transport *transport, fw_error *error)
{
    SSL_CTX *context = tls_new_context(TLS_client_method());
    fw_status status = context ? trust(context, error) : error_no_memory(error);
    if (status == FW_OK && !(tls_open(&transport->tls, context, transport->socket) &&
                             expect_host(transport->tls.session, transport->address.host)))
        status = error_no_memory(error);
    SSL_CTX_free(context);
    return status;
}

static fw_status explain(const struct transport *transport, const char *cause, fw_error *error)
{
    const struct quoted address = quote(span_of(transport->address.text));
    const long verdict = SSL_get_verify_result(transport->tls.session);
    if (verdict == X509_V_OK)
        return error_set(error, FW_UNAVAILABLE, "the TLS handshake with %s failed: %s",
                         address.text, cause);
    const bool is_unknown = verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
                            verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                            verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
    return error_set(error, FW_UNAUTHENTICATED, "the certificate of %s is not trusted: %s%s",
                     address.text, X509_verify_cert_error_string(verdict),
                     is_unknown ? "; name a file with its signer's in FUSEWIRE_CA_FILE" : "");
}

fw_status handshake_make(struct transport *transport, fw_error *error)
{
    struct tls *tls = &transport->tls;
    fcntl(transport->socket, F_SETFL, O_NONBLOCK);
    TRY(open_session(transport, error));
    const uint64_t deadline_ns = clock_now_ns() + PATIENCE_S * NS_PER_S;
    for (int result; (result = SSL_do_handshake(tls->session)) != 1;) {
        if (SSL_get_error(tls->session, result) != SSL_ERROR_WANT_READ)
            return explain(transport, tls_take_reason(), error);
        if (tls_send(tls, NULL, 0) < 0 && errno != EAGAIN)
            return explain(transport, strerror(errno), error);
        if (clock_now_ns() >= deadline_ns)
            return explain(transport, "it did not answer in time", error);
        TRY(transport_wait(transport, tls_has_unsent(tls), deadline_ns, error));
    }
    return FW_OK;
}
