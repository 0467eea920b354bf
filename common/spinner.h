/* Polling that gives way. A thread that polls offers its processor each time that it finds nothing,
 * so that with few processors it never starves the one that it waits for. A zeroed one is ready. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "common/clock.h"

/* A thread that keeps the processor this long is not waiting for anything, and would take it at
 * every offer. Beside such a one, sleeping is quicker: a thread that wakes goes first. */
#define SPINNER_LONG_TURN_NS (500 * NS_PER_US)
#define SPINNER_REST_NS (100 * NS_PER_MS)

struct spinner {
    uint64_t rests_until_ns;
};

static inline bool spinner_is_resting(const struct spinner *spinner, uint64_t now_ns)
{
    return now_ns < spinner->rests_until_ns;
}

static inline void spinner_give_way(struct spinner *spinner, uint64_t now_ns)
{
    sched_yield();
    if (clock_now_ns() - now_ns > SPINNER_LONG_TURN_NS)
        spinner->rests_until_ns = now_ns + SPINNER_REST_NS;
}
