/* How the device's time is shared out, and how long work is cut to fit. */
#include "engine/runtime/shift.h"
#include "tests/unit/support/rig.h"

#define MS UINT64_C(1000000)
#define MOST_TURNS 64

static struct arbiter arbiter;
static struct share accounts[2];
static uint64_t now_ns;

/* A device that works through the turns that are out in order. */
static struct worker {
    struct turn turn;
    uint64_t takes_ns;
    uint64_t had_ns;
} workers[MOST_TURNS];
static struct worker *line[MOST_TURNS];
static size_t worker_count, line_start, line_end;

static void line_up(struct turn *turn)
{
    line[line_end++ % MOST_TURNS] = CONTAINER_OF(turn, struct worker, turn);
}

static bool ask_again(struct worker *worker)
{
    worker->turn.size = (int)MIN(worker->takes_ns * TURN_WHOLE / SHIFT_NS, TURN_WHOLE);
    if (arbiter_ask(&arbiter, &worker->turn, now_ns))
        line_up(&worker->turn);
    return worker->turn.is_out;
}

static struct worker *ask(size_t account, uint32_t client, uint64_t takes_ns)
{
    struct worker *worker = &workers[worker_count++];
    *worker = (struct worker){
        .turn = {.account = &accounts[account], .client = client, .notify = line_up},
        .takes_ns = takes_ns};
    ask_again(worker);
    return worker;
}

static void work_for(uint64_t duration_ns)
{
    for (const uint64_t end_ns = now_ns + duration_ns; now_ns < end_ns;) {
        struct worker *worker = line[line_start++ % MOST_TURNS];
        now_ns += worker->takes_ns;
        worker->had_ns += worker->takes_ns;
        if (worker->takes_ns < SHIFT_NS) {
            arbiter_end(&worker->turn, now_ns);
            ask_again(worker);
        } else if (arbiter_renew(&worker->turn, now_ns)) {
            line_up(&worker->turn);
        }
    }
}

static uint64_t had_ms(size_t account, uint32_t client)
{
    uint64_t all_ns = 0;
    for (const struct worker *worker = workers; worker < workers + worker_count; worker++)
        if (worker->turn.account == &accounts[account] && worker->turn.client == client)
            all_ns += worker->had_ns;
    return all_ns / MS;
}

static int open_arbiter(void **state)
{
    (void)state;
    arbiter_init(&arbiter, 2);
    memset(accounts, 0, sizeof accounts);
    now_ns = worker_count = line_start = line_end = 0;
    return 0;
}

static int close_arbiter(void **state)
{
    (void)state;
    for (struct worker *worker = workers; worker < workers + worker_count; worker++)
        if (worker->turn.arbiter && !arbiter_withdraw(&worker->turn))
            arbiter_end(&worker->turn, now_ns);
    return list_is_empty(&arbiter.everyone.members) && arbiter.room == 2 * TURN_WHOLE ? 0 : -1;
}

static void accounts_get_the_same_time_however_many_connections_they_have(void **state)
{
    (void)state;
    ask(0, 0, SHIFT_NS);
    for (uint32_t client = 1; client <= 8; client++)
        ask(1, client, SHIFT_NS);
    work_for(1600 * MS);
    assert_in_range(had_ms(0, 0), 780, 820);
    assert_in_range(had_ms(1, 8), 90, 110);
}

static void connections_get_the_same_time_however_long_their_turns_are(void **state)
{
    (void)state;
    for (size_t i = 0; i < 32; i++)
        ask(0, 1, SHIFT_NS / 4);
    for (size_t i = 0; i < 4; i++)
        ask(0, 2, 3 * SHIFT_NS);
    work_for(2000 * MS);
    assert_in_range(had_ms(0, 1), 950, 1050);
}

static void a_connections_oldest_tasks_go_on_before_its_others_begin(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3; i++)
        ask(0, 1, SHIFT_NS);
    work_for(100 * MS);
    assert_int_equal(workers[0].had_ns + workers[1].had_ns, 100 * MS);
}

static void a_newcomers_small_turn_waits_for_nothing_and_its_whole_one_for_one_end(void **state)
{
    (void)state;
    for (uint32_t client = 1; client <= 8; client++)
        ask(0, client, SHIFT_NS);
    work_for(100 * MS);
    const struct worker *small = ask(1, 9, SHIFT_NS / 100);
    assert_true(small->turn.is_out);
    arbiter_end(&workers[8].turn, now_ns);
    line_end--;

    const struct worker *whole = ask(1, 9, SHIFT_NS);
    assert_false(whole->turn.is_out);
    work_for(1);
    assert_true(whole->turn.is_out);
}

static void turns_that_never_end_hold_others_up_only_for_a_while(void **state)
{
    (void)state;
    for (size_t i = 0; i < 8; i++)
        ask(0, 1, SHIFT_NS);
    const struct worker *other = ask(1, 2, SHIFT_NS);
    arbiter_nudge(&arbiter, now_ns += ARBITER_PATIENCE_NS);
    assert_false(other->turn.is_out);
    arbiter_nudge(&arbiter, now_ns += 1);
    assert_true(other->turn.is_out);
}

/* Whatever each portion may cost, they follow one another with no gap. */
static void portions_cover_every_turn_of_every_pass_of_every_block_once(void **state)
{
    (void)state;
    const struct step step = {
        .blocks = 25, .cost = 25 * 3 * 7, .portions = {.blocks = 10, .passes = 3, .turns = 7}};
    for (int cost = 1; cost < 1000; cost += 13) {
        struct portion portion = {0};
        uint64_t done = 0;
        do {
            portion_advance(&portion, &step, cost);
            assert_int_equal((portion.first_block / 10 * 3 + portion.pass) * 7 + portion.first_turn,
                             done);
            assert_int_equal(portion.blocks, portion.first_block == 20 ? 5 : 10);
            done += portion.end_turn - portion.first_turn;
        } while (!portion_is_last(&portion, &step));
        assert_int_equal(done, 3 * 3 * 7);
    }
}

/* Runs a step that is `slowness` times as slow as its cost says, on a lane that looks only so
 * often. Returns how long the tenth shift takes. */
static uint64_t settled_shift_ns(double slowness, uint64_t interval_ns)
{
    const struct backend backend = {.shift_cost = SHIFT_NS};
    struct step step = {.blocks = 1000000000, .cost = 1e9, .portions.blocks = 1};
    const struct plan plan = {.steps = &step, .step_count = 1};
    const struct work work = {.plan = &plan, .step_count = 1, .is_long = true};
    struct shift shift = {0};
    uint64_t taken_ns = 0;
    for (int i = 0; i < 10; i++) {
        shift_begin(&shift, &work);
        taken_ns = (uint64_t)(shift_take_portion(&shift, &work, &backend).blocks * slowness);
        assert_true(shift_is_full(&shift, &work));
        const uint64_t least_ns = taken_ns / interval_ns * interval_ns;
        shift_learn(&shift, least_ns, least_ns + interval_ns);
    }
    return taken_ns;
}

static void shifts_come_to_their_length_whatever_the_estimate_was(void **state)
{
    (void)state;
    assert_in_range(settled_shift_ns(40, 1000), SHIFT_NS * 0.99, SHIFT_NS * 1.01);
    assert_in_range(settled_shift_ns(0.2, 1000), SHIFT_NS * 0.99, SHIFT_NS * 1.01);
    assert_int_equal(settled_shift_ns(1, 5 * MS), SHIFT_NS);
}

#define ARBITER_TEST(name) cmocka_unit_test_setup_teardown(name, open_arbiter, close_arbiter)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARBITER_TEST(accounts_get_the_same_time_however_many_connections_they_have),
        ARBITER_TEST(connections_get_the_same_time_however_long_their_turns_are),
        ARBITER_TEST(a_connections_oldest_tasks_go_on_before_its_others_begin),
        ARBITER_TEST(a_newcomers_small_turn_waits_for_nothing_and_its_whole_one_for_one_end),
        ARBITER_TEST(turns_that_never_end_hold_others_up_only_for_a_while),
        cmocka_unit_test(portions_cover_every_turn_of_every_pass_of_every_block_once),
        cmocka_unit_test(shifts_come_to_their_length_whatever_the_estimate_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
