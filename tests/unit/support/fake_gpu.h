/* A back end that asks of the runtime what a GPU does: staged copies, polling and compiled kernels.
 * It interprets the steps, and tests can hold it up or make it fail. There is one at a time. */
#pragma once

#include "engine/backend/backend.h"

struct fake_gpu {
    struct backend backend;

    atomic_bool hold_steps;       /* Until released or cancelled. */
    atomic_bool hold_compiles;    /* Likewise. */
    atomic_int spared_compile;    /* Is not held. They count from 1. */
    atomic_bool ignore_stops;     /* A held compile says it was stopped only once it is released. */
    atomic_bool hold_marks;       /* All work seems not to have ended. */
    atomic_int copies_until_hold; /* 1 has the next copy set `hold_marks`. */
    _Atomic fw_status compile_status;
    atomic_int loads_to_fail;
    atomic_int allocations_until_failure; /* 1 fails the next, and 0 none. */
    atomic_int pieces_until_failure;      /* Likewise. */
    atomic_int copies_until_failure;      /* Likewise. */
    _Atomic fw_status copy_status;
    _Atomic fw_status step_status;

    atomic_int allocations;
    atomic_int copies;
    atomic_int steps_begun;
    atomic_int compiles_begun;
    atomic_int compiles_stopped;
    atomic_int modules;

    /* Copies of pageable memory, and loading, unloading or pinning pieces on the thread that opened
     * the back end. */
    atomic_int blocking_calls;
};

extern struct fake_gpu fake_gpu;

/* Resets everything. */
struct backend *fake_gpu_open(void);

/* Sleeps until the counter has reached the value. */
void await_count(const atomic_int *counter, int value);
