/* What one run of a load measured, as the reports give it. */
#pragma once

#include "client/command/load/run.h"

#define FIGURES_MOST_BARS 8

/* The daemon's own counters, which take in the account's other clients too. */
struct server_counters {
    uint64_t evals, eval_queue_ns, eval_compile_ns, eval_run_ns, kernels_launched;
};

struct load_figures {
    const struct load_plan *plan;
    const struct tally *tally;
    struct histogram latency_ns; /* Of all the mix. */
    double seconds;
    double requests_per_second;
    double gigabytes_per_second;
    double checking_share; /* Of the clients' time. */

    /* The latencies in ranges that widen by a constant factor. */
    struct {
        double up_to_us;
        uint64_t count;
    } bars[FIGURES_MOST_BARS];
    size_t bar_count;

    /* Means for each request, unless the daemon could not be asked. */
    bool has_server;
    double queue_us, compile_us, run_us, launches;
};

struct percentile {
    const char *label, *key;
    double percent;
};

extern const struct percentile figures_percentiles[6];

/* Left zeroed if the daemon cannot be asked. */
void figures_ask_server(fw_client *client, struct server_counters *counters);

/* `moves_inputs` unless they were resident. The figures borrow the plan and the tally. */
void figures_work_out(struct load_figures *figures, const struct load_plan *plan,
                      const struct tally *tally, bool moves_inputs);
void figures_add_server(struct load_figures *figures, struct server_counters before,
                        struct server_counters after);

double figures_latency_us(const struct histogram *latency_ns, double percent);
double figures_mean_us(const struct histogram *latency_ns);
