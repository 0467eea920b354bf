#include "server/monitor/monitor.h"

#include <microhttpd.h>

#include "server/monitor/health.h"
#include "server/monitor/metrics.h"

/* Anyone may connect, so they must not take the descriptors that clients need, nor one host all
 * the places. */
#define MAX_CONNECTIONS 64U
#define MAX_CONNECTIONS_PER_HOST 16U
#define IDLE_S 5U

static unsigned write_verdict(const char *reason_against, struct buffer *body)
{
    buffer_printf(body, "%s\n", reason_against ? reason_against : "ok");
    return reason_against ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static unsigned write_page(struct server *server, const char *method, const char *path,
                           struct buffer *body)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        buffer_printf(body, "use GET\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/livez") == 0)
        return write_verdict(health_why_not_alive(server), body);
    if (strcmp(path, "/readyz") == 0)
        return write_verdict(health_why_not_ready(server), body);
    if (strcmp(path, "/metrics") == 0) {
        metrics_write(server, body);
        return MHD_HTTP_OK;
    }
    buffer_printf(body, "the pages are /metrics, /livez and /readyz\n");
    return MHD_HTTP_NOT_FOUND;
}

// NOLINTBEGIN(readability-non-const-parameter): libmicrohttpd sets the signature.
static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **state)
// NOLINTEND(readability-non-const-parameter)
{
    (void)version, (void)upload, (void)upload_bytes, (void)state;
    struct buffer body = {0};
    const unsigned code = write_page(server, method, path, &body);
    struct MHD_Response *response =
        body.failed ? NULL
                    : MHD_create_response_from_buffer(body.size, body.bytes, MHD_RESPMEM_MUST_COPY);
    buffer_free(&body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    const enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

fw_status monitor_open(struct monitor *monitor, const struct address *address, fw_error *error)
{
    TRY(listener_open(&monitor->listener, address, NULL, error));
    monitor->is_open = true;
    return FW_OK;
}

fw_status monitor_serve(struct monitor *monitor, struct server *server, fw_error *error)
{
    monitor->http = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
        MHD_OPTION_LISTEN_SOCKET, monitor->listener.socket, MHD_OPTION_CONNECTION_LIMIT,
        MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_HOST,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, MHD_OPTION_END);
    if (!monitor->http)
        return error_set(error, FW_UNAVAILABLE, "cannot start the server for --metrics");
    return FW_OK;
}

void monitor_close(struct monitor *monitor)
{
    if (monitor->http)
        MHD_stop_daemon(monitor->http); /* It closes the socket. */
    else if (monitor->is_open)
        listener_close(&monitor->listener);
}
