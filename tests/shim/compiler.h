/* Compiles emitted CUDA as host C++, under AddressSanitizer and UndefinedBehaviorSanitizer. The
 * binary is a shared object that finds their runtimes, and the math library, in the daemon. */
#pragma once

#include <limits.h>

#include "engine/backend/backend.h"

struct compiler {
    /* Every file stays until compiler_close, so that a sanitizer's report can point into it. */
    char directory[PATH_MAX / 2];
    atomic_uint files_named;
};

/* Call compiler_close after a failure too. */
fw_status compiler_open(struct compiler *compiler, fw_error *error);
void compiler_close(struct compiler *compiler);

/* The compiler's own messages go to stderr. */
fw_status compiler_compile(struct compiler *compiler, const char *source, const atomic_bool *stop,
                           struct buffer *binary, fw_error *error);

/* `library` is a handle from dlopen. */
fw_status compiler_load(struct compiler *compiler, struct span binary, void **library,
                        fw_error *error);
