#include "server/listening/certificate.h"

static fw_status refuse(const char *option, const char *path, const char *cause, fw_error *error)
{
    return error_set(error, FW_INVALID_ARGUMENT, "%s %s: %s", option, quote(span_of(path)).text,
                     cause);
}

static fw_status fill(SSL_CTX *context, const char *certificate_path, const char *key_path,
                      fw_error *error)
{
    /* Or a key that has a passphrase would stop the daemon at a prompt. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (!SSL_CTX_use_certificate_chain_file(context, certificate_path))
        return refuse("--tls-cert", certificate_path, tls_take_reason(), error);
    if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0)
        return refuse("--tls-cert", certificate_path, "it has expired", error);
    if (!SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM))
        return refuse("--tls-key", key_path, tls_take_reason(), error);
    if (!SSL_CTX_check_private_key(context))
        return refuse("--tls-key", key_path, "it is not the certificate's", error);
    return FW_OK;
}

fw_status certificate_load(const char *certificate_path, const char *key_path, SSL_CTX **context,
                           fw_error *error)
{
    SSL_CTX *made = tls_new_context(TLS_server_method());
    const fw_status status =
        made ? fill(made, certificate_path, key_path, error) : error_no_memory(error);
    if (status == FW_OK)
        *context = made;
    else
        SSL_CTX_free(made);
    return status;
}
