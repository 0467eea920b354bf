/* What translation alone decides about groups, histograms, orders and windows. */
#include "tests/unit/support/translate.h"

#define INVALID FW_INVALID_ARGUMENT

static size_t count_checks(const char *text)
{
    const struct outcome *outcome = translate(text);
    assert_int_equal(outcome->error.status, FW_OK);
    return outcome->graph.check_count;
}

static void keywords_have_their_libraries_names(void **state)
{
    (void)state;
    expect_same("segment_max(data=y, segment_ids=i32, num_segments=4)", "segment_max(y, i32, 4)");
    expect_same("searchsorted(a=y, v=x)", "y.searchsorted(x)");
    expect_same("np.lib.stride_tricks.sliding_window_view(x, window_shape=2, axis=1)",
                "sliding_window_view(x, 2, -1)");
    expect_types("quantile(a=i8, q=0.5, interpolation='lower'), bincount(i8, length=2)",
                 "int8() int64(2,)");
}

static void halves_keep_their_dtype(void **state)
{
    (void)state;
    expect_types("median(bf16), quantile(bf16, tenth), quantile(bf16, [0.5]), ldexp(f16, i64)",
                 "bfloat16() bfloat16() float64(1,) float16(3,)");
    expect_types("histogram(bf16, 2, weights=f16)", "float16(2,) bfloat16(3,)");
}

static void a_run_checks_only_what_translation_cannot(void **state)
{
    (void)state;
    assert_int_equal(count_checks("bincount(i32, y, 9) / bincount(i32, minlength=9)"), 1);
    assert_int_equal(count_checks("bincount(u8, minlength=256)"), 0);
    assert_int_equal(count_checks("histogram(x, 100, (0, big))"), 0);
    assert_int_equal(count_checks("percentile(x, [1, tenth]), searchsorted(y, x)"), 0);
}

static void groups_refuse_what_does_not_fit(void **state)
{
    (void)state;
    expect_error("bincount(i32)", INVALID, "minlength is needed");
    expect_error("bincount(i32, minlength=-1)", INVALID, "minlength cannot be negative");
    expect_error("bincount(i32, minlength=0)", INVALID, "every key is out of range");
    expect_error("bincount(y, minlength=3)", INVALID, "keys must be integers, not float32");
    expect_error("bincount(i32[None], minlength=3)", INVALID, "one axis, not shape (1, 3)");
    expect_error("bincount(i32, x, 3)", INVALID, "weights of shape (2, 3)");
    expect_error("segment_sum(x, i32, 3)", INVALID, "(2, 3), must start with that of the ids");
    expect_error("segment_sum(y, i32, max(i32))", INVALID, "count must be an integer");
}

static void histograms_refuse_bad_bins(void **state)
{
    (void)state;
    expect_error("histogram(x, 'auto')", INVALID, "bins='auto' would give a shape that depends");
    expect_error("histogram(x, 0)", INVALID, "at least one bin");
    expect_error("histogram(x, 2.5)", INVALID, "bins must be an integer");
    expect_error("histogram(x, x)", INVALID, "bins must have one axis");
    expect_error("histogram(x, 3, (2, 1))", INVALID, "must not fall, but is (2, 1)");
    expect_error("histogram(x, 3, (0, inf))", INVALID, "must be finite");
    expect_error("histogram(x, 3, (0, y))", INVALID, "range must be two numbers");
    expect_error("histogram(x, weights=y)", INVALID, "weights of shape (3,)");
    expect_error("histogram2d(y, x)", INVALID, "vectors of one length");
}

static void orders_refuse_bad_arguments(void **state)
{
    (void)state;
    expect_error("sort(x, 2)", INVALID, "axis 2 is out of range");
    expect_error("sort(x, kind='bubble')", INVALID, "kind must be 'stable'");
    expect_error("argsort(x, kind='stable', stable=True)", INVALID, "not both");
    expect_error("partition(x, [0, 3])", INVALID, "kth 3 is out of range for size 3");
    expect_error("top_k(x, 4)", INVALID, "k is 4, but axis 1 of shape (2, 3)");
    expect_error("quantile(x, [0.5, two])", INVALID, "q must be from 0 to 1, not 2");
    expect_error("percentile(x, nan)", INVALID, "q must be from 0 to 100, not nan");
    expect_error("quantile(x, 0.5, method='best')", INVALID, "'normal_unbiased', not");
    expect_error("searchsorted(x, y)", INVALID, "must have one axis");
    expect_error("searchsorted(y, x, sorter=i32[1:])", INVALID, "sorter of shape (2,)");
    expect_error("interp(x, y, y[1:])", INVALID, "does not match fp");
    expect_error("convolve(x, y)", INVALID, "one has shape (2, 3)");
    expect_error("ldexp(y, y)", INVALID, "the exponent must be an integer");
}

static void missing_functions_come_with_advice(void **state)
{
    (void)state;
    expect_error("np.add.at(y, i32, 1)", FW_UNIMPLEMENTED, "segment_sum");
    expect_error("np.maximum.reduceat(y, i32)", FW_UNIMPLEMENTED, "segment_max");
    expect_error("lexsort((y, y))", FW_UNIMPLEMENTED, "argsort");
    expect_error("np.lib.stride_tricks.as_strided(y)", FW_UNIMPLEMENTED, "sliding_window_view");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keywords_have_their_libraries_names),
        cmocka_unit_test(halves_keep_their_dtype),
        cmocka_unit_test(a_run_checks_only_what_translation_cannot),
        cmocka_unit_test(groups_refuse_what_does_not_fit),
        cmocka_unit_test(histograms_refuse_bad_bins),
        cmocka_unit_test(orders_refuse_bad_arguments),
        cmocka_unit_test(missing_functions_come_with_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
