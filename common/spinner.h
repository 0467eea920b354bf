/* Polling that gives way. A thread that polls offers its processor when it finds nothing,
 * so that with few processors it never starves the one that it waits for. A zeroed one is ready. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/macros.h"

/* A thread that keeps the processor this long is not waiting for anything, and would take it at
 * every offer. Beside such a one, sleeping is quicker: a thread that wakes goes first. */
#define SPINNER_LONG_TURN_NS (500 * NS_PER_US)

/* One long turn may be chance, so rests start short, and grow while each soon leads to the next. */
#define SPINNER_FIRST_REST_NS (100 * NS_PER_US)
#define SPINNER_LONGEST_REST_NS (400 * NS_PER_MS)
#define SPINNER_SOON_NS (20 * NS_PER_MS) /* Several of the scheduler's turns. */

/* An offer that is back this soon found no taker. Another would only delay what is awaited. */
#define SPINNER_UNTAKEN_NS 2000
#define SPINNER_ALONE_NS (20 * NS_PER_US)

struct spinner {
    uint64_t next_offer_ns;
    uint64_t rest_ns;
    uint64_t rests_until_ns;
};

static inline bool spinner_is_resting(const struct spinner *spinner, uint64_t now_ns)
{
    return now_ns < spinner->rests_until_ns;
}

/* Returns when the processor came back, or 0 if nobody else had it. */
static inline uint64_t spinner_give_way(struct spinner *spinner, uint64_t now_ns)
{
    if (now_ns < spinner->next_offer_ns)
        return 0;
    sched_yield();
    const uint64_t back_ns = clock_now_ns();
    if (back_ns - now_ns < SPINNER_UNTAKEN_NS) {
        spinner->next_offer_ns = back_ns + SPINNER_ALONE_NS;
        return 0;
    }
    if (back_ns - now_ns >= SPINNER_LONG_TURN_NS) {
        const bool is_soon = now_ns - spinner->rests_until_ns < SPINNER_SOON_NS + spinner->rest_ns;
        spinner->rest_ns =
            is_soon ? MIN(4 * spinner->rest_ns, SPINNER_LONGEST_REST_NS) : SPINNER_FIRST_REST_NS;
        spinner->rests_until_ns = back_ns + spinner->rest_ns;
    }
    return back_ns;
}
