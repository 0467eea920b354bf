/* What a compiled kernel uses, as the assembler reports it. */
#pragma once

#include "engine/backend/cuda/compiler.h"

struct usage {
    long registers;
    long spilled_bytes; /* Stores and loads. A stack frame alone is no spill: `sin` has one. */
};

fw_status usage_of_kernel(const struct cuda_compiler *compiler, const char *source,
                          struct usage *usage, fw_error *error);

/* A report that lacks a figure is an error, or a new wording would let every kernel pass. */
fw_status usage_from_report(const char *report, struct usage *usage, fw_error *error);
