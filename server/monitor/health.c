#include "server/monitor/health.h"

#include "server/worker.h"

#define READY_WITHIN_NS (5 * NS_PER_S)
#define TURNING_WITHIN_NS (30 * NS_PER_S)

static bool is_older(uint64_t then_ns, uint64_t age_ns)
{
    return then_ns == 0 || then_ns + age_ns < clock_now_ns();
}

const char *health_why_not_alive(const struct server *server)
{
    if (engine_is_lost(server->engine))
        return "the device has failed";
    for (size_t i = 0; i < server->worker_count && server->phase == SERVER_SERVING; i++) {
        if (is_older(server->workers[i].probe.turned_ns, TURNING_WITHIN_NS))
            return "a loop is stuck";
    }
    return NULL;
}

const char *health_why_not_ready(const struct server *server)
{
    const char *reason = health_why_not_alive(server);
    if (reason)
        return reason;
    if (server->phase != SERVER_SERVING)
        return "the daemon is stopping";
    for (size_t i = 0; i < server->worker_count; i++) {
        if (is_older(server->workers[i].probe.computed_ns, READY_WITHIN_NS))
            return "the device has not answered lately";
    }
    return NULL;
}
