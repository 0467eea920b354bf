/* What came back in a run. A zeroed tally counts nothing and owns nothing. */
#pragma once

#include "client/command/load/histogram.h"
#include "common/error.h"

/* Errors are counted by status, and a wrong answer in FW_OK's place. */
#define TALLY_WRONG_ANSWER FW_OK
#define TALLY_KINDS (FW_INTERNAL + 1)

struct tally {
    /* Of the right answers to each entry of the mix, from when each request was due, so that a
     * stall counts against every request that it held up. */
    struct histogram *latency_ns;
    size_t entry_count;

    uint64_t errors;
    uint64_t errors_by_kind[TALLY_KINDS];
    fw_error first_error;
    uint64_t unsent;      /* Due at the run's rate, and still waiting when time ran out. */
    uint64_t checking_ns; /* That clients waited for the checks of large answers. */
    uint64_t elapsed_ns;
};

fw_status tally_init(struct tally *tally, size_t entry_count, fw_error *error);
void tally_free(struct tally *tally);

void tally_add_errors(struct tally *tally, size_t kind, uint64_t count, const fw_error *error);
void tally_merge(struct tally *total, const struct tally *part);
const char *tally_kind_name(size_t kind);
