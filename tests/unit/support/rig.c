#include "tests/unit/support/rig.h"

#include <unistd.h>

#include "engine/runtime/runtime.h"
#include "tests/unit/support/fake_gpu.h"

struct tenant *rig_tenant;

static void wake(void *rig)
{
    sem_post(&((struct rig *)rig)->wakes);
}

void rig_open_lane(struct rig *rig, struct engine *engine)
{
    fw_error error;
    rig->engine = engine;
    sem_init(&rig->wakes, 0, 0);
    assert_int_equal(lane_open(engine, wake, rig, &rig->lane, &error), FW_OK);
}

void rig_close_lane(struct rig *rig)
{
    enum lane_state state;
    do
        state = lane_poll(rig->lane);
    while (state == LANE_EXPECTANT);
    assert_int_equal(state, LANE_IDLE);
    lane_close(rig->lane);
    sem_destroy(&rig->wakes);
}

void rig_open(struct rig *rig, bool on_fake_gpu, struct engine_options options)
{
    fw_error error;
    struct engine *engine;
    options.device = "cpu";
    assert_int_equal(on_fake_gpu ? engine_open_on(fake_gpu_open(), &options, &engine, &error)
                                 : engine_open(&options, &engine, &error),
                     FW_OK);
    rig_tenant = tenant_new(engine);
    rig_open_lane(rig, engine);
}

void rig_close(struct rig *rig)
{
    assert_int_equal(engine_counters(rig->engine).device_bytes_used, 0);
    if (rig->engine->backend == &fake_gpu.backend)
        assert_int_equal(fake_gpu.blocking_calls, 0);
    rig_close_lane(rig);
    engine_close(rig->engine);
}

static void record(void *context, const fw_error *error)
{
    struct outcome *outcome = context;
    assert_false(outcome->done);
    outcome->done = true;
    if (error)
        outcome->error = *error;
}

struct completion rig_expect(struct outcome *outcome, uint32_t client)
{
    *outcome = (struct outcome){0};
    return (struct completion){record, outcome, rig_tenant, client};
}

fw_status rig_await(struct rig *rig, const struct outcome *outcome)
{
    for (;;) {
        const enum lane_state state = lane_poll(rig->lane);
        if (outcome->done)
            return outcome->error.status;
        if (state == LANE_IDLE)
            sem_wait(&rig->wakes);
        else if (state == LANE_PATIENT)
            usleep(1000);
    }
}

const struct program *sample_program(struct sample *sample, const char *text, size_t count,
                                     double n)
{
    *sample = (struct sample){
        .inputs = {{.name = span_of("x"), .type = {FW_FLOAT32, {1, {(int64_t)count}}}},
                   {.name = span_of("n"), .number = {.kind = LITERAL_FLOAT, .real = n}}},
        .program = {.text = span_of(text), .inputs = sample->inputs, .input_count = 2},
    };
    return &sample->program;
}

const struct plan *rig_plan(struct rig *rig, const char *text, size_t count, double n)
{
    struct sample sample;
    struct outcome outcome;
    const struct plan *plan = NULL;
    lane_plan(rig->lane, sample_program(&sample, text, count, n), &plan, rig_expect(&outcome, 0));
    if (rig_await(rig, &outcome) != FW_OK)
        fail_msg("%s: %s", text, outcome.error.message);
    return plan;
}
