/* Feeds tasks to one stream, a shift of one batch at a time, and learns when each ends.
 *
 * It never waits: it sends what it has room for, and marks tell it when there is more. */
#pragma once

#include "engine/runtime/batch.h"
#include "engine/runtime/ring.h"

/* What to do when a mark passes. */
struct checkpoint {
    size_t task_count; /* It concerns this many, the oldest that have started. */
    bool ends_shift;
    size_t staging_taken;
    size_t mapped_taken;
    struct {
        void *to;
        const void *from;
        size_t size_bytes;
    } download;
};

struct queue {
    struct list link;
    bool is_private; /* To one client at a time. */
    struct engine *engine;
    struct stream *stream;
    char *device_memory; /* The counters, the workspace and the mirror. */
    struct ring mapped;
    struct ring staging;

    size_t task_count;
    uint32_t latest_client;
    struct list waiting;
    struct list started;

    struct batch batch;   /* What is being sent, less any task that could not be placed. */
    size_t started_count; /* With those tasks; 0 between batches. */
    size_t unmarked_commands;
    size_t unmarked_bytes;

    size_t marks_set;
    size_t marks_passed;
    struct checkpoint checkpoints[STREAM_MAX_MARKS];

    size_t copied_bytes; /* By the lane's thread, since its poll began. */
};

/* The queue starts zeroed, and is closed even if this fails. An express one takes only light runs
 * and small copies within the device. */
fw_status queue_open(struct queue *queue, struct engine *engine, struct waker waker,
                     bool is_express, fw_error *error);
void queue_close(struct queue *queue);

void queue_add(struct queue *queue, struct task *task);
void queue_remove(struct queue *queue, struct task *task); /* Only while TASK_QUEUED. */

/* A poll calls these in turn. Each is true if it got anywhere. Tasks whose shift has ended move
 * to `finished`, and after their last shift their outputs are delivered. */
bool queue_collect(struct queue *queue, struct list *finished);
bool queue_send(struct queue *queue);

/* As the back end's `stand_by`, if the queue is idle. */
void queue_stand_by(struct queue *queue);

/* True if this poll stopped short, so as not to hold up the lane's thread. */
bool queue_has_yielded(const struct queue *queue);
