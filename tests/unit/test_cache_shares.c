/* Whose job a builder takes next. Jobs move the clock by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include "engine/cache/builders.h"
#include "tests/unit/support/fake_gpu.h"

#include <cmocka.h>

#define MOST_JOBS 64
#define THREADS (1 + SHARES_RESERVED)

enum account_name {
    ALICE,
    BOB,
    CAROL,
    BYSTANDERS
};

/* A backlog of like jobs. */
struct order {
    struct backlog backlog;
    struct bid bids[2];
    size_t bid_count;
    char letter;
    uint64_t cost_ns;
    atomic_bool is_held;
    atomic_int begun;
    struct cache_account *payer;
};

struct test_job {
    struct build_job job;
    struct order *order;
};

static struct scene {
    struct builders builders;
    struct cache_account accounts[BYSTANDERS + THREADS];
    struct order orders[MOST_JOBS];
    size_t order_count;
    struct test_job jobs[MOST_JOBS];
    size_t job_count;

    _Atomic uint64_t now_ns;
    char sequence[MOST_JOBS + 1];
    atomic_int ended; /* Of the jobs with a letter, which never run side by side. */
} scene;

static uint64_t read_clock(void)
{
    return scene.now_ns;
}

static void run(struct build_job *job, struct cache_account *payer)
{
    struct order *order = CONTAINER_OF(job, struct test_job, job)->order;
    order->begun++;
    while (order->is_held)
        usleep(100);
    scene.now_ns += order->cost_ns;
    if (order->letter) {
        order->payer = payer;
        scene.sequence[scene.ended] = order->letter;
        scene.ended++;
    }
}

static void bid(struct order *order, size_t account, uint32_t client)
{
    builders_bid(&scene.builders, &order->backlog, &order->bids[order->bid_count++],
                 &scene.accounts[account], client);
}

/* Jobs without a letter are held until they are released. */
static struct order *place(size_t account, uint32_t client, char letter, int count,
                           uint64_t cost_ns)
{
    struct order *order = &scene.orders[scene.order_count++];
    order->letter = letter;
    order->cost_ns = cost_ns;
    order->is_held = !letter;
    for (int i = 0; i < count; i++) {
        struct test_job *job = &scene.jobs[scene.job_count++];
        job->order = order;
        assert_true(builders_submit(&scene.builders, &order->backlog, &job->job));
    }
    bid(order, account, client);
    return order;
}

static struct order *occupy(size_t account, uint32_t client, int count)
{
    struct order *order = place(account, client, 0, count, 0);
    await_count(&order->begun, 1);
    return order;
}

/* Once the order that this returns is released, one thread runs all other jobs in turn. */
static struct order *occupy_all_threads(void)
{
    for (size_t i = 1; i < THREADS; i++)
        occupy(BYSTANDERS + i, 0, 1);
    return occupy(BYSTANDERS, 0, 1);
}

static void assert_sequence(struct order *gate, const char *expected)
{
    gate->is_held = false;
    await_count(&scene.ended, (int)strlen(expected));
    assert_string_equal(scene.sequence, expected);
}

static void accounts_get_equal_time_and_not_equal_turns(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(ALICE, 1, 'a', 3, 35);
    place(BOB, 2, 'b', 8, 11);
    assert_sequence(gate, "abbbbabbbab");
}

static void connections_split_the_share_of_their_account(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(ALICE, 1, 'x', 2, 101);
    place(ALICE, 2, 'y', 2, 102);
    place(BOB, 3, 'b', 4, 100);
    assert_sequence(gate, "xbbybxby");
}

static void a_connection_is_served_in_the_order_that_it_asked(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(ALICE, 1, 'x', 2, 10);
    place(ALICE, 1, 'y', 2, 10);
    assert_sequence(gate, "xxyy");
}

static void time_that_nobody_else_wanted_is_neither_debt_nor_credit(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(BOB, 2, 'b', 1, 1);
    place(ALICE, 1, 'a', 2, 1000);
    struct order *pause = place(ALICE, 1, 0, 1, 0);
    place(ALICE, 1, 'a', 3, 10);
    assert_sequence(gate, "baa");
    await_count(&pause->begun, 1);
    place(BOB, 2, 'b', 3, 9);
    assert_sequence(pause, "baaabbaba");
}

static void a_debt_outlasts_a_pause_between_requests(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(ALICE, 1, 'a', 1, 35);
    struct order *pause = place(ALICE, 2, 0, 1, 0);
    place(ALICE, 2, 'b', 5, 10);
    assert_sequence(gate, "a");
    await_count(&pause->begun, 1);
    place(ALICE, 1, 'a', 1, 35);
    assert_sequence(pause, "abbbbab");
}

static void a_shared_job_runs_at_the_earliest_turn_and_cost_of_its_bidders(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    place(ALICE, 1, 'a', 4, 10);
    struct order *shared = place(ALICE, 1, 's', 1, 10);
    bid(shared, BOB, 2);
    struct order *left = place(ALICE, 1, 'l', 1, 10);
    bid(left, CAROL, 3);
    builders_withdraw(&scene.builders, &left->bids[1]);
    assert_sequence(gate, "asaaal");
    assert_ptr_equal(shared->payer, &scene.accounts[BOB]);
    assert_ptr_equal(left->payer, &scene.accounts[ALICE]);
}

static void a_closed_backlog_runs_nothing(void **state)
{
    (void)state;
    struct order *gate = occupy_all_threads();
    struct order *closed = place(ALICE, 1, 'x', 3, 10);
    place(ALICE, 1, 'y', 1, 10);
    assert_int_equal(builders_close(&scene.builders, &closed->backlog), 3);
    assert_false(builders_submit(&scene.builders, &closed->backlog, &(struct build_job){0}));
    builders_withdraw(&scene.builders, &closed->bids[0]);
    assert_sequence(gate, "y");
}

static void threads_are_kept_for_another_connection_and_another_account(void **state)
{
    (void)state;
    const struct order *first = occupy(ALICE, 1, 5);
    const struct order *second = occupy(ALICE, 2, 5);
    const struct order *third = place(ALICE, 3, 0, 5, 0);
    occupy(BOB, 4, 1);
    assert_int_equal(first->begun + second->begun + third->begun, 2);
}

static int set_up(void **state)
{
    (void)state;
    fw_error error;
    scene = (struct scene){0};
    return builders_start(&scene.builders,
                          (struct builders_options){BUILD_COMPILE, 1, run, read_clock}, &error);
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < scene.order_count; i++) {
        builders_close(&scene.builders, &scene.orders[i].backlog);
        scene.orders[i].is_held = false;
    }
    builders_stop(&scene.builders);
    return !list_is_empty(&scene.builders.everyone.members);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(accounts_get_equal_time_and_not_equal_turns),
        TEST(connections_split_the_share_of_their_account),
        TEST(a_connection_is_served_in_the_order_that_it_asked),
        TEST(time_that_nobody_else_wanted_is_neither_debt_nor_credit),
        TEST(a_debt_outlasts_a_pause_between_requests),
        TEST(a_shared_job_runs_at_the_earliest_turn_and_cost_of_its_bidders),
        TEST(a_closed_backlog_runs_nothing),
        TEST(threads_are_kept_for_another_connection_and_another_account),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
