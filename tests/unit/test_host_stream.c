/* What a host stream skips, once a task has been stopped or has failed. */
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include "engine/backend/cpu/host.h"
#include "tests/unit/support/fake_gpu.h"

#include <cmocka.h>

static struct stream *stream;
static atomic_int wakes;
static atomic_bool tasks[2]; /* Their flags for stopping. */
static fw_error error;

static fw_status fail_to_run(const struct launch *launch, fw_error *failure)
{
    (void)launch;
    return error_set(failure, FW_RESOURCE_EXHAUSTED, "no registers");
}

static void count_wake(void *context)
{
    (void)context;
    wakes++;
}

static void copy_and_mark(char *to, const atomic_bool *stop)
{
    assert_int_equal(host_stream_copy(stream, to, "x", 1, stop, &error), FW_OK);
    host_stream_mark(stream);
}

static fw_status next_outcome(void)
{
    enum mark_state state;
    while ((state = host_stream_poll(stream, &error)) == MARK_PENDING)
        usleep(100);
    return state == MARK_PASSED ? FW_OK : error.status;
}

static void only_the_copies_of_a_stopped_task_are_skipped(void **state)
{
    (void)state;
    char bytes[] = "---";
    tasks[0] = true;
    copy_and_mark(&bytes[0], &tasks[0]);
    copy_and_mark(&bytes[1], &tasks[1]);
    copy_and_mark(&bytes[2], NULL);
    assert_int_equal(next_outcome(), FW_CANCELLED);
    assert_int_equal(next_outcome(), FW_OK);
    assert_int_equal(next_outcome(), FW_OK);
    assert_string_equal(bytes, "-xx");
}

static void a_failed_launch_spoils_its_task_but_not_the_next_with_that_flag(void **state)
{
    (void)state;
    char bytes[] = "---";
    const struct launch launch = {
        .steps = {&(struct step){0}}, .run_count = 1, .parameter = bytes, .stop = &tasks[0]};
    assert_int_equal(host_stream_launch(stream, &launch, &error), FW_OK);
    host_stream_mark(stream);
    await_count(&wakes, 1);
    copy_and_mark(&bytes[0], &tasks[0]);
    copy_and_mark(&bytes[1], &tasks[1]);
    assert_int_equal(next_outcome(), FW_RESOURCE_EXHAUSTED);
    assert_int_equal(next_outcome(), FW_CANCELLED);
    assert_int_equal(next_outcome(), FW_OK);
    copy_and_mark(&bytes[2], &tasks[0]);
    assert_int_equal(next_outcome(), FW_OK);
    assert_string_equal(bytes, "-xx");
}

static void any_number_of_copies_keep_their_order(void **state)
{
    (void)state;
    char bytes[40] = "x";
    for (size_t i = 1; i < sizeof bytes; i++)
        assert_int_equal(host_stream_copy(stream, &bytes[i], &bytes[i - 1], 1, NULL, &error),
                         FW_OK);
    host_stream_mark(stream);
    assert_int_equal(next_outcome(), FW_OK);
    assert_int_equal(bytes[sizeof bytes - 1], 'x');
}

static void brief_work_is_done_at_once_and_what_follows_it_keeps_its_order(void **state)
{
    (void)state;
    char bytes[] = "--";
    host_stream_expect_brief_work(stream);
    copy_and_mark(&bytes[0], NULL);
    assert_int_equal(wakes, 1);
    assert_int_equal(host_stream_copy(stream, &bytes[1], &bytes[0], 1, NULL, &error), FW_OK);
    host_stream_mark(stream);
    assert_int_equal(next_outcome(), FW_OK);
    assert_int_equal(next_outcome(), FW_OK);
    assert_string_equal(bytes, "xx");
}

static int set_up(void **state)
{
    (void)state;
    wakes = 0;
    tasks[0] = false;
    return host_stream_open(fail_to_run, (struct waker){.wake = count_wake}, &stream, &error);
}

static int tear_down(void **state)
{
    (void)state;
    host_stream_close(stream);
    return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_copies_of_a_stopped_task_are_skipped),
        TEST(a_failed_launch_spoils_its_task_but_not_the_next_with_that_flag),
        TEST(any_number_of_copies_keep_their_order),
        TEST(brief_work_is_done_at_once_and_what_follows_it_keeps_its_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
