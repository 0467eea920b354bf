/* A fixed set of threads that run jobs in the order they came. */
#pragma once

#include <pthread.h>

#include "common/error.h"
#include "common/list.h"

#define WORKERS_MAX 16

/* Planning, compiling and interpreting all recurse over an expression. */
#define WORKER_STACK_BYTES (8 * MIB)

struct job {
    struct list link;
    void (*run)(struct job *job);
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list jobs;
    bool stopping;
    size_t thread_count;
    pthread_t threads[WORKERS_MAX];
};

/* Starts a thread with a stack of WORKER_STACK_BYTES. On it, a write past the limit on file size
 * fails, and does not end the process. */
fw_status worker_thread_start(pthread_t *thread, void *(*run)(void *context), void *context,
                              fw_error *error);

/* A thread for every second processor, but at least two and at most `max_threads`. With a
 * compile on every processor, even at a low priority, cached requests took 2 ms at p99. */
size_t workers_count(size_t max_threads);

/* Starts that many. */
fw_status workers_start(struct workers *workers, size_t max_threads, fw_error *error);

/* Finishes the jobs at hand. Any submitted from now on runs on the thread that submits it. */
void workers_stop(struct workers *workers);

void workers_submit(struct workers *workers, struct job *job, void (*run)(struct job *job));
