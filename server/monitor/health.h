/* Whether the daemon should be restarted, and whether it should be sent work. Any thread may ask,
 * once the workers have their probes. Both give the reason against, or NULL. */
#pragma once

#include "server/server.h"

const char *health_why_not_alive(const struct server *server);
const char *health_why_not_ready(const struct server *server);
