/* The benchmark's workloads, as programs. */
#pragma once

#include "common/program.h"

/* Its arguments last only for the call. */
typedef void workload_visitor(void *context, const char *name, const struct program *program);

/* Visits each line of a file such as tests/bench/workloads.jsonl. One without any is an error. */
fw_status workloads_visit(const char *path, workload_visitor *visit, void *context,
                          fw_error *error);
