/* Tasks that go to the device together, with one launch for each step. Most are one task. Light
 * runs that use the same kernels share a batch, whatever their clients, sizes and numbers. */
#pragma once

#include "engine/runtime/task.h"

struct batch {
    struct task *tasks[BATCH_MAX_RUNS];
    size_t count;

    /* What they need of their queue's room. */
    size_t mapped_bytes;
    size_t workspace_bytes;
    size_t counter_count;
    bool needs_mirror;

    double most_cost;
};

/* Takes the first of the waiting tasks and those that can join it, but leaves them in the list. */
void batch_gather(struct batch *batch, const struct list *waiting, const struct backend *backend);

/* Queues step `index` of every task, or only the portion of it if that has blocks. `precedes_mark`
 * is as for a launch. */
fw_status batch_launch(const struct batch *batch, size_t index, const struct portion *portion,
                       bool precedes_mark, struct engine *engine, struct stream *stream,
                       fw_error *error);

/* Whether to send no more of it. Tasks that share a batch are short, and are run to their end. */
static inline bool batch_is_cancelled(const struct batch *batch)
{
    return batch->count == 1 && batch->tasks[0]->cancelled;
}
