/* What comes before the runs' arguments in a batched kernel's parameter. It compiles as C too. */
#pragma once

#define BATCH_MAX_RUNS 32

/* How long a kernel waits at a gate. */
#define GATE_PATIENCE_NS 50000

/* Host memory where a kernel that was launched ahead of its request learns whether to run. */
struct gate {
    /* From the host: twice the ticket to dismiss the kernel, or one more to have it run. A
     * later ticket is only ever given after a run. */
    unsigned long long order;
    char apart[120];

    /* A kernel whose patience has ended stores its ticket in the first, and looks at the order once
     * more. So a host that gives the order and then finds no ticket here knows that it was seen. */
    unsigned long long leaving;
    unsigned long long left;
};

/* Device memory for the blocks of one launch. */
struct batch_words {
    unsigned long long order; /* What the first block found at the gate. */
    unsigned arrivals;        /* Of the blocks that have ended. It is left at zero. */
};

struct batch_header {
    struct gate *gate; /* NULL to run at once. Only a lone run has one. */
    unsigned long long ticket;

    /* Unless NULL, host memory where the kernel stores `mark` once all its writes can be seen. */
    unsigned long long *signal;
    unsigned long long mark;

    struct batch_words *words;
    unsigned turns; /* How often it may run, each time with the next ticket and mark. */
    unsigned all_blocks;
    unsigned blocks[BATCH_MAX_RUNS];
};
