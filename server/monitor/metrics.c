#include "server/monitor/metrics.h"

#include "server/monitor/health.h"
#include "server/worker.h"

static void declare(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP fusewire_%s %s\n# TYPE fusewire_%s %s\n", name, help, name, type);
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

struct metric {
    const char *name;
    double value;
    const char *help;
};

static void write_all(struct buffer *out, const char *type, const struct metric *metrics,
                      size_t count)
{
    for (const struct metric *metric = metrics; metric < metrics + count; metric++) {
        declare(out, metric->name, type, metric->help);
        buffer_printf(out, "fusewire_%s %.15g\n", metric->name, metric->value);
    }
}

static void write_counters(const struct server *server, const struct counters *sums,
                           struct buffer *out)
{
    /* In this order, so that the difference cannot fall below 0. */
    const struct engine_counters probes = tenant_counters(server->probe_tenant);
    const struct engine_counters engine = engine_counters(server->engine);
#define LESS_PROBES(name) (double)(engine.name - probes.name)
    const struct metric counters[] = {
        {"requests_total", (double)sums->requests, "Requests received."},
        {"received_bytes_total", (double)sums->bytes_received, "Bytes read from clients."},
        {"sent_bytes_total", (double)sums->bytes_sent, "Bytes written to clients."},
        {"eval_compile_seconds_total", seconds(sums->eval_compile_ns),
         "Time that evals waited for plans and kernels."},
        {"eval_run_seconds_total", seconds(sums->eval_run_ns),
         "Time that evals were with the device."},
        {"plans_built_total", LESS_PROBES(plans_built), "Programs that were not in the cache."},
        {"kernels_compiled_total", LESS_PROBES(kernels_compiled), "Kernels compiled."},
        {"kernels_read_from_disk_total", LESS_PROBES(kernels_read_from_disk),
         "Kernels found in the disk cache."},
        {"kernels_launched_total", LESS_PROBES(kernels_launched), "Kernels run."},
    };
    write_all(out, "counter", counters, COUNT_OF(counters));
}

static void write_gauges(const struct server *server, struct buffer *out)
{
    const struct engine_info *info = engine_info(server->engine);
    const struct engine_counters engine = engine_counters(server->engine);
    size_t connections = 0;
    for (size_t i = 0; i < server->worker_count; i++)
        connections += server->workers[i].connection_count;
    const struct metric gauges[] = {
        {"ready", !health_why_not_ready(server), "1 while the daemon computes and takes work."},
        {"start_time_seconds", (double)server->start_time, "When it started, in Unix time."},
        {"connections", (double)connections, "Open connections."},
        {"device_used_bytes", (double)engine.device_bytes_used, "Held by tensors and requests."},
        {"device_limit_bytes", (double)info->max_device_bytes, "--max-device-memory."},
        {"shared_used_bytes", (double)engine.shared_bytes_used, "Held by regions."},
        {"shared_limit_bytes", (double)info->max_shared_bytes, "--max-shared-memory."},
        {"host_used_bytes", (double)server->accounts.host_bytes, "Held by messages and replies."},
        {"host_limit_bytes", (double)server->accounts.max_host_bytes, "--max-host-memory."},
        {"reload_failed", server->has_reload_failed, "1 if the last SIGHUP met a bad file."},
    };
    write_all(out, "gauge", gauges, COUNT_OF(gauges));
}

static void write_failures(const struct server *server, struct buffer *out)
{
    declare(out, "requests_failed_total", "counter", "Requests answered with an error.");
    for (fw_status status = FW_OK + 1; status < WORKER_STATUSES; status++) {
        uint64_t count = 0;
        for (size_t i = 0; i < server->worker_count; i++)
            count += server->workers[i].failures[status];
        buffer_printf(out, "fusewire_requests_failed_total{code=\"%s\"} %ju\n",
                      fw_status_name(status), (uintmax_t)count);
    }
}

static void write_latencies(const struct server *server, const struct counters *sums,
                            struct buffer *out)
{
    declare(out, "eval_seconds", "histogram",
            "Evals that succeeded, from their last byte to their reply.");
    uint64_t count = 0;
    for (int bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        for (size_t i = 0; i < server->worker_count; i++)
            count += server->workers[i].latencies[bucket];
        if (bucket < LATENCY_BUCKETS - 1)
            buffer_printf(out, "fusewire_eval_seconds_bucket{le=\"%.10g\"} %ju\n",
                          seconds(latency_bucket_end_ns(bucket)), (uintmax_t)count);
    }
    buffer_printf(out, "fusewire_eval_seconds_bucket{le=\"+Inf\"} %ju\n", (uintmax_t)count);
    buffer_printf(out, "fusewire_eval_seconds_sum %.15g\n",
                  seconds(sums->eval_queue_ns + sums->eval_compile_ns + sums->eval_run_ns));
    buffer_printf(out, "fusewire_eval_seconds_count %ju\n", (uintmax_t)count);
}

void metrics_write(struct server *server, struct buffer *out)
{
    struct counters sums = {0};
    accounts_count_all(&server->accounts, &sums);
    for (size_t i = 0; i < server->worker_count; i++)
        counters_add(&sums, &server->workers[i].stranger_counters);

    declare(out, "build_info", "gauge", "The version, and the kind of device.");
    buffer_printf(out, "fusewire_build_info{version=\"" FW_VERSION "\",device=\"%s\"} 1\n",
                  engine_info(server->engine)->device_kind);
    write_gauges(server, out);
    write_counters(server, &sums, out);
    write_failures(server, out);
    write_latencies(server, &sums, out);
}
