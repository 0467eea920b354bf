/* The command's text and JSON. */
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/command/text/element.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"
#include "common/error.h"
#include "common/half.h"

static char captured[4096];
static FILE *stream;

static FILE *capture(void)
{
    captured[0] = '\0';
    return stream = fmemopen(captured, sizeof captured, "w");
}

static void assert_captured(const char *expected)
{
    assert_int_equal(fclose(stream), 0);
    assert_string_equal(captured, expected);
}

static struct element_text scalar(fw_dtype dtype, const void *value)
{
    return element_print(&(fw_tensor){.dtype = dtype, .data = value}, 0);
}

static void floats_print_as_python_prints_them(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0, "0.0"},
        {-0.0, "-0.0"},
        {100, "100.0"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e-4, "0.0001"},
        {1.5e-5, "1.5e-05"},
        {1e15, "1000000000000000.0"},
        {1e16, "1e+16"},
        {0x1p-44, "5.684341886080802e-14"},
        {0x1p-1074, "5e-324"},
        {-1.7976931348623157e308, "-1.7976931348623157e+308"},
        {-INFINITY, "-inf"},
        {-NAN, "nan"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(scalar(FW_FLOAT64, &cases[i].value).text, cases[i].text);
}

static void narrow_floats_get_only_the_digits_that_they_need(void **state)
{
    (void)state;
    assert_string_equal(scalar(FW_FLOAT32, &(float){0.1F}).text, "0.1");
    assert_string_equal(scalar(FW_FLOAT32, &(float){1.0F / 3}).text, "0.33333334");
    assert_string_equal(scalar(FW_FLOAT16, &(uint16_t){float16_narrow(0.1F)}).text, "0.1");
    assert_string_equal(scalar(FW_BFLOAT16, &(uint16_t){bfloat16_narrow(3.14159F)}).text, "3.14");
}

static void every_finite_16_bit_float_reads_back(void **state)
{
    (void)state;
    for (uint16_t bits = 0; bits < 0x7c00; bits++)
        assert_int_equal(float16_narrow(strtof(scalar(FW_FLOAT16, &bits).text, NULL)), bits);
    for (uint16_t bits = 0; bits < 0x7f80; bits++)
        assert_int_equal(bfloat16_narrow(strtof(scalar(FW_BFLOAT16, &bits).text, NULL)), bits);
}

static void columns_line_up_at_the_point(void **state)
{
    (void)state;
    print_tensor(capture(), &(fw_tensor){FW_FLOAT32, 2, {2, 2}, (float[]){1, -2.5F, 10.25F, 0}});
    assert_captured("[[ 1.   -2.5 ]\n [10.25  0.  ]]\n");
    print_tensor(capture(), &(fw_tensor){FW_INT8, 3, {2, 1, 2}, (int8_t[]){1, -128, 3, 4}});
    assert_captured("[[[   1 -128]]\n\n [[   3    4]]]\n");
    print_tensor(capture(), &(fw_tensor){FW_BOOL, 1, {2}, "\1"});
    assert_captured("[ True False]\n");
    print_tensor(capture(), &(fw_tensor){FW_INT8, 2, {INT64_C(1) << 50, 0}, ""});
    assert_captured("[]\n");
}

static void long_rows_wrap_and_large_tensors_are_elided(void **state)
{
    (void)state;
    static int16_t counting[1001];
    for (size_t i = 0; i < COUNT_OF(counting); i++)
        counting[i] = (int16_t)i;
    print_tensor(capture(), &(fw_tensor){FW_INT16, 1, {26}, counting});
    assert_captured("[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
                    " 24 25]\n");
    print_tensor(capture(), &(fw_tensor){FW_INT16, 2, {7, 143}, counting});
    assert_captured("[[   0    1    2 ...  140  141  142]\n"
                    " [ 143  144  145 ...  283  284  285]\n"
                    " [ 286  287  288 ...  426  427  428]\n"
                    " ...\n"
                    " [ 572  573  574 ...  712  713  714]\n"
                    " [ 715  716  717 ...  855  856  857]\n"
                    " [ 858  859  860 ...  998  999 1000]]\n");
}

static void assert_json(const fw_tensor *tensor, const char *expected)
{
    fw_error error;
    assert_int_equal(json_print_tensor(capture(), json_pack("{s:i}", "a", 1), tensor, &error),
                     FW_OK);
    assert_captured(expected);
}

static void json_is_exact_and_valid(void **state)
{
    (void)state;
    assert_json(&(fw_tensor){FW_UINT64, 0, {0}, &(uint64_t){UINT64_MAX}},
                "{\"a\": 1, \"data\": 18446744073709551615}");
    assert_json(&(fw_tensor){FW_FLOAT32, 2, {2, 2}, (float[]){NAN, -INFINITY, -0.1F, 1e20F}},
                "{\"a\": 1, \"data\": [[\"nan\", \"-inf\"], [-0.1, 1e+20]]}");
    assert_json(&(fw_tensor){FW_BOOL, 1, {2}, "\1"}, "{\"a\": 1, \"data\": [true, false]}");
}

static void the_caret_is_under_the_place(void **state)
{
    (void)state;
    print_place(capture(), "a = 1\r\nb +\tc\nd", "line 2, column 5: why");
    assert_captured("    b + c\n        ^\n");
    print_place(capture(), "é名 + $", "line 1, column 6: why");
    assert_captured("    é名 + $\n          ^\n");
    print_place(capture(), "x +", "line 1, column 4: why");
    assert_captured("    x +\n       ^\n");
    print_place(capture(), "x", "line 2, column 1: past the text");
    assert_captured("");
    print_place(capture(), "x", "node 3: no place");
    assert_captured("");
}

static void a_long_line_is_shown_only_around_the_place(void **state)
{
    (void)state;
    char line[1000] = {0};
    char expected[256];
    memset(line, 'x', sizeof line - 1);
    line[499] = '$';
    print_place(capture(), line, "line 1, column 500: why");
    snprintf(expected, sizeof expected, "    ...%.120s...\n%67s^\n", line + 439, "");
    assert_captured(expected);
}

static void control_characters_do_not_reach_the_terminal(void **state)
{
    (void)state;
    print_text(capture(), "a\x1b[2J\n\xc2\x9b\xffé");
    assert_captured("a?[2J???é");
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_as_python_prints_them),
        cmocka_unit_test(narrow_floats_get_only_the_digits_that_they_need),
        cmocka_unit_test(every_finite_16_bit_float_reads_back),
        cmocka_unit_test(columns_line_up_at_the_point),
        cmocka_unit_test(long_rows_wrap_and_large_tensors_are_elided),
        cmocka_unit_test(json_is_exact_and_valid),
        cmocka_unit_test(the_caret_is_under_the_place),
        cmocka_unit_test(a_long_line_is_shown_only_around_the_place),
        cmocka_unit_test(control_characters_do_not_reach_the_terminal),
    };
    return cmocka_run_group_tests_name("command_print", tests, NULL, NULL);
}
