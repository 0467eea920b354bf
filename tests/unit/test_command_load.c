/* The load generator and its histogram. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "client/command/load/run.h"
#include "common/clock.h"
#include "tests/unit/support/mock_daemon.h"

static void small_values_are_exact(void **state)
{
    (void)state;
    static struct histogram histogram;
    assert_int_equal(histogram_percentile(&histogram, 50), 0);
    for (uint64_t value = 1; value <= 200; value++)
        histogram_record(&histogram, value);
    assert_int_equal(histogram_percentile(&histogram, 0), 1);
    assert_int_equal(histogram_percentile(&histogram, 50), 100);
    assert_int_equal(histogram_percentile(&histogram, 99), 198);
    assert_int_equal(histogram_percentile(&histogram, 99.9), 200);
}

static void any_value_is_kept_to_within_one_percent(void **state)
{
    (void)state;
    static struct histogram histogram;
    for (uint64_t value = 1; value < UINT64_MAX / 2; value += value / 7 + 1) {
        histogram = (struct histogram){0};
        histogram_record(&histogram, value);
        histogram_record(&histogram, UINT64_MAX);
        assert_in_range(histogram_percentile(&histogram, 50), value, value + value / 100);
        assert_int_equal(histogram_percentile(&histogram, 100), UINT64_MAX);
    }
}

static void merging_is_like_recording_in_one(void **state)
{
    (void)state;
    static struct histogram parts[2];
    static struct histogram whole;
    for (uint64_t i = 0; i < 1000; i++) {
        histogram_record(&parts[i % 2], i * i);
        histogram_record(&whole, i * i);
    }
    histogram_merge(&parts[0], &parts[1]);
    assert_memory_equal(&parts[0], &whole, sizeof whole);
}

/* The first answer, then right, wrong, right and refused, then a hang-up on one more request. */
static void *answer_unreliably(void *mock)
{
    for (const char *answer = "aaba!"; *answer; answer++) {
        struct buffer out = {0};
        const uint32_t id = mock_daemon_read(mock)->id;
        if (*answer == '!') {
            message_pack_failure(&out, id, &(fw_error){FW_RESOURCE_EXHAUSTED, "full"});
        } else {
            mock_daemon_pack_output(&out, id, CARRIER_DATA, 1);
            buffer_append(&out, answer, 1);
        }
        mock_daemon_write(mock, &out);
    }
    mock_daemon_read(mock);
    mock_daemon_hang_up(mock);
    return NULL;
}

static void wrong_answers_refusals_and_a_lost_connection_are_errors(void **state)
{
    struct mock_daemon *mock = *state;
    pthread_t daemon;
    assert_int_equal(pthread_create(&daemon, NULL, answer_unreliably, mock), 0);
    const char *words[] = {"x", NULL};
    struct mix mix;
    struct feed feed = {.client = mock->client};
    fw_error error;
    assert_int_equal(mix_build(&mix, &(struct options){.operands = {words, 1}}, &error), FW_OK);
    assert_int_equal(mix_get_first_answers(&mix, mock->client, &error), FW_OK);
    assert_int_equal(feed_prepare(&feed, &(struct feed_plan){&mix, FEED_AUTO, 1}, &error), FW_OK);

    static const atomic_bool never;
    struct tally tally;
    const struct load_plan plan = {&mix,
                                   &feed,
                                   .client_count = 1,
                                   .depth = 1,
                                   .checks_answers = true,
                                   .duration_s = 3600,
                                   .stop = &never};
    assert_int_equal(load_run(&plan, &tally, &error), FW_OK);
    assert_int_equal(tally.latency_ns[0].count, 2);
    assert_int_equal(tally.errors, 3);
    assert_int_equal(tally.errors_by_kind[TALLY_WRONG_ANSWER], 1);
    assert_int_equal(tally.errors_by_kind[FW_RESOURCE_EXHAUSTED], 1);
    assert_int_equal(tally.errors_by_kind[FW_UNAVAILABLE], 1);
    assert_true(tally.elapsed_ns < 3600 * NS_PER_S); /* The run ended with its connection. */
    assert_non_null(strstr(tally.first_error.message, "differs from the first"));
    pthread_join(daemon, NULL);
    tally_free(&tally);
    feed.client = NULL;
    feed_free(&feed);
    mix_free(&mix);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_values_are_exact),
        cmocka_unit_test(any_value_is_kept_to_within_one_percent),
        cmocka_unit_test(merging_is_like_recording_in_one),
        cmocka_unit_test_setup_teardown(wrong_answers_refusals_and_a_lost_connection_are_errors,
                                        mock_daemon_start, mock_daemon_stop),
    };
    return cmocka_run_group_tests_name("command_load", tests, NULL, NULL);
}
