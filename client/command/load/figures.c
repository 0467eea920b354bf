#include "client/command/load/figures.h"

#include <math.h>

#include "client/library/once.h"
#include "common/clock.h"

#define BYTES_PER_GB 1e9

const struct percentile figures_percentiles[] = {
    {"p50", "p50_us", 50},       {"p90", "p90_us", 90},          {"p99", "p99_us", 99},
    {"p99.9", "p99_9_us", 99.9}, {"p99.99", "p99_99_us", 99.99}, {"max", "max_us", 100},
};

static uint64_t counter_named(const fw_response *stats, const char *name)
{
    for (size_t i = 0; i < fw_response_counter_count(stats); i++) {
        if (strcmp(fw_response_counter(stats, i)->name, name) == 0)
            return fw_response_counter(stats, i)->value;
    }
    return 0;
}

void figures_ask_server(fw_client *client, struct server_counters *counters)
{
    fw_response *stats;
    *counters = (struct server_counters){0};
    if (client_call_once(client, fw_request_stats(), &stats, &(fw_error){0}) == FW_OK)
        *counters = (struct server_counters){
            .evals = counter_named(stats, "evals"),
            .eval_queue_ns = counter_named(stats, "eval_queue_ns"),
            .eval_compile_ns = counter_named(stats, "eval_compile_ns"),
            .eval_run_ns = counter_named(stats, "eval_run_ns"),
            .kernels_launched = counter_named(stats, "kernels_launched"),
        };
    fw_response_free(stats);
}

double figures_latency_us(const struct histogram *latency_ns, double percent)
{
    return (double)histogram_percentile(latency_ns, percent) / NS_PER_US;
}

double figures_mean_us(const struct histogram *latency_ns)
{
    return latency_ns->total / (double)MAX(latency_ns->count, 1) / NS_PER_US;
}

static void cut_into_bars(struct load_figures *figures)
{
    const struct histogram *latency = &figures->latency_ns;
    const double least = (double)MAX(histogram_percentile(latency, 0), 1);
    uint64_t counted = 0;
    while (counted < latency->count) {
        const double share = (double)(figures->bar_count + 1) / FIGURES_MOST_BARS;
        const uint64_t up_to =
            share < 1 ? (uint64_t)(least * pow((double)latency->max / least, share)) : latency->max;
        const uint64_t count = histogram_count_up_to(latency, up_to) - counted;
        figures->bars[figures->bar_count].up_to_us = (double)up_to / NS_PER_US;
        figures->bars[figures->bar_count++].count = count;
        counted += count;
    }
}

void figures_work_out(struct load_figures *figures, const struct load_plan *plan,
                      const struct tally *tally, bool moves_inputs)
{
    *figures = (struct load_figures){
        .plan = plan, .tally = tally, .seconds = (double)MAX(tally->elapsed_ns, 1) / NS_PER_S};
    double moved_bytes = 0;
    for (size_t i = 0; i < tally->entry_count; i++) {
        const struct mix_entry *entry = &plan->mix->entries[i];
        const size_t each_bytes =
            entry->received_bytes + (moves_inputs ? entry->job.sent_bytes : 0);
        moved_bytes += (double)tally->latency_ns[i].count * (double)each_bytes;
        histogram_merge(&figures->latency_ns, &tally->latency_ns[i]);
    }
    figures->requests_per_second = (double)figures->latency_ns.count / figures->seconds;
    figures->gigabytes_per_second = moved_bytes / BYTES_PER_GB / figures->seconds;
    figures->checking_share = MIN(
        (double)tally->checking_ns / NS_PER_S / figures->seconds / (double)plan->client_count, 1);
    cut_into_bars(figures);
}

void figures_add_server(struct load_figures *figures, struct server_counters before,
                        struct server_counters after)
{
    figures->has_server = after.evals > before.evals;
    if (!figures->has_server)
        return;
    const double evals = (double)(after.evals - before.evals);
    figures->queue_us = (double)(after.eval_queue_ns - before.eval_queue_ns) / NS_PER_US / evals;
    figures->compile_us =
        (double)(after.eval_compile_ns - before.eval_compile_ns) / NS_PER_US / evals;
    figures->run_us = (double)(after.eval_run_ns - before.eval_run_ns) / NS_PER_US / evals;
    figures->launches = (double)(after.kernels_launched - before.kernels_launched) / evals;
}
