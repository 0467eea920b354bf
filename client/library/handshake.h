/* The client's side of a TLS handshake, which checks who the daemon is. */
#pragma once

#include "client/library/transport.h"

/* For a connected transport. The daemon's certificate must be for the address's host, and signed by
 * one in $FUSEWIRE_CA_FILE or, without that, by one that the system trusts. Blocks. */
fw_status handshake_make(struct transport *transport, fw_error *error);
