/* The HTTP port for /metrics, /livez and /readyz, served by a thread of its own. */
#pragma once

#include "server/listening/listener.h"
#include "server/server.h"

/* A zeroed one is closed. */
struct monitor {
    bool is_open;
    struct listener listener;
    struct MHD_Daemon *http;
};

/* Takes the port. Its clients wait until monitor_serve, which needs the server's workers. */
fw_status monitor_open(struct monitor *monitor, const struct address *address, fw_error *error);
fw_status monitor_serve(struct monitor *monitor, struct server *server, fw_error *error);
void monitor_close(struct monitor *monitor);
