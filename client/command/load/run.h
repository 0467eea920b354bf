/* Keeps a daemon busy from several connections, each with a thread. */
#pragma once

#include <stdatomic.h>

#include "client/command/load/feed.h"
#include "client/command/load/tally.h"

struct load_progress {
    double elapsed_s;
    uint64_t answers;
    uint64_t errors;
};

struct load_plan {
    const struct mix *mix;
    const struct feed *feeds;
    size_t client_count;
    size_t depth;
    double rate; /* A second, over all clients. With 0, each reply prompts the next request. */
    bool is_poisson;
    bool checks_answers;
    double duration_s;

    const atomic_bool *stop; /* Once true, the time is over. */

    /* Unless NULL, called a few times a second. */
    void (*show)(const struct load_plan *plan, struct load_progress progress);
    const char *label;
};

/* Sends for the duration, then waits for the requests in flight. A failed request, a wrong answer
 * and a lost connection are tallied, not returned. Call tally_free whatever the status. */
fw_status load_run(const struct load_plan *plan, struct tally *tally, fw_error *error);
