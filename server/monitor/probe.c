#include "server/monitor/probe.h"

#include "common/clock.h"

#define INTERVAL_MS 1000

static void on_answer(void *context, const fw_error *error)
{
    struct probe *probe = context;
    probe->task = NULL;
    if (!error && probe->answer == ~probe->question)
        probe->computed_ns = clock_now_ns();
}

static void ask(struct probe *probe)
{
    probe->answer = probe->question ^= 1;
    probe->operands[0] = (struct operand){.host = &probe->question};
    probe->operands[1] = (struct operand){.host = &probe->answer};
    probe->task = lane_run(probe->lane, probe->plan, &probe->operands[0], &probe->operands[1],
                           (struct completion){on_answer, probe, probe->tenant, 0});
}

static void on_plan(void *context, const fw_error *error)
{
    struct probe *probe = context;
    probe->task = NULL;
    if (!error && uv_is_active((uv_handle_t *)&probe->timer))
        ask(probe);
}

static void on_timer(uv_timer_t *timer)
{
    struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
    probe->turned_ns = clock_now_ns();
    if (probe->task)
        return;
    if (probe->plan)
        ask(probe);
    else
        probe->task = lane_plan(probe->lane, &probe->program, &probe->plan,
                                (struct completion){on_plan, probe, probe->tenant, 0});
}

void probe_start(struct probe *probe, uv_loop_t *loop, struct lane *lane, struct tenant *tenant)
{
    probe->lane = lane;
    probe->tenant = tenant;
    probe->input = (struct program_input){.name = span_of("x"), .type = {FW_INT32, {1, {1}}}};
    probe->program =
        (struct program){.text = span_of("~x"), .inputs = &probe->input, .input_count = 1};
    probe->turned_ns = clock_now_ns();
    uv_timer_init(loop, &probe->timer);
    uv_timer_start(&probe->timer, on_timer, 0, INTERVAL_MS);
}

void probe_stop(struct probe *probe)
{
    if (probe->lane)
        uv_timer_stop(&probe->timer);
    if (probe->task)
        task_cancel(probe->task);
}
