/* The check tells a spill from a stack frame, and cannot pass by accident. */
#include <setjmp.h>
#include <stdarg.h>

#include "tests/architectures/usage.h"

#include <cmocka.h>

#define KERNEL "extern \"C\" __global__ void __launch_bounds__(1024, 2) fused(double *x)"

static fw_status compile(const char *source, struct usage *usage)
{
    struct cuda_compiler *compiler = NULL;
    fw_error error;
    assert_int_equal(cuda_compiler_open(90, &compiler, &error), FW_OK);
    const fw_status status = usage_of_kernel(compiler, source, usage, &error);
    cuda_compiler_close(compiler);
    return status;
}

static void more_live_values_than_registers_spill(void **state)
{
    (void)state;
    struct usage usage;
    const char *source = KERNEL "{ volatile double *p = x; double held[32];"
                                "  for (int i = 0; i < 32; i++) held[i] = p[i];"
                                "  for (int i = 0; i < 32; i++) p[i] = held[i]; }";
    assert_int_equal(compile(source, &usage), FW_OK);
    assert_true(usage.spilled_bytes > 0);
}

static void a_stack_frame_is_no_spill(void **state)
{
    (void)state;
    struct usage usage;
    assert_int_equal(compile(KERNEL "{ *x = sin(*x); }", &usage), FW_OK);
    assert_true(usage.registers > 0);
    assert_int_equal(usage.spilled_bytes, 0);
}

static void a_compile_error_or_a_report_without_figures_fails(void **state)
{
    (void)state;
    struct usage usage;
    fw_error error;
    assert_int_equal(compile(KERNEL "{ *x = y; }", &usage), FW_INTERNAL);
    assert_int_equal(usage_from_report("Used 8 registers", &usage, &error), FW_INTERNAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_live_values_than_registers_spill),
        cmocka_unit_test(a_stack_frame_is_no_spill),
        cmocka_unit_test(a_compile_error_or_a_report_without_figures_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
