#include "engine/backend/cuda/isolation.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "engine/backend/cuda/compiler.h"
#include "engine/backend/isolated/child.h"
#include "engine/threads/workers.h"

/* Enough for the kernels of most plans. Each process has 16 MB to itself. */
#define MOST_KEPT 4
#define LINGER_NS (3 * NS_PER_S)

static struct cuda_compiler *nvrtc; /* Only in a compiler's process. */

static fw_status set_up(const char *architecture, struct buffer *identity, fw_error *error)
{
    /* An NVRTC that keeps a cache starts the driver for it. */
    if (setenv("CUDA_VISIBLE_DEVICES", "", true) != 0)
        return error_no_memory(error);
    TRY(cuda_compiler_open((int)strtol(architecture, NULL, 10), &nvrtc, error));
    buffer_printf(identity, "%s", cuda_compiler_identity(nvrtc));
    return identity->failed ? error_no_memory(error) : FW_OK;
}

static fw_status compile(const char *source, struct buffer *binary, fw_error *error)
{
    return cuda_compile(nvrtc, source, binary, error);
}

static const struct child_program program = {"fusewire-nvrtc", set_up, compile};

/* Ahead of main and of other constructors, so that any program that can start these processes can
 * also be one. glibc passes it main's arguments. */
__attribute__((constructor(101))) static void run_if_asked(int argc, char **argv)
{
    child_run_if_asked(&program, argc, argv);
}

fw_status cuda_isolated_open(int architecture, struct isolated_compiler **compiler, fw_error *error)
{
    struct isolated_options options = {
        .name = program.name,
        .warm_up_source = CUDA_EMPTY_KERNEL,
        .kept_count = workers_count(MOST_KEPT),
        .linger_ns = LINGER_NS,
    };
    snprintf(options.setting, sizeof options.setting, "%d", architecture);
    return isolated_open(&options, compiler, error);
}
