/* The daemon's hold on one process that runs as child.h describes. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

/* A zeroed one has ended. */
struct process {
    pid_t id;
    int socket;
};

/* These two wait for the answer, and append it. The process is ended if `*stop` becomes true
 * meanwhile, or if it cannot be heard. `stop` may be NULL. */
fw_status process_start(struct process *process, const char *name, const char *setting,
                        const atomic_bool *stop, struct buffer *identity, fw_error *error);
fw_status process_compile(struct process *process, const char *source, const atomic_bool *stop,
                          struct buffer *binary, fw_error *error);

bool process_is_alive(const struct process *process);

/* Kills it and reaps it, unless that has been done. */
void process_end(struct process *process);
