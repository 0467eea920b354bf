/* Fuses: countdowns that a test sets from outside the process, in the file $FUSEWIRE_FUSES.
 * tests/support/faults.py has the same layout. Without the variable, none is ever set. */
#pragma once

#include <stdbool.h>

enum fuse {
    FUSE_ALLOCATION,   /* Host memory runs out. */
    FUSE_ARENA,        /* Likewise in an arena: few of its calls reach malloc, but any might. */
    FUSE_BACKEND_CALL, /* A call fails, and the device goes on. */
    FUSE_DEVICE,       /* A call fails, and the device is lost. */
    FUSE_TRAP,         /* A kernel is compiled with a trap in it. */
    FUSE_COUNT,
};

/* Counts one chance for the fault. True if it is to happen now. */
bool fuse_blows(enum fuse fuse);

/* Has the `count`th chance from now blow it, or none if that is 0. */
void fuse_set(enum fuse fuse, int count);
bool fuse_has_blown(enum fuse fuse);
