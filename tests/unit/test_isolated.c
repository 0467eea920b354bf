/* A compiler in other processes. Its sources are orders, and its binary names the process. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/backend/isolated/isolated.h"
#include "tests/unit/support/fake_gpu.h"

#include <cmocka.h>

static struct isolated_compiler compiler;

/* In memory that all the processes share. */
static struct board {
    atomic_bool stop;
    atomic_int hanging_id;
} * board;

static fw_status set_up_compiler(void **made, const char *setting, struct buffer *identity,
                                 fw_error *error)
{
    if (strcmp(setting, "bad") == 0)
        return error_set(error, FW_UNAVAILABLE, "no such setting");
    *made = strdup(setting);
    buffer_printf(identity, "identity of %s", setting);
    return FW_OK;
}

static fw_status obey(void **made, const char *source, struct buffer *binary, fw_error *error)
{
    if (strcmp(source, "fail") == 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "failed with %s", (char *)*made);
    if (strcmp(source, "crash") == 0)
        raise(SIGKILL);
    while (strncmp(source, "hang", strlen("hang")) == 0) {
        board->hanging_id = getpid();
        board->stop = strcmp(source, "hang and be stopped") == 0;
        pause();
    }
    buffer_printf(binary, "%d %s", getpid(), source);
    return FW_OK;
}

static const struct isolated_functions functions = {set_up_compiler, obey};

static fw_error failure_of(const char *source)
{
    struct buffer binary = {0};
    fw_error error;
    const fw_status status = isolated_compile(&compiler, source, &board->stop, &binary, &error);
    assert_int_equal(status, error.status);
    buffer_free(&binary);
    return error;
}

static pid_t worker_of(const char *source)
{
    struct buffer binary = {0};
    fw_error error;
    char *echo;
    assert_int_equal(isolated_compile(&compiler, source, NULL, &binary, &error), FW_OK);
    const pid_t worker = (pid_t)strtol(binary.bytes, &echo, 10);
    assert_string_equal(echo + 1, source);
    buffer_free(&binary);
    return worker;
}

static void await_end(pid_t process)
{
    while (kill(process, 0) == 0)
        usleep(100);
}

static void one_worker_serves_compiles_of_any_size_and_outlasts_failures(void **state)
{
    (void)state;
    static char large[4 * MIB];
    memset(large, 'x', sizeof large - 1);
    assert_string_equal(compiler.identity.bytes, "identity of good");
    const pid_t worker = worker_of("");
    const fw_error error = failure_of("fail");
    assert_int_equal(error.status, FW_RESOURCE_EXHAUSTED);
    assert_string_equal(error.message, "failed with good");
    assert_int_equal(worker_of(large), worker);
}

static void a_stopped_compile_ends_with_its_process(void **state)
{
    (void)state;
    assert_int_equal(failure_of("hang and be stopped").status, FW_CANCELLED);
    await_end(board->hanging_id);
    assert_int_equal(compiler.idle_count, 2);
    worker_of("next");
}

static void a_crash_fails_only_the_compile_that_it_interrupts(void **state)
{
    (void)state;
    assert_int_equal(failure_of("crash").status, FW_INTERNAL);
    const pid_t idle = worker_of("next");
    kill(idle, SIGKILL);
    await_end(idle);
    assert_int_not_equal(worker_of("next"), idle);
}

static void signals_for_the_daemon_stop_nothing(void **state)
{
    (void)state;
    const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    const pid_t worker = worker_of("first");
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        kill(worker, signals[i]);
        kill(compiler.template_id, signals[i]);
    }
    assert_int_equal(worker_of("second"), worker);
    failure_of("crash");
    worker_of("third");
}

static void without_the_template_it_is_unavailable_once_the_workers_are_gone(void **state)
{
    (void)state;
    worker_of("first");
    kill(compiler.template_id, SIGKILL);
    waitid(P_PID, (id_t)compiler.template_id, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_int_equal(failure_of("crash").status, FW_INTERNAL);
    assert_int_equal(failure_of("crash").status, FW_INTERNAL);
    assert_int_equal(failure_of("next").status, FW_UNAVAILABLE);
}

static void a_failure_to_set_up_is_told_and_no_descriptor_is_held(void **state)
{
    (void)state;
    struct isolated_compiler other;
    fw_error error;
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(isolated_open(&other, &functions, &error), FW_OK);
    assert_int_equal(isolated_set_up(&other, "bad", 2, &error), FW_UNAVAILABLE);
    assert_string_equal(error.message, "no such setting");
    close(ends[1]);
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
    isolated_close(&other);
}

static fw_status start(struct isolated_compiler *started)
{
    fw_error error;
    TRY(isolated_open(started, &functions, &error));
    return isolated_set_up(started, "good", 2, &error);
}

/* The children keep the standard descriptors, so the pipe ends when the last of them does. */
static void nothing_outlives_a_daemon_that_is_killed(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t daemon = fork();
    if (daemon == 0) {
        dup2(ends[1], STDIN_FILENO);
        if (start(&compiler) == FW_OK)
            failure_of("hang");
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    await_count(&board->hanging_id, 1);
    kill(daemon, SIGKILL);
    assert_int_equal(waitpid(daemon, NULL, 0), daemon);
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
}

static int set_up(void **state)
{
    (void)state;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return board == MAP_FAILED || start(&compiler) != FW_OK;
}

static int tear_down(void **state)
{
    (void)state;
    isolated_close(&compiler);
    munmap(board, sizeof *board);
    return waitpid(compiler.template_id, NULL, WNOHANG) != -1 || errno != ECHILD;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_worker_serves_compiles_of_any_size_and_outlasts_failures),
        TEST(a_stopped_compile_ends_with_its_process),
        TEST(a_crash_fails_only_the_compile_that_it_interrupts),
        TEST(signals_for_the_daemon_stop_nothing),
        TEST(without_the_template_it_is_unavailable_once_the_workers_are_gone),
        TEST(a_failure_to_set_up_is_told_and_no_descriptor_is_held),
        TEST(nothing_outlives_a_daemon_that_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
