/* The table that both caches are made of, and the signatures that plans are found by. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "engine/cache/cache.h"
#include "engine/cache/signature.h"

#include <cmocka.h>

static struct cache cache;
static int successes;
static int failures;

static void count(struct cache_waiter *waiter, const fw_error *error)
{
    (void)waiter;
    *(error ? &failures : &successes) += 1;
}

static void destroy(struct cache_entry *entry)
{
    free(entry);
}

static enum cache_result acquire(const char *key, struct cache_waiter *waiter)
{
    waiter->notify = count;
    return cache_acquire(&cache, span_of(key), waiter);
}

/* Builds the entry if need be, and tells whether it was there. */
static bool use(const char *key, size_t size_bytes)
{
    struct cache_waiter waiter;
    const bool hit = acquire(key, &waiter) == CACHE_HIT;
    if (!hit)
        cache_finish(waiter.entry, size_bytes, NULL);
    cache_release(waiter.entry);
    return hit;
}

static void the_entry_unused_for_longest_goes_first(void **state)
{
    (void)state;
    assert_false(use("a", 0) || use("b", 0) || use("c", 0));
    assert_true(use("a", 0));
    assert_false(use("d", 0));
    assert_true(use("a", 0) && use("c", 0) && use("d", 0));
    assert_false(use("b", 0));
}

static void bytes_are_bounded_too(void **state)
{
    (void)state;
    assert_false(use("a", 6000) || use("b", 6000));
    assert_false(use("huge", 20000) || use("huge", 20000));
    assert_true(use("b", 6000));
    assert_false(use("a", 6000));
}

static void an_entry_in_use_stays(void **state)
{
    (void)state;
    struct cache_waiter holder;
    use("a", 0);
    assert_int_equal(acquire("a", &holder), CACHE_HIT);
    assert_false(use("b", 0) || use("c", 0) || use("d", 0) || use("e", 0));
    assert_true(use("a", 0));
    cache_release(holder.entry);
}

static void equal_misses_wait_for_one_build(void **state)
{
    (void)state;
    struct cache_waiter waiters[3];
    assert_int_equal(acquire("a", &waiters[0]), CACHE_MISS);
    assert_int_equal(acquire("a", &waiters[1]), CACHE_WAIT);
    assert_int_equal(acquire("a", &waiters[2]), CACHE_WAIT);
    assert_true(cache_stop_waiting(&waiters[0]));
    cache_finish(waiters[0].entry, 0, NULL);
    assert_false(cache_stop_waiting(&waiters[1]));
    assert_int_equal(successes, 2);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        cache_release(waiters[i].entry);
}

static void a_failure_reaches_every_waiter_and_is_forgotten(void **state)
{
    (void)state;
    struct cache_waiter waiters[2];
    acquire("a", &waiters[0]);
    acquire("a", &waiters[1]);
    cache_finish(waiters[0].entry, 0, &(fw_error){.status = FW_INTERNAL});
    assert_int_equal(failures, 2);
    assert_false(use("a", 0));
    cache_release(waiters[0].entry);
    cache_release(waiters[1].entry);
    assert_true(use("a", 0));
}

static void an_entry_that_nobody_waits_for_makes_way_for_a_new_one(void **state)
{
    (void)state;
    struct cache_waiter waiter;
    assert_int_equal(acquire("a", &waiter), CACHE_MISS);
    assert_true(cache_stop_waiting(&waiter));
    assert_true(waiter.entry->is_abandoned);
    assert_false(use("a", 0));
    cache_finish(waiter.entry, 5000, NULL);
    cache_release(waiter.entry);
    assert_true(use("a", 0));
    assert_int_equal(cache.used.entries, 1);
    assert_true(cache.used.bytes < 5000);
}

static void assert_reads_back(const struct program *program)
{
    struct buffer first = {0};
    struct buffer second = {0};
    struct arena arena = {0};
    struct program copy;
    fw_error error;
    const struct span signature = signature_write(&first, program);
    assert_int_equal(signature_read(signature, &arena, &copy, &error), FW_OK);
    assert_true(span_equal(signature_write(&second, &copy), signature));
    arena_free(&arena);
    buffer_free(&first);
    buffer_free(&second);
}

static bool is_new(const struct program *program)
{
    assert_reads_back(program);
    struct buffer signature = {0};
    struct cache_waiter waiter = {.notify = count};
    const bool missed =
        cache_acquire(&cache, signature_write(&signature, program), &waiter) == CACHE_MISS;
    if (missed)
        cache_finish(waiter.entry, 0, NULL);
    cache_release(waiter.entry);
    buffer_free(&signature);
    return missed;
}

#define ASSERT_MATTERS(change) ((change), assert_true(is_new(&program)))

static void every_part_of_a_program_is_in_its_signature(void **state)
{
    (void)state;
    struct literal axes[2] = {{.kind = LITERAL_INTEGER}, {.kind = LITERAL_BOOL}};
    struct program_attribute attribute = {span_of("axis"), {LITERAL_LIST, .list = {axes, 2}}};
    uint32_t arg = 0;
    uint32_t output = 0;
    struct program_node node = {span_of("sum"), &arg, 1, &attribute, 1};
    struct program_input inputs[2] = {{.name = span_of("x"), .type = {FW_INT8, {1, {3}}}},
                                      {.name = span_of("n"), .number = {LITERAL_FLOAT}}};
    struct program program = {false, span_of("x"), &node, 1, &output, 1, inputs, 2};
    assert_true(is_new(&program));
    assert_false(is_new(&program));

    ASSERT_MATTERS(program.text = span_of("-x"));
    ASSERT_MATTERS(inputs[0].name = span_of("y"));
    ASSERT_MATTERS(inputs[0].type.dtype = FW_UINT8);
    ASSERT_MATTERS(inputs[0].type.shape.sizes[0] = 4);
    ASSERT_MATTERS(inputs[0].type.shape.rank = 2);
    ASSERT_MATTERS(inputs[0].is_addend = true);
    ASSERT_MATTERS(inputs[0].addend_output = 1);
    ASSERT_MATTERS(inputs[1].number.real = -0.0);
    ASSERT_MATTERS(inputs[1].number.kind = LITERAL_INTEGER);
    ASSERT_MATTERS(program.input_count = 1);
    ASSERT_MATTERS(program.is_graph = true);
    ASSERT_MATTERS(node.op = span_of("max"));
    ASSERT_MATTERS(arg = 1);
    ASSERT_MATTERS(output = 1);
    ASSERT_MATTERS(attribute.name = span_of("axes"));
    ASSERT_MATTERS(axes[0].integer = 1);
    ASSERT_MATTERS(axes[1].boolean = true);
    ASSERT_MATTERS(axes[0] = ((struct literal){LITERAL_TEXT, .text = span_of("int8")}));
    ASSERT_MATTERS(attribute.value.list.count = 1);
}

static int open_cache(void **state)
{
    (void)state;
    fw_error error;
    successes = failures = 0;
    return cache_init(&cache, (struct cache_limits){.entries = 3, .bytes = 10000},
                      sizeof(struct cache_entry), destroy, &error);
}

static int close_cache(void **state)
{
    (void)state;
    cache_free(&cache);
    return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, open_cache, close_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_entry_unused_for_longest_goes_first),
        TEST(bytes_are_bounded_too),
        TEST(an_entry_in_use_stays),
        TEST(equal_misses_wait_for_one_build),
        TEST(a_failure_reaches_every_waiter_and_is_forgotten),
        TEST(an_entry_that_nobody_waits_for_makes_way_for_a_new_one),
        TEST(every_part_of_a_program_is_in_its_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
