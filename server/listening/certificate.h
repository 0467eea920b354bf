/* The daemon's certificate and key. */
#pragma once

#include "common/error.h"
#include "common/tls.h"

/* Makes a context for new connections, which the caller frees. */
fw_status certificate_load(const char *certificate_path, const char *key_path, SSL_CTX **context,
                           fw_error *error);
