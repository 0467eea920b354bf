/* What runs in a compiler's process. That is the daemon's own program, started afresh with the
 * compiler's name as its name, a setting as its argument, and a socket as its standard input.
 *
 * It first says the compiler's identity, and then answers each source with a binary. It exits as
 * soon as the socket closes, so it cannot outlive the daemon. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

typedef fw_status child_fn(const char *text, struct buffer *answer, fw_error *error);

struct child_program {
    const char *name;  /* As `ps` shows it: at most 15 bytes. */
    child_fn *set_up;  /* From the setting to the identity. */
    child_fn *compile; /* From a source to a binary. */
};

/* Returns only if this process was not started as that program. */
void child_run_if_asked(const struct child_program *program, int argc, char **argv);
