#pragma once

#include "engine/cache/recent.h"
#include "engine/runtime/queues.h"

struct lane {
    struct engine *engine;
    struct waker waker;
    struct queues queues;
    uint64_t progress_ns; /* When a queue last got anywhere. */
    uint64_t now_ns;      /* When the last poll had collected what had ended. */
    uint64_t earlier_ns;  /* The same for the poll before. */
    uint64_t nudged_ns;
    size_t awaited_turns;
    struct buffer signature;
    struct recent_plans recent;

    struct list finished;
    struct list spare_tasks;
    size_t spare_count;

    /* Tasks whose wait has ended. This is all that other threads touch. */
    pthread_mutex_t inbox_lock;
    struct list inbox;
    atomic_bool has_mail;
};
