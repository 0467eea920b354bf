/* One run of a kernel, shared by the threads that take its parts. Each has a machine of its own. */
#pragma once

#include "engine/backend/cpu/interpreter/division.h"
#include "engine/backend/cpu/interpreter/machine.h"

struct seat {
    struct machine machine;
    bool is_taken;
    struct plan_fault fault;
    int64_t faulty_turn; /* The earliest is reported, whichever thread had it. */
};

struct run {
    const struct kernel *kernel;
    void *const *buffers;
    const atomic_bool *stop;
    struct layout layout;
    struct division division;
    struct seat *seats; /* The first is the calling thread's. */
    atomic_bool lacks_memory;

    /* Where rows are cut. */
    int pass;
    char *saved; /* For each part, the results of all row reductions, or a spread's digits. */
    size_t saved_bytes;
};

/* False if there is no memory, and then there is nothing to close. */
bool run_open(struct run *run, const struct kernel *kernel, void *const *buffers,
              const atomic_bool *stop);

/* Reports the first failed check, and frees the machines. */
void run_close(struct run *run);

/* Returns a seat's machine, or NULL if the run is to end. */
struct machine *run_begin_part(struct run *run, int seat);

/* Returns whether to go on. */
bool run_end_part(struct run *run, int seat, int64_t part);

/* Adds the other threads' copies of a tally's tables to the tables. */
void run_add_tables(const struct run *run);

/* pieces.c: runs a kernel whose rows are cut. False if it ended early. */
bool pieces_run(struct run *run);
