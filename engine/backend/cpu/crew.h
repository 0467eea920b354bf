/* The process's threads that help with long kernels, one fewer than it has processors. They help
 * only while a processor is spare, so kernels that run at once get equal shares. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Any number of back ends may have it open. */
fw_status crew_open(fw_error *error);
void crew_close(void);

/* How many threads could work for this one, itself included. An urgent stream's works alone, since
 * it must not wait for threads that give way to others. */
int crew_size(void);

/* Each thread has its own `seat`, and gets its parts in increasing order. The caller's is 0.
 * Returning false skips the parts that have not begun. */
typedef bool crew_part_fn(void *context, int seat, int64_t part);

/* Runs each part once, on at most `seats` threads. False if any part returned false. */
bool crew_run(crew_part_fn *run, void *context, int64_t parts, int seats);
