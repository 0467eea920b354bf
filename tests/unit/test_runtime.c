/* Runs, transfers and the memory budget, on the CPU and on a fake GPU. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/unit/support/fake_gpu.h"
#include "tests/unit/support/rig.h"

#define SMALL ((size_t)1000)
#define COPIED ((size_t)20000)  /* Too many to be mapped, and too few to be worth overlapping. */
#define LARGE ((size_t)1000003) /* Floats: several times what a stream can stage at once. */
#define BYTES(count) ((count) * sizeof(float))

static struct rig rig;

/* One run of `x + 1` from host memory to host memory. */
struct run {
    size_t count;
    float first;
    float *x;
    float *y;
    struct operand inputs[2];
    struct operand output;
    struct outcome outcome;
    struct task *task;
};

static void run_prepare(struct run *run, size_t count, float first)
{
    *run = (struct run){.count = count, .first = first};
    run->inputs[0].host = run->x = calloc(count + 1, sizeof(float));
    run->output.host = run->y = calloc(count + 1, sizeof(float));
    if (!run->x || !run->y)
        abort();
    for (size_t i = 0; i < count; i++)
        run->x[i] = first + (float)i;
}

static void run_submit(struct rig *on, struct run *run, const struct plan *plan, uint32_t client)
{
    run->task =
        lane_run(on->lane, plan, run->inputs, &run->output, rig_expect(&run->outcome, client));
}

static void run_start(struct run *run, const struct plan *plan, uint32_t client)
{
    run_prepare(run, (size_t)shape_count(&plan->outputs[0].shape), (float)client);
    run_submit(&rig, run, plan, client);
}

/* Checks the result of a success. */
static fw_status run_end(struct rig *on, struct run *run)
{
    const fw_status status = rig_await(on, &run->outcome);
    size_t wrong = run->y[run->count] != 0;
    for (size_t i = 0; status == FW_OK && i < run->count; i++)
        wrong += run->y[i] != run->first + (float)i + 1;
    free(run->x);
    free(run->y);
    assert_int_equal(wrong, 0);
    return status;
}

static fw_status run_once(size_t count)
{
    const struct plan *plan = rig_plan(&rig, "x + n", count, 1);
    struct run run;
    run_start(&run, plan, 0);
    const fw_status status = run_end(&rig, &run);
    lane_release_plan(rig.lane, plan);
    return status;
}

static struct tensor *new_vector(size_t count)
{
    struct tensor *tensor = NULL;
    fw_error error;
    const struct tensor_type type = {FW_FLOAT32, {1, {(int64_t)count}}};
    assert_int_equal(tensor_new(rig_tenant, &type, &tensor, &error), FW_OK);
    return tensor;
}

static void upload(struct tensor *tensor, size_t offset_bytes, void *host, size_t size_bytes,
                   struct completion completion)
{
    lane_transfer(rig.lane, (struct transfer){true, tensor, offset_bytes, host, size_bytes, false},
                  completion);
}

static void download(struct tensor *tensor, size_t offset_bytes, void *host, size_t size_bytes,
                     struct completion completion)
{
    lane_transfer(rig.lane, (struct transfer){false, tensor, offset_bytes, host, size_bytes, false},
                  completion);
}

static void runs_of_every_size_give_the_answer(void **state)
{
    (void)state;
    static const size_t counts[] = {0, 1, 4, 1001, 16384, 16385, 131072, 131073, LARGE};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(run_once(counts[i]), FW_OK);
}

static void host_bytes_may_have_any_alignment(void **state)
{
    (void)state;
    const float x[4] = {1, 2, 3, 4};
    const float expected[4] = {2, 3, 4, 5};
    char in[sizeof x + 1];
    char out[sizeof x + 3];
    memcpy(in + 1, x, sizeof x);

    const struct plan *plan = rig_plan(&rig, "x + n", 4, 1);
    const struct operand inputs[2] = {{.host = in + 1}};
    struct operand output = {.host = out + 3};
    struct outcome outcome;
    lane_run(rig.lane, plan, inputs, &output, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_memory_equal(out + 3, expected, sizeof expected);
    lane_release_plan(rig.lane, plan);
}

static void a_reduction_can_be_repeated_on_one_stream(void **state)
{
    (void)state;
    struct run run;
    run_prepare(&run, LARGE, 0);
    for (size_t i = 0; i < LARGE; i++)
        run.x[i] = 2;
    const struct plan *plan = rig_plan(&rig, "sum(x)", LARGE, 0);
    for (int i = 0; i < 2; i++) {
        run.y[0] = 0;
        run_submit(&rig, &run, plan, 0);
        assert_int_equal(rig_await(&rig, &run.outcome), FW_OK);
        assert_true(run.y[0] == 2 * LARGE);
    }
    lane_release_plan(rig.lane, plan);
    free(run.x);
    free(run.y);
}

static void tensors_go_up_through_a_run_and_down(void **state)
{
    (void)state;
    struct run run;
    run_prepare(&run, LARGE, 5);
    struct tensor *x = new_vector(LARGE);
    const size_t split = 12345;
    struct outcome parts[2];
    upload(x, 0, run.x, split, rig_expect(&parts[0], 0));
    upload(x, split, (char *)run.x + split, BYTES(LARGE) - split, rig_expect(&parts[1], 1));
    assert_int_equal(rig_await(&rig, &parts[0]), FW_OK);
    assert_int_equal(rig_await(&rig, &parts[1]), FW_OK);

    const struct plan *plan = rig_plan(&rig, "x + n", LARGE, 1);
    run.inputs[0] = (struct operand){.tensor = x};
    run.output.host = NULL;
    run_submit(&rig, &run, plan, 0);
    assert_int_equal(rig_await(&rig, &run.outcome), FW_OK);
    tensor_release(x);
    assert_int_equal(engine_counters(rig.engine).device_bytes_used,
                     ROUND_UP(BYTES(LARGE), PLAN_BUFFER_ALIGNMENT));

    download(run.output.tensor, 0, run.y, BYTES(LARGE), rig_expect(&run.outcome, 0));
    assert_int_equal(run_end(&rig, &run), FW_OK);
    tensor_release(run.output.tensor);
    lane_release_plan(rig.lane, plan);
}

static void transfers_stay_inside_the_tensor(void **state)
{
    (void)state;
    struct tensor *empty = new_vector(0);
    struct outcome outcome;
    char byte = 0;
    download(empty, 0, NULL, 0, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    upload(empty, 0, &byte, 1, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_INVALID_ARGUMENT);
    upload(empty, SIZE_MAX, &byte, 1, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_INVALID_ARGUMENT);
    tensor_release(empty);
}

/* Pipelines more runs than there are marks or mapped bytes, and cancels some along the way. */
static void *run_a_crowd(void *engine)
{
    static const size_t counts[] = {3, 4000, 16000, 16000, 50001};
    enum {
        RUNS = 300
    };
    struct rig own;
    rig_open_lane(&own, engine);
    const struct plan *plans[COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        plans[i] = rig_plan(&own, "x + n", counts[i], 1);

    struct run runs[RUNS];
    for (uint32_t i = 0; i < RUNS; i++) {
        run_prepare(&runs[i], counts[i % COUNT_OF(counts)], (float)i);
        run_submit(&own, &runs[i], plans[i % COUNT_OF(counts)], i < RUNS / 2 ? 0 : i % 7);
    }
    for (size_t i = 0; i < RUNS; i++) {
        if (i % 11 == 0 && i + 3 < RUNS && !runs[i + 3].outcome.done)
            task_cancel(runs[i + 3].task);
        const fw_status status = run_end(&own, &runs[i]);
        assert_true(status == FW_OK || (status == FW_CANCELLED && i % 11 == 3));
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        lane_release_plan(own.lane, plans[i]);
    rig_close_lane(&own);
    return NULL;
}

static void lanes_share_plans_and_take_turns_at_memory(void **state)
{
    (void)state;
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_a_crowd, rig.engine), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(engine_counters(rig.engine).plans_built, 4);
}

static void a_run_that_could_never_fit_is_refused(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", 2000000, 1);
    struct run run;
    run_start(&run, plan, 0);
    assert_int_equal(run_end(&rig, &run), FW_RESOURCE_EXHAUSTED);
    assert_string_equal(run.outcome.error.message,
                        "this needs 16000000 bytes of device memory, and the limit is 12000000");
    lane_release_plan(rig.lane, plan);
}

static void memory_held_by_tensors_is_not_waited_for(void **state)
{
    (void)state;
    struct tensor *held = new_vector(2000000);
    struct tensor *second;
    fw_error error;
    assert_int_equal(run_once(LARGE), FW_RESOURCE_EXHAUSTED);
    assert_int_equal(tensor_new(rig_tenant, tensor_type(held), &second, &error),
                     FW_RESOURCE_EXHAUSTED);
    assert_non_null(strstr(error.message, "resident tensors hold 8000000"));
    tensor_release(held);
    assert_int_equal(run_once(LARGE), FW_OK);
}

static void a_run_waits_its_turn_for_memory_and_can_be_cancelled(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", LARGE, 1);
    struct run runs[3];
    for (uint32_t i = 0; i < COUNT_OF(runs); i++)
        run_start(&runs[i], plan, i);
    assert_in_range(engine_counters(rig.engine).device_bytes_used, 2 * BYTES(LARGE),
                    3 * BYTES(LARGE));
    task_cancel(runs[1].task);
    assert_int_equal(run_end(&rig, &runs[1]), FW_CANCELLED);
    assert_int_equal(run_end(&rig, &runs[2]), FW_OK);
    assert_true(runs[0].outcome.done);
    assert_int_equal(run_end(&rig, &runs[0]), FW_OK);
    lane_release_plan(rig.lane, plan);
}

static void a_small_run_is_one_launch_and_nothing_else(void **state)
{
    (void)state;
    const int allocations = fake_gpu.allocations;
    assert_int_equal(run_once(SMALL), FW_OK);
    assert_int_equal(fake_gpu.allocations, allocations);
    assert_int_equal(fake_gpu.copies, 0);
    assert_int_equal(engine_counters(rig.engine).kernels_launched, 1);
}

static void an_unused_input_is_not_uploaded(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "n", LARGE, 7);
    const struct operand inputs[2] = {0};
    double answer = 0;
    struct operand output = {.host = &answer};
    struct outcome outcome;
    lane_run(rig.lane, plan, inputs, &output, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_true(answer == 7);
    assert_int_equal(fake_gpu.copies, 0);
    lane_release_plan(rig.lane, plan);
}

static void one_client_shares_a_stream_and_two_do_not(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", COPIED, 1);
    struct run runs[4];
    fake_gpu.hold_steps = true;
    for (uint32_t i = 0; i < COUNT_OF(runs); i++)
        run_start(&runs[i], plan, i / 3);
    assert_int_equal(lane_poll(rig.lane), LANE_BUSY);
    assert_int_equal(engine_counters(rig.engine).kernels_launched, COUNT_OF(runs));
    await_count(&fake_gpu.steps_begun, 2);
    while (lane_poll(rig.lane) != LANE_PATIENT)
        assert_int_equal(fake_gpu.steps_begun, 2);

    fake_gpu.hold_steps = false;
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_int_equal(run_end(&rig, &runs[i]), FW_OK);
    lane_release_plan(rig.lane, plan);
}

static void light_runs_that_are_ready_together_share_a_launch(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", SMALL, 1);
    struct run runs[BATCH_MAX_RUNS + 2];
    for (uint32_t client = 0; client < COUNT_OF(runs); client++)
        run_start(&runs[client], plan, client);
    task_cancel(runs[0].task);
    lane_poll(rig.lane);
    task_cancel(runs[1].task); /* Too late, and the others must not suffer. */
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_int_equal(run_end(&rig, &runs[i]), i == 0 ? FW_CANCELLED : FW_OK);
    assert_int_equal(engine_counters(rig.engine).kernels_launched, 2);
    lane_release_plan(rig.lane, plan);
}

static void a_light_run_does_not_wait_behind_its_clients_long_one(void **state)
{
    (void)state;
    const struct plan *plans[] = {rig_plan(&rig, "x + n", COPIED, 1),
                                  rig_plan(&rig, "x + n", SMALL, 1)};
    struct run runs[2];
    fake_gpu.hold_steps = true;
    for (int i = 0; i < 2; i++) {
        run_start(&runs[i], plans[i], 0);
        lane_poll(rig.lane);
        await_count(&fake_gpu.steps_begun, i + 1);
    }
    fake_gpu.hold_steps = false;
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(run_end(&rig, &runs[i]), FW_OK);
        lane_release_plan(rig.lane, plans[i]);
    }
}

static void a_run_that_cannot_be_placed_leaves_its_batch_alone(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", SMALL, 1);
    struct run runs[3];
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        run_prepare(&runs[i], SMALL, (float)i);
        runs[i].output.host = i == 0 ? NULL : runs[i].y;
        run_submit(&rig, &runs[i], plan, 0);
    }
    fake_gpu.allocations_until_failure = 1;
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_int_equal(run_end(&rig, &runs[i]), i == 0 ? FW_RESOURCE_EXHAUSTED : FW_OK);
    lane_release_plan(rig.lane, plan);
}

static void a_plan_that_was_used_lately_is_found_at_once(void **state)
{
    (void)state;
    struct sample sample;
    assert_null(lane_find_plan(rig.lane, sample_program(&sample, "x + n", SMALL, 1)));
    const struct plan *built = rig_plan(&rig, "x + n", SMALL, 1);
    const struct plan *found = lane_find_plan(rig.lane, &sample.program);
    assert_ptr_equal(found, built);
    lane_release_plan(rig.lane, built);

    /* Others want its place meanwhile, and none is taken for it. */
    for (int n = 2; n < 1000; n++) {
        assert_null(lane_find_plan(rig.lane, sample_program(&sample, "x + n", SMALL, n)));
        lane_release_plan(rig.lane, rig_plan(&rig, "x + n", SMALL, n));
    }
    struct run run;
    run_start(&run, found, 0);
    assert_int_equal(run_end(&rig, &run), FW_OK);
    lane_release_plan(rig.lane, found);
}

static fw_status share(size_t size_bytes, struct region **region)
{
    struct outcome outcome;
    lane_share(rig.lane, size_bytes, region, rig_expect(&outcome, 0));
    return rig_await(&rig, &outcome);
}

static void a_region_is_copied_piece_by_piece_with_no_staging(void **state)
{
    (void)state;
    struct region *region;
    assert_int_equal(share(3 * BACKEND_PIECE_BYTES, &region), FW_OK);
    char *start = region_bytes(region);
    float *x =
        (float *)(start + backend_piece_bytes(start, SIZE_MAX) + BACKEND_PIECE_BYTES) - SMALL;
    const struct plan *plan = rig_plan(&rig, "x + n", LARGE, 1);
    const struct operand inputs[2] = {{.host = x, .is_pinned = true}};
    struct operand output = inputs[0];
    struct outcome outcome;
    lane_run(rig.lane, plan, inputs, &output, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_true(x[-1] == 0 && x[0] == 1 && x[LARGE - 1] == 1 && x[LARGE] == 0);
    assert_int_equal(fake_gpu.copies, 4);
    lane_release_plan(rig.lane, plan);
    region_release(region);
}

static void a_region_that_cannot_be_pinned_leaves_nothing_behind(void **state)
{
    (void)state;
    struct region *region = NULL;
    fake_gpu.pieces_until_failure = 2;
    assert_int_equal(share(2 * BACKEND_PIECE_BYTES, &region), FW_RESOURCE_EXHAUSTED);
    assert_int_equal(share(SIZE_MAX, &region), FW_RESOURCE_EXHAUSTED);
    assert_null(region);
    assert_int_equal(engine_counters(rig.engine).shared_bytes_used, 0);
}

static void cancelling_ends_a_run_at_any_stage(void **state)
{
    (void)state;
    const struct plan *plan = rig_plan(&rig, "x + n", LARGE, 1);
    struct run run;
    fake_gpu.hold_steps = true;
    for (int polls = 0; polls < 2; polls++) {
        run_start(&run, plan, 0);
        if (polls > 0)
            lane_poll(rig.lane);
        /* A poll stages one slice, which is two copies if it spans a piece's boundary. */
        const void *x = run.inputs[0].host;
        const int copies = polls * (backend_piece_bytes(x, 512 * KIB) < 512 * KIB ? 2 : 1);
        task_cancel(run.task);
        assert_int_equal(run_end(&rig, &run), FW_CANCELLED);
        assert_int_equal(fake_gpu.copies, copies);
    }

    run_prepare(&run, LARGE, 0);
    run.output.host = NULL;
    run_submit(&rig, &run, plan, 0);
    while (fake_gpu.steps_begun == 0)
        lane_poll(rig.lane);
    task_cancel(run.task);
    assert_int_equal(run_end(&rig, &run), FW_CANCELLED);
    assert_null(run.output.tensor);

    fake_gpu.hold_steps = false;
    assert_int_equal(run_once(LARGE), FW_OK);
    lane_release_plan(rig.lane, plan);
}

static void a_failure_spoils_only_its_own_run(void **state)
{
    (void)state;
    for (int nth = 1; nth <= 2; nth++) {
        fake_gpu.allocations_until_failure = nth;
        assert_int_equal(run_once(LARGE), FW_RESOURCE_EXHAUSTED);
    }
    fake_gpu.copy_status = FW_INTERNAL;
    assert_int_equal(run_once(LARGE), FW_INTERNAL);
    fake_gpu.copy_status = FW_OK;
    fake_gpu.step_status = FW_INTERNAL;
    assert_int_equal(run_once(LARGE), FW_INTERNAL);
    assert_int_equal(run_once(SMALL), FW_INTERNAL);
    fake_gpu.step_status = FW_OK;

    assert_false(engine_is_lost(rig.engine));
    assert_int_equal(run_once(LARGE), FW_OK);
}

static void a_lane_that_cannot_open_leaves_nothing_behind(void **state)
{
    (void)state;
    for (int nth = 1; nth <= 4; nth++) {
        struct lane *lane;
        fw_error error;
        fake_gpu.allocations_until_failure = nth;
        assert_int_equal(lane_open(rig.engine, NULL, NULL, &lane, &error), FW_RESOURCE_EXHAUSTED);
    }
}

static void a_lost_device_fails_all_later_work(void **state)
{
    (void)state;
    fake_gpu.step_status = FW_UNAVAILABLE;
    assert_int_equal(run_once(SMALL), FW_UNAVAILABLE);
    assert_true(engine_is_lost(rig.engine));
    fake_gpu.step_status = FW_OK;
    assert_int_equal(run_once(SMALL), FW_UNAVAILABLE);
    assert_int_equal(fake_gpu.steps_begun, 1);
}

static void only_known_devices_open(void **state)
{
    (void)state;
    static const char *const devices[] = {
        "", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:4294967296"};
    struct engine *engine;
    fw_error error;
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        const struct engine_options options = {.device = devices[i]};
        assert_int_equal(engine_open(&options, &engine, &error), FW_INVALID_ARGUMENT);
        assert_non_null(strstr(error.message, "is not auto, cpu or cuda:N"));
    }
    const struct engine_options missing = {.device = "cuda:999"};
    assert_int_not_equal(engine_open(&missing, &engine, &error), FW_OK);
    assert_non_null(strstr(error.message, "cannot use cuda:999: "));
}

static void a_clone_takes_patches_and_leaves_its_original_alone(void **state)
{
    (void)state;
    struct run run;
    struct outcome outcome;
    struct operand copy = {0};
    struct tensor *original = new_vector(LARGE);
    struct tensor *part = new_vector(SMALL);
    run_prepare(&run, LARGE, 0);
    upload(original, 0, run.x, BYTES(LARGE), rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    upload(part, 0, run.x, BYTES(SMALL), rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);

    task_cancel(lane_clone(rig.lane, original, &copy, rig_expect(&outcome, 0)));
    assert_int_equal(rig_await(&rig, &outcome), FW_CANCELLED);
    lane_clone(rig.lane, original, &copy, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_int_equal(tensor_reference_count(original), 1);
    const struct patch patch = {part, copy.tensor, BYTES(LARGE - SMALL)};
    lane_patch(rig.lane, &patch, 1, rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);

    download(original, 0, run.y, BYTES(LARGE), rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_memory_equal(run.y, run.x, BYTES(LARGE));
    download(copy.tensor, 0, run.y, BYTES(LARGE), rig_expect(&outcome, 0));
    assert_int_equal(rig_await(&rig, &outcome), FW_OK);
    assert_memory_equal(run.y, run.x, BYTES(LARGE - SMALL));
    assert_memory_equal(run.y + LARGE - SMALL, run.x, BYTES(SMALL));
    tensor_release(original);
    tensor_release(part);
    tensor_release(copy.tensor);
    free(run.x);
    free(run.y);
}

static const struct engine_options limited = {.max_device_bytes = 12000000};

static int open_cpu(void **state)
{
    (void)state;
    rig_open(&rig, false, limited);
    return 0;
}

static int open_fake_gpu(void **state)
{
    (void)state;
    rig_open(&rig, true, limited);
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

#define ON(device, test)                                             \
    {                                                                \
#test " (" #device ")", test, open_##device, close_rig, NULL \
    }
#define ON_BOTH(test) ON(cpu, test), ON(fake_gpu, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(runs_of_every_size_give_the_answer),
        ON_BOTH(host_bytes_may_have_any_alignment),
        ON_BOTH(a_reduction_can_be_repeated_on_one_stream),
        ON_BOTH(tensors_go_up_through_a_run_and_down),
        ON_BOTH(transfers_stay_inside_the_tensor),
        ON_BOTH(a_clone_takes_patches_and_leaves_its_original_alone),
        ON_BOTH(lanes_share_plans_and_take_turns_at_memory),
        ON_BOTH(a_run_that_could_never_fit_is_refused),
        ON_BOTH(memory_held_by_tensors_is_not_waited_for),
        ON_BOTH(a_run_waits_its_turn_for_memory_and_can_be_cancelled),
        ON(fake_gpu, a_small_run_is_one_launch_and_nothing_else),
        ON(fake_gpu, an_unused_input_is_not_uploaded),
        ON(fake_gpu, one_client_shares_a_stream_and_two_do_not),
        ON_BOTH(light_runs_that_are_ready_together_share_a_launch),
        ON(fake_gpu, a_light_run_does_not_wait_behind_its_clients_long_one),
        ON(fake_gpu, a_run_that_cannot_be_placed_leaves_its_batch_alone),
        ON(fake_gpu, a_plan_that_was_used_lately_is_found_at_once),
        ON(fake_gpu, a_region_is_copied_piece_by_piece_with_no_staging),
        ON(fake_gpu, a_region_that_cannot_be_pinned_leaves_nothing_behind),
        ON(fake_gpu, cancelling_ends_a_run_at_any_stage),
        ON(fake_gpu, a_failure_spoils_only_its_own_run),
        ON(fake_gpu, a_lane_that_cannot_open_leaves_nothing_behind),
        ON(fake_gpu, a_lost_device_fails_all_later_work),
        cmocka_unit_test(only_known_devices_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
