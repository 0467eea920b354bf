/* Plans for an H100: how many kernels, how much memory, and what reaches their source. */
#include <setjmp.h>
#include <stdarg.h>

#include "engine/planner/planner.h"

#include <cmocka.h>

#define COLUMNS 1024
#define MATRIX_BYTES(rows) ((size_t)(rows)*COLUMNS * sizeof(float))

/* `x` is a float32 matrix, `i` an int64 vector as long, and `n` a number. */
static struct plan plan_of(const char *text, int64_t rows, double n)
{
    const struct program_input inputs[] = {
        {.name = span_of("x"), .type = {FW_FLOAT32, {2, {rows, COLUMNS}}}},
        {.name = span_of("i"), .type = {FW_INT64, {1, {rows}}}},
        {.name = span_of("n"), .number = {LITERAL_FLOAT, .real = n}},
    };
    const struct program program = {
        .text = span_of(text), .inputs = inputs, .input_count = COUNT_OF(inputs)};
    struct plan plan;
    fw_error error;
    if (plan_build(&plan, &program, &plan_h100_limits, NULL, &error) != FW_OK)
        fail_msg("%s: %s", text, error.message);
    return plan;
}

static void expect_plan(const char *text, size_t steps, size_t least_bytes, size_t most_bytes)
{
    struct plan plan = plan_of(text, 8192, 2);
    if (plan.step_count != steps || plan.workspace_bytes < least_bytes ||
        plan.workspace_bytes > most_bytes)
        fail_msg("%s: %zu steps and %zu bytes", text, plan.step_count, plan.workspace_bytes);
    plan_free(&plan);
}

static void views_and_rows_fuse_with_no_workspace(void **state)
{
    (void)state;
    expect_plan("softmax(x * n)", 1, 0, 0);
    expect_plan("var(x, 1), argmax(x, 1)", 1, 0, 0);
    expect_plan("sum(pad(roll(x, 1), 2, 'reflect'), 1)", 1, 0, 0);
    expect_plan("sum(x.T[::-1].T[i], 1)", 1, 0, 0);
    expect_plan("x[:0] + 1", 0, 0, 0);
}

static void a_broadcast_reduction_is_stored_but_its_operand_is_not(void **state)
{
    (void)state;
    expect_plan("x - max(exp(x))", 2, sizeof(float), MIB);
}

static void a_broadcast_repeats_no_expensive_work(void **state)
{
    (void)state;
    expect_plan("x * exp(x[0])", 2, MATRIX_BYTES(1), MATRIX_BYTES(1));
    expect_plan("x * (x[0] + 1)", 1, 0, 0);
    expect_plan("(x - mean(x, 0)) / std(x, 0)", 2, MATRIX_BYTES(2), 8 * MIB);
}

static void temporaries_that_never_meet_share_their_space(void **state)
{
    (void)state;
    expect_plan("(((((x * 2)[i] * 2)[i] * 2)[i] * 2)[i] * 2)[i]", 6, 2 * MATRIX_BYTES(8192),
                2 * MATRIX_BYTES(8192));
}

static void what_follows_a_ledger_is_aligned(void **state)
{
    (void)state;
    for (int64_t rows = 1000; rows < 1064; rows++) {
        struct plan plan = plan_of("max(cumprod(x))", rows, 2);
        const struct step *step = &plan.steps[0];
        assert_true(step->ledger_bytes > 0);
        for (size_t i = 0; i < step->place_count; i++)
            if (step->places[i].kind == PLACE_WORKSPACE)
                assert_int_equal(step->places[i].at % PLAN_BUFFER_ALIGNMENT, 0);
        plan_free(&plan);
    }
}

static void sizes_and_numbers_are_arguments_and_not_source(void **state)
{
    (void)state;
    struct plan first = plan_of("mean(x * n, 1)", 8000, 2);
    struct plan second = plan_of("mean(x * n, 1)", 9001, -0.5);
    assert_string_equal(first.steps[0].source, second.steps[0].source);
    assert_memory_not_equal(first.steps[0].arguments, second.steps[0].arguments,
                            first.steps[0].argument_bytes);
    plan_free(&first);
    plan_free(&second);
}

static void inputs_say_how_often_they_are_read(void **state)
{
    (void)state;
    struct plan plan = plan_of("x[i]", 100, 0);
    assert_true(plan.inputs[0].read_bytes > (double)plan.inputs[0].size_bytes);
    plan_free(&plan);
    plan = plan_of("sum(x)", 100, 0);
    assert_true(plan.inputs[0].read_bytes == (double)plan.inputs[0].size_bytes);
    assert_false(plan.inputs[1].is_used);
    plan_free(&plan);
}

static void a_fault_is_told_with_its_place(void **state)
{
    (void)state;
    struct plan plan = plan_of("y = 1\ny + take(x, i, 0)", 100, 0);
    fw_error error;
    assert_int_equal(plan_check_fault(&plan, &(struct plan_fault){0}, &error), FW_OK);
    assert_int_equal(plan_check_fault(&plan, &(struct plan_fault){1, -101}, &error),
                     FW_INVALID_ARGUMENT);
    assert_string_equal(error.message,
                        "line 2, column 5: take: index -101 is out of range for size 100");
    plan_free(&plan);
}

/* `first`, then `statement` that many times, and `a`. The text lasts until the next call. */
static const char *repeated(const char *first, const char *statement, int count)
{
    static char text[64 * KIB];
    char *end = stpcpy(text, first);
    for (int i = 0; i < count; i++)
        end = stpcpy(end, statement);
    stpcpy(end, "a");
    return text;
}

static void a_long_chain_of_reductions_is_cut(void **state)
{
    (void)state;
    static const char statement[] = "a = a - sum(a, 1, keepdims=True);";
    expect_plan(repeated("a = x;", statement, 8), 1, 0, 0);
    struct plan plan = plan_of(repeated("a = x;", statement, 200), 1000, 0);
    for (size_t i = 0; i < plan.step_count; i++)
        assert_in_range(strlen(plan.steps[i].source), 1, 64 * KIB);
    assert_int_equal(plan.step_count, 25);
    plan_free(&plan);
}

static fw_error failure_of(const char *text, const atomic_bool *stop)
{
    const struct program program = {.text = span_of(text)};
    struct plan plan;
    fw_error error;
    assert_int_not_equal(plan_build(&plan, &program, &plan_h100_limits, stop, &error), FW_OK);
    return error;
}

static void planning_stops_when_told_to(void **state)
{
    (void)state;
    const atomic_bool stop = true;
    assert_int_equal(failure_of("arange(5) + 1", &stop).status, FW_CANCELLED);
    assert_int_equal(failure_of("a = 1 + 1; never_reached", &stop).status, FW_CANCELLED);
}

static void a_short_program_cannot_take_any_amount_of_memory_to_plan(void **state)
{
    (void)state;
    const fw_error error = failure_of(
        "a = sin(sin(sin(sin(sin(sin(arange(60000.0))))))); stack(unstack(a * a + a)[::-1])", NULL);
    assert_int_equal(error.status, FW_RESOURCE_EXHAUSTED);
    assert_non_null(strstr(error.message, "512 MiB"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_and_rows_fuse_with_no_workspace),
        cmocka_unit_test(a_broadcast_reduction_is_stored_but_its_operand_is_not),
        cmocka_unit_test(a_broadcast_repeats_no_expensive_work),
        cmocka_unit_test(temporaries_that_never_meet_share_their_space),
        cmocka_unit_test(what_follows_a_ledger_is_aligned),
        cmocka_unit_test(sizes_and_numbers_are_arguments_and_not_source),
        cmocka_unit_test(inputs_say_how_often_they_are_read),
        cmocka_unit_test(a_fault_is_told_with_its_place),
        cmocka_unit_test(a_long_chain_of_reductions_is_cut),
        cmocka_unit_test(planning_stops_when_told_to),
        cmocka_unit_test(a_short_program_cannot_take_any_amount_of_memory_to_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
