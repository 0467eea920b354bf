/* The real NVRTC in processes of its own. It needs no GPU. */
#include <elf.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include "engine/backend/backend.h"
#include "engine/backend/cuda/isolation.h"

#include <cmocka.h>

#define ARCHITECTURE 90
#define KERNEL "extern \"C\" __global__ void " PLAN_KERNEL_NAME "(double *x)"

static struct isolated_compiler *compiler;

static void *compile_sine(void *binary)
{
    fw_error error;
    if (isolated_compile(compiler, KERNEL "{ *x = sin(*x); }", NULL, binary, &error) != FW_OK)
        print_error("%s\n", error.message);
    return NULL;
}

static void more_compiles_than_ready_processes_give_the_same_binary(void **state)
{
    (void)state;
    pthread_t threads[6];
    struct buffer binaries[COUNT_OF(threads)] = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_sine, &binaries[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);

    assert_true(binaries[0].size > SELFMAG);
    assert_memory_equal(binaries[0].bytes, ELFMAG, SELFMAG);
    for (size_t i = COUNT_OF(threads); i-- > 0;) {
        assert_int_equal(binaries[i].size, binaries[0].size);
        assert_memory_equal(binaries[i].bytes, binaries[0].bytes, binaries[0].size);
        buffer_free(&binaries[i]);
    }
}

static void the_identity_and_the_log_of_a_failure_come_through(void **state)
{
    (void)state;
    struct buffer binary = {0};
    fw_error error;
    assert_non_null(strstr(isolated_identity(compiler), "--gpu-architecture=sm_90"));
    assert_int_equal(isolated_compile(compiler, KERNEL "{ *x = y; }", NULL, &binary, &error),
                     FW_INTERNAL);
    assert_non_null(strstr(error.message, "\"y\" is undefined"));
    buffer_free(&binary);
}

static void *stop_soon(void *stop)
{
    usleep(100000);
    *(atomic_bool *)stop = true;
    return NULL;
}

static void a_long_compile_is_stopped_and_the_next_succeeds(void **state)
{
    (void)state;
    const char *source = "#define TEN(s) s s s s s s s s s s\n" KERNEL
                         "{ TEN(TEN(TEN(TEN(x[1] = tan(sin(*x)); x++;)))) }";
    atomic_bool stop = false;
    pthread_t thread;
    struct buffer binary = {0};
    fw_error error;
    assert_int_equal(pthread_create(&thread, NULL, stop_soon, &stop), 0);
    const fw_status status = isolated_compile(compiler, source, &stop, &binary, &error);
    pthread_join(thread, NULL);
    assert_int_equal(status, FW_CANCELLED);
    assert_int_equal(isolated_compile(compiler, CUDA_EMPTY_KERNEL, NULL, &binary, &error), FW_OK);
    buffer_free(&binary);
}

/* Where there is a GPU, the processes are started by one that holds a context, as a daemon does. */
int main(void)
{
    struct backend *backend = NULL;
    fw_error error;
    if (cuda_backend_open(0, &backend, &error) != FW_OK)
        print_message("Without a GPU: %s\n", error.message);
    if (cuda_isolated_open(ARCHITECTURE, &compiler, &error) != FW_OK) {
        print_error("%s\n", error.message);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_compiles_than_ready_processes_give_the_same_binary),
        cmocka_unit_test(the_identity_and_the_log_of_a_failure_come_through),
        cmocka_unit_test(a_long_compile_is_stopped_and_the_next_succeeds),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    isolated_close(compiler);
    if (backend)
        backend->functions->close(backend);
    return failures;
}
