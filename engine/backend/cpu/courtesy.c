/* A lower priority is not enough: the system lets a thread finish its slice of several milliseconds
 * while one that has just woken waits. So long kernels also yield, but only while short ones are
 * about, since each yield may go to another program. */
#include "engine/backend/cpu/courtesy.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/clock.h"

#define NICENESS 10
#define YIELD_INTERVAL_NS (200 * NS_PER_US)
#define COURTEOUS_NS (100 * NS_PER_MS)

static _Atomic uint64_t courteous_until_ns;
static _Thread_local bool is_in_background;
static _Thread_local uint64_t next_yield_ns;

void courtesy_begin(bool is_urgent)
{
    if (is_urgent) {
        /* Written seldom, since all streams share it. */
        const uint64_t now_ns = clock_now_ns();
        if (courteous_until_ns < now_ns + COURTEOUS_NS)
            courteous_until_ns = now_ns + 2 * COURTEOUS_NS;
    } else if (!is_in_background) {
        is_in_background = true;
        const int ignored = nice(NICENESS); /* On Linux it concerns this thread alone. */
        (void)ignored;
    }
}

bool courtesy_is_in_background(void)
{
    return is_in_background;
}

void courtesy_give_way(void)
{
    if (!is_in_background)
        return;
    const uint64_t now_ns = clock_now_ns();
    if (now_ns >= next_yield_ns && now_ns < courteous_until_ns) {
        sched_yield();
        next_yield_ns = clock_now_ns() + YIELD_INTERVAL_NS;
    }
}
