/* A task is sent to the device in shifts of a few milliseconds, each with a turn from an arbiter.
 * Most need only one. This part keeps a task's place, and decides how much a shift takes. */
#pragma once

#include "engine/plan/portions.h"
#include "engine/runtime/work.h"

#define SHIFT_NS 2000000

struct shift {
    /* The next command. The position counts through the work's inputs, steps and outputs. */
    size_t position;
    size_t sent_bytes;      /* Of the buffer there. */
    struct portion portion; /* The latest of the step there; zeroed before its first. */

    enum resource resource;
    double spent; /* 1 is a whole shift. */
    double pace;  /* How much faster the step has run than its cost says. */
};

/* Starts a task's first shift or its next. Returns the part of a whole one that it will take. */
double shift_begin(struct shift *shift, const struct work *work);

/* Moves past the buffers that need no copy. False if nothing is left to send. */
bool shift_seek(struct shift *shift, const struct work *work);

/* Whether the next command has to wait for another shift. */
bool shift_is_full(const struct shift *shift, const struct work *work);

static inline bool shift_is_at_step(const struct shift *shift, const struct work *work)
{
    return shift->position >= work->input_count &&
           shift->position < work->input_count + work->step_count;
}

static inline size_t shift_binding(const struct shift *shift, const struct work *work)
{
    return shift->position - (shift->position < work->input_count ? 0 : work->step_count);
}

/* Each counts a command as sent. The second returns the part of the step to launch, which has no
 * blocks if that is all of it. */
void shift_take_bytes(struct shift *shift, const struct work *work, size_t size_bytes);
struct portion shift_take_portion(struct shift *shift, const struct work *work,
                                  const struct backend *backend);

/* Learns from how long the shift took. A lane that looks late knows only the bounds. */
void shift_learn(struct shift *shift, uint64_t least_ns, uint64_t most_ns);
