/* Proof that a worker can compute: once a second it runs a small kernel and checks the answer. */
#pragma once

#include <stdatomic.h>

#include "engine/engine.h"
#include "server/loop.h"

/* A zeroed one does nothing. */
struct probe {
    /* When its loop last turned, and when it last got the right answer, by clock_now_ns. Any thread
     * may read these. */
    _Atomic uint64_t turned_ns;
    _Atomic uint64_t computed_ns;

    uv_timer_t timer;
    struct lane *lane;
    struct tenant *tenant;
    struct task *task;       /* NULL between runs. */
    const struct plan *plan; /* For the worker to release. */
    struct program_input input;
    struct program program;
    int32_t question;
    int32_t answer;
    struct operand operands[2];
};

/* On the loop's thread. */
void probe_start(struct probe *probe, uv_loop_t *loop, struct lane *lane, struct tenant *tenant);

/* It is over once it has no task. */
void probe_stop(struct probe *probe);
