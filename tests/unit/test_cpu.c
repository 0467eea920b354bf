/* The CPU back end's helping threads, and its spare blocks of memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/macros.h"
#include "engine/backend/cpu/courtesy.h"
#include "engine/backend/cpu/crew.h"
#include "engine/backend/cpu/spares.h"

#include <cmocka.h>

#define PARTS 5000
#define CALLERS 3

struct record {
    int seats;
    int64_t failing_part;
    bool is_done;
    atomic_int highest_seat;
    int runs[PARTS];
};

static bool note_part(void *context, int seat, int64_t part)
{
    struct record *record = context;
    record->runs[part]++;
    if (seat > record->highest_seat)
        record->highest_seat = seat;
    return part != record->failing_part;
}

static void *call_crew(void *context)
{
    struct record *record = context;
    courtesy_begin(false);
    record->is_done = crew_run(note_part, record, PARTS, record->seats);
    return NULL;
}

static void call_at_once(struct record *records)
{
    fw_error error;
    pthread_t threads[CALLERS];
    assert_int_equal(crew_open(&error), FW_OK);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_crew, &records[i]), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    crew_close();
}

static void each_part_runs_once_within_the_seats(void **state)
{
    (void)state;
    static struct record records[CALLERS] = {
        {.seats = 1, .failing_part = -1},
        {.seats = 2, .failing_part = -1},
        {.seats = 99, .failing_part = -1},
    };
    call_at_once(records);
    for (const struct record *record = records; record < records + CALLERS; record++) {
        assert_true(record->is_done);
        assert_true(record->highest_seat < record->seats);
        for (int part = 0; part < PARTS; part++)
            assert_int_equal(record->runs[part], 1);
    }
}

static void a_failed_part_ends_only_its_own_call(void **state)
{
    (void)state;
    static struct record records[CALLERS] = {
        {.seats = 1, .failing_part = 7},
        {.seats = 2, .failing_part = PARTS - 1},
        {.seats = 2, .failing_part = -1},
    };
    call_at_once(records);
    assert_false(records[0].is_done);
    assert_int_equal(records[0].runs[8], 0);
    assert_false(records[1].is_done);
    assert_true(records[2].is_done);
}

static void a_spare_is_reused_or_makes_way_for_a_new_block(void **state)
{
    (void)state;
    struct spares spares = {.lock = PTHREAD_MUTEX_INITIALIZER};
    void *block = malloc(4 * MIB);
    spares_give(&spares, block);
    assert_ptr_equal(spares_take(&spares, 4 * MIB - KIB), block);

    spares_give(&spares, block);
    spares_give(&spares, malloc(8 * MIB));
    assert_null(spares_take(&spares, 2 * MIB));
    assert_int_equal(spares.count, 1);
    spares_clear(&spares);
    assert_int_equal(spares.count, 0);
}

static void only_a_few_large_blocks_are_kept(void **state)
{
    (void)state;
    struct spares spares = {.lock = PTHREAD_MUTEX_INITIALIZER};
    spares_give(&spares, malloc(KIB));
    assert_int_equal(spares.count, 0);
    for (int i = 0; i < 2 * SPARES_MOST; i++)
        spares_give(&spares, malloc(MIB));
    assert_int_equal(spares.count, SPARES_MOST);
    spares_clear(&spares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_runs_once_within_the_seats),
        cmocka_unit_test(a_failed_part_ends_only_its_own_call),
        cmocka_unit_test(a_spare_is_reused_or_makes_way_for_a_new_block),
        cmocka_unit_test(only_a_few_large_blocks_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
