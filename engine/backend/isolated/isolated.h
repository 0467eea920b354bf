/* A compiler that runs in other processes, so that it can be stopped at any moment, and can crash
 * or run out of memory alone.
 *
 * Each compile has a process to itself. A few are kept ready, and a compile that finds none starts
 * another, which ends once it has been idle for a while. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

#define ISOLATED_MOST_IDLE 32

struct isolated_options {
    const char *name; /* Of a child_program. */
    char setting[16];
    const char *warm_up_source; /* For a process that is started ahead of need. */
    size_t kept_count;          /* At most ISOLATED_MOST_IDLE. */
    uint64_t linger_ns;         /* How long those beyond that count may be idle. */
};

struct isolated_compiler;

/* Waits for the first process, and fails if that cannot be set up. */
fw_status isolated_open(const struct isolated_options *options, struct isolated_compiler **compiler,
                        fw_error *error);

/* Ends the processes. No compile may be under way. NULL is ignored. */
void isolated_close(struct isolated_compiler *compiler);

const char *isolated_identity(const struct isolated_compiler *compiler);

/* As a back end's `compile`. `stop` may be NULL. Any number of threads may compile at once. */
fw_status isolated_compile(struct isolated_compiler *compiler, const char *source,
                           const atomic_bool *stop, struct buffer *binary, fw_error *error);
