/* An engine with one lane, driven as a server's loop would drive it. Faults fail the test. */
#pragma once

#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>

#include "engine/engine.h"

#include <cmocka.h>

struct rig {
    struct engine *engine;
    struct lane *lane;
    sem_t wakes;
};

/* How a task ended. */
struct outcome {
    bool done;
    fw_error error;
};

/* `text` over `x`, a float32 vector, and the number `n`. */
struct sample {
    struct program_input inputs[2];
    struct program program;
};

void rig_open(struct rig *rig, bool on_fake_gpu, struct engine_options options);
void rig_open_lane(struct rig *rig, struct engine *engine);
void rig_close_lane(struct rig *rig);
void rig_close(struct rig *rig); /* Checks that no device memory is left in use. */

/* The tenant that rig_open has made, which pays for what rig_expect starts. */
extern struct tenant *rig_tenant;

struct completion rig_expect(struct outcome *outcome, uint32_t client);

/* Sleeps whenever the lane allows it, so a lost wake-up hangs. */
fw_status rig_await(struct rig *rig, const struct outcome *outcome);

const struct program *sample_program(struct sample *sample, const char *text, size_t count,
                                     double n);
const struct plan *rig_plan(struct rig *rig, const char *text, size_t count, double n);
