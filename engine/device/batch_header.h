/* What comes before the runs' arguments in a batched kernel's parameter. It compiles as C too. */
#pragma once

#define BATCH_MAX_RUNS 32

struct batch_header {
    /* Unless NULL, host memory where the kernel stores `mark` once all its writes can be seen. */
    unsigned long long *signal;
    unsigned long long mark;
    unsigned *arrivals; /* Counts the blocks that have ended. It is left at zero. */
    unsigned all_blocks;
    unsigned blocks[BATCH_MAX_RUNS];
};
