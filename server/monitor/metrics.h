/* The daemon's totals in Prometheus's text format. Nothing in them tells one account from another.
 */
#pragma once

#include "common/buffer.h"
#include "server/server.h"

/* From any thread. */
void metrics_write(struct server *server, struct buffer *out);
