/* What runs in the processes of an isolated compiler. */
#pragma once

#include <sys/types.h>

#include "engine/backend/isolated/channel.h"

/* `*compiler` is NULL at first, and then whatever `set_up` left there. */
typedef fw_status isolated_fn(void **compiler, const char *text, struct buffer *answer,
                              fw_error *error);

struct isolated_functions {
    isolated_fn *set_up; /* Once, in the template. It must leave no thread running. */
    isolated_fn *compile;
};

/* Returns as fork does, but only in the parent. The template answers one message with `set_up`, and
 * then starts a worker for each socket that it is sent. A worker answers with `compile`. */
pid_t children_fork_template(int socket, const struct isolated_functions *functions);
