/* The operands EXPR [NAME=VALUE]... as a request. */
#pragma once

#include "client/command/operand.h"
#include "client/command/options.h"

#define JOB_SYNOPSIS "EXPR [NAME=VALUE]..."
#define JOB_HELP                                                                      \
    "EXPR is written as in NumPy: assignments, then one output or a tuple of them.\n" \
    "If it is -, it is read from standard input.\n"                                   \
    "A VALUE is one of:\n"                                                            \
    "  data.npy           a file, or - for standard input\n"                          \
    "  2, 0.5, true       a number\n"                                                 \
    "  @/name             a tensor that is resident in the daemon\n"                  \
    "  float32[1024,3]    random data: floats in [0, 1), integers in [0, 100)\n"

struct job_input {
    char *name;
    struct operand operand;
};

struct job {
    const char *expression; /* Borrowed from the operands. */
    fw_request *request;
    struct job_input *inputs; /* The request borrows their data. */
    size_t input_count;
    size_t sent_bytes; /* Of tensor data, each time. */
};

enum job_purpose {
    JOB_EVAL,
    JOB_PREPARE,
};

fw_status job_check(const struct options *options, fw_error *error);

/* Call job_free afterwards, whatever the status. */
fw_status job_build(struct job *job, const struct words *operands, enum job_purpose purpose,
                    fw_error *error);
void job_free(struct job *job);

void job_bind(fw_request *request, const char *name, const struct operand *operand);
