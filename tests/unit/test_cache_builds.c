/* Builds that compete, fail or lose their waiters. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/cache/plans.h"
#include "engine/cache/signature.h"
#include "tests/unit/support/fake_gpu.h"
#include "tests/unit/support/rig.h"

#define FLOOD 100
#define GREEDY 0
#define MODEST 1

struct asker {
    struct plan_request request;
    fw_status status;
    atomic_int notices;
};

static struct kernel_cache kernels;
static struct plan_cache plans;
static struct cache_account accounts[2];
static struct asker flood[FLOOD];

static void record(struct cache_waiter *waiter, const fw_error *error)
{
    struct asker *asker = CONTAINER_OF(waiter, struct asker, request.waiter);
    asker->status = error ? error->status : FW_OK;
    asker->notices++;
}

/* The plan has a kernel for each number from `first` on. Plans that differ only in `n` share all.
 */
static void ask(struct asker *asker, int account, uint32_t client, int first, int count, double n)
{
    struct buffer text = {0};
    struct buffer signature = {0};
    struct sample sample;
    for (int number = first; number < first + count; number++)
        buffer_printf(&text, "x[:%d] * n + %d.5, ", 2 + number, number);
    const struct program *program = sample_program(&sample, text.bytes, 1000, n);
    *asker = (struct asker){
        .request = {.waiter.notify = record, .account = &accounts[account], .client = client}};
    if (plan_cache_get(&plans, signature_write(&signature, program), &asker->request) == CACHE_HIT)
        record(&asker->request.waiter, NULL);
    buffer_free(&signature);
    buffer_free(&text);
}

static fw_status answer(struct asker *asker)
{
    await_count(&asker->notices, 1);
    cache_release(asker->request.waiter.entry);
    assert_int_equal(asker->notices, 1);
    return asker->status;
}

static void cancel(struct asker *asker)
{
    plan_cache_cancel(&asker->request);
    assert_int_equal(asker->notices, 1);
    assert_int_equal(answer(asker), FW_CANCELLED);
}

static int usual_count(void)
{
    return (int)plans.builders[BUILD_COMPILE].options.usual_count;
}

/* The next compile after those that one connection may have at once will not be held. */
static void hold_the_usual_compiles(void)
{
    fake_gpu.hold_compiles = true;
    fake_gpu.spared_compile = usual_count() + 1;
}

static void start_flood(void)
{
    hold_the_usual_compiles();
    for (int i = 0; i < FLOOD; i++)
        ask(&flood[i], GREEDY, 1, i, 1, 1.5);
    await_count(&fake_gpu.compiles_begun, usual_count());
}

static void end_flood(void)
{
    fake_gpu.hold_compiles = false;
    for (int i = 0; i < FLOOD; i++)
        assert_int_equal(answer(&flood[i]), FW_OK);
}

static void another_account_passes_a_flood_and_each_pays_for_its_own(void **state)
{
    (void)state;
    struct asker modest;
    start_flood();
    ask(&modest, MODEST, 2, FLOOD, 1, 1.5);
    assert_int_equal(answer(&modest), FW_OK);
    end_flood();
    assert_int_equal(accounts[MODEST].plans_built, 1);
    assert_int_equal(accounts[MODEST].kernels_compiled, 1);
    assert_int_equal(accounts[GREEDY].plans_built, FLOOD);
    assert_int_equal(accounts[GREEDY].kernels_compiled, FLOOD);
}

static void another_connection_passes_a_plan_of_many_kernels(void **state)
{
    (void)state;
    struct asker greedy;
    struct asker modest;
    hold_the_usual_compiles();
    ask(&greedy, GREEDY, 1, 0, FLOOD, 1.5);
    await_count(&fake_gpu.compiles_begun, usual_count());
    ask(&modest, GREEDY, 2, FLOOD, 1, 1.5);
    assert_int_equal(answer(&modest), FW_OK);
    fake_gpu.hold_compiles = false;
    assert_int_equal(answer(&greedy), FW_OK);
    assert_int_equal(kernels.compiled, FLOOD + 1);
}

static void ask_for_the_end_of_a_flood(double n)
{
    struct asker modest;
    hold_the_usual_compiles();
    for (int i = 0; i < FLOOD; i++) {
        ask(&flood[i], GREEDY, 1, i, 1, 1.5);
        await_count(&fake_gpu.compiles_begun, MIN(i + 1, usual_count()));
    }
    ask(&modest, MODEST, 2, FLOOD - 1, 1, n);
    assert_int_equal(answer(&modest), FW_OK);
    end_flood();
    assert_int_equal(kernels.compiled, FLOOD);
}

static void a_plan_is_not_held_back_by_who_asked_first(void **state)
{
    (void)state;
    ask_for_the_end_of_a_flood(1.5);
}

static void a_kernel_is_not_held_back_by_who_asked_first(void **state)
{
    (void)state;
    ask_for_the_end_of_a_flood(2.5);
}

static void compiles_that_nobody_waits_for_are_stopped_or_dropped(void **state)
{
    (void)state;
    struct asker asker;
    fake_gpu.hold_compiles = true;
    ask(&asker, GREEDY, 1, 0, FLOOD, 1.5);
    await_count(&fake_gpu.compiles_begun, usual_count());
    cancel(&asker);
    await_count(&fake_gpu.compiles_stopped, usual_count());

    fake_gpu.hold_compiles = false;
    ask(&asker, GREEDY, 1, FLOOD, 1, 1.5);
    assert_int_equal(answer(&asker), FW_OK);
    assert_int_equal(fake_gpu.compiles_begun, usual_count() + 1);
}

static void a_later_request_does_not_join_a_compile_that_is_stopping(void **state)
{
    (void)state;
    struct asker asker;
    fake_gpu.hold_compiles = fake_gpu.ignore_stops = true;
    fake_gpu.spared_compile = 2;
    ask(&asker, GREEDY, 1, 0, 1, 1.5);
    await_count(&fake_gpu.compiles_begun, 1);
    cancel(&asker);
    ask(&asker, GREEDY, 1, 0, 1, 1.5);
    assert_int_equal(answer(&asker), FW_OK);

    fake_gpu.hold_compiles = false;
    await_count(&fake_gpu.compiles_stopped, 1);
    ask(&asker, GREEDY, 1, 0, 1, 2.5);
    assert_int_equal(answer(&asker), FW_OK);
    assert_int_equal(fake_gpu.compiles_begun, 2);
}

/* The second compile shows that the second plan has joined the first. */
static void share_one_of_two_compiles(struct asker *first, struct asker *second)
{
    fake_gpu.hold_compiles = true;
    ask(first, GREEDY, 1, 0, 1, 1.5);
    await_count(&fake_gpu.compiles_begun, 1);
    ask(second, MODEST, 2, 0, 2, 2.5);
    await_count(&fake_gpu.compiles_begun, 2);
}

static void a_compile_outlives_its_plan_if_another_needs_it(void **state)
{
    (void)state;
    struct asker first;
    struct asker second;
    share_one_of_two_compiles(&first, &second);
    cancel(&first);
    fake_gpu.hold_compiles = false;
    assert_int_equal(answer(&second), FW_OK);
    assert_int_equal(fake_gpu.compiles_begun, 2);
}

static void a_failed_compile_ends_only_its_own_plan_and_is_tried_again(void **state)
{
    (void)state;
    struct asker first;
    struct asker second;
    share_one_of_two_compiles(&first, &second);
    fake_gpu.compile_status = FW_RESOURCE_EXHAUSTED;
    fake_gpu.spared_compile = 2;
    assert_int_equal(answer(&second), FW_RESOURCE_EXHAUSTED);

    fake_gpu.compile_status = FW_OK;
    fake_gpu.hold_compiles = false;
    assert_int_equal(answer(&first), FW_OK);
    ask(&second, MODEST, 2, 0, 2, 2.5);
    assert_int_equal(answer(&second), FW_OK);
    assert_int_equal(fake_gpu.compiles_begun, 3);
}

/* Counts the answers that are neither a plan nor the thread's own cancel. */
static void *ask_and_cancel(void *context)
{
    static atomic_uint clients;
    const unsigned client = ++clients;
    unsigned seed = client;
    for (int round = 0; round < 300; round++) {
        struct asker askers[3];
        for (size_t i = 0; i < COUNT_OF(askers); i++)
            ask(&askers[i], (int)client % 2, client, rand_r(&seed) % 8, 1 + rand_r(&seed) % 3,
                rand_r(&seed) % 2 + 1.5);
        for (size_t i = 0; i < COUNT_OF(askers); i++) {
            const bool cancels = rand_r(&seed) % 2;
            if (cancels)
                plan_cache_cancel(&askers[i].request);
            const fw_status status = answer(&askers[i]);
            *(atomic_int *)context += status != FW_OK && !(cancels && status == FW_CANCELLED);
        }
    }
    return NULL;
}

static void nobody_gets_the_cancel_of_another(void **state)
{
    (void)state;
    atomic_int wrong_answers = 0;
    pthread_t threads[4];
    kernels.cache.limits.entries = plans.cache.limits.entries = 2;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask_and_cancel, &wrong_answers), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong_answers, 0);
}

static int open_caches(void **state)
{
    (void)state;
    const struct cache_limits limits = {.entries = 1000, .bytes = 100 * MIB};
    struct backend *backend = fake_gpu_open();
    fw_error error;
    memset(accounts, 0, sizeof accounts);
    TRY(kernel_cache_open(&kernels, backend, NULL, limits, &error));
    return plan_cache_open(&plans, &backend->limits, &kernels, limits, &error);
}

static int close_caches(void **state)
{
    (void)state;
    plan_cache_close(&plans);
    kernel_cache_close(&kernels);
    return fake_gpu.modules;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, open_caches, close_caches)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(another_account_passes_a_flood_and_each_pays_for_its_own),
        TEST(another_connection_passes_a_plan_of_many_kernels),
        TEST(a_plan_is_not_held_back_by_who_asked_first),
        TEST(a_kernel_is_not_held_back_by_who_asked_first),
        TEST(compiles_that_nobody_waits_for_are_stopped_or_dropped),
        TEST(a_later_request_does_not_join_a_compile_that_is_stopping),
        TEST(a_compile_outlives_its_plan_if_another_needs_it),
        TEST(a_failed_compile_ends_only_its_own_plan_and_is_tried_again),
        TEST(nobody_gets_the_cancel_of_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
