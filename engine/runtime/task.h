/* A task's life: perhaps a wait for its plan, its region or memory, perhaps shifts on the device,
 * and then its completion. Only its lane's thread touches it, except to end a wait. */
#pragma once

#include "engine/runtime/region.h"
#include "engine/runtime/shift.h"

enum task_stage {
    TASK_PLANNING,
    TASK_SHARING,
    TASK_CLAIMING,
    TASK_AWAITING_TURN,
    TASK_QUEUED, /* On a queue, with nothing of this shift sent to the device yet. */
    TASK_STARTED,
    TASK_FINISHED, /* With its shift, at least. */
};

struct task {
    struct list link;
    struct lane *lane;
    struct completion completion;
    enum task_stage stage;
    atomic_bool cancelled;
    uint64_t started_ns; /* With the device; 0 until then. */
    uint64_t shift_started_ns;

    struct plan_request request;
    const struct plan **plan; /* NULL unless this task finds a plan. */
    struct region_order order;

    struct claim claim;
    bool holds_claim;
    struct work work;
    struct shift shift;
    struct turn turn;
    struct queue *queue;

    fw_error error; /* Its status is FW_OK until the task fails. */
};

/* After a shift: whether it needs another. */
static inline bool task_has_more(struct task *task)
{
    return task->work.is_long && shift_seek(&task->shift, &task->work);
}

/* The first failure is the one reported. */
static inline void task_fail(struct task *task, const fw_error *error)
{
    if (task->error.status == FW_OK)
        task->error = *error;
}
