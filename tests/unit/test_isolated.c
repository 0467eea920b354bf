/* A compiler in other processes. Its sources are orders, and its binary names the process. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "engine/backend/isolated/child.h"
#include "engine/backend/isolated/isolated.h"
#include "tests/unit/support/fake_gpu.h"

#include <cmocka.h>

#define NAP_US 200

static struct isolated_compiler *compiler;
static atomic_bool stop;

/* A process that hangs says so with SIGUSR1. */
static atomic_int hanging_count;
static atomic_int hanging_id;

static fw_status set_up_compiler(const char *setting, struct buffer *identity, fw_error *error)
{
    if (strcmp(setting, "bad") == 0)
        return error_set(error, FW_UNAVAILABLE, "no such setting");
    if (strcmp(setting, "fatal") == 0)
        _exit(4);
    buffer_printf(identity, "identity of %s", setting);
    return FW_OK;
}

static fw_status obey(const char *source, struct buffer *binary, fw_error *error)
{
    if (strcmp(source, "fail") == 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "failed as told");
    if (strcmp(source, "crash") == 0)
        raise(SIGALRM);
    if (strcmp(source, "exit") == 0)
        _exit(3);
    if (strcmp(source, "hang") == 0 || strcmp(source, "wait") == 0)
        sigqueue(getppid(), SIGUSR1, (union sigval){.sival_int = getpid()});
    while (strcmp(source, "hang") == 0)
        pause();
    if (strcmp(source, "wait") == 0) { /* For a signal that it has blocked. */
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        sigwait(&blocked, &(int){0});
    }
    buffer_printf(binary, "%d %s", getpid(), source);
    return FW_OK;
}

static const struct child_program program = {"obedient", set_up_compiler, obey};

static const struct isolated_options usual = {
    .name = "obedient",
    .setting = "good",
    .warm_up_source = "",
    .kept_count = 1,
    .linger_ns = NS_PER_MS,
};

struct attempt {
    const char *source;
    pthread_t thread;
    pid_t hanging_id;
    fw_error error;
};

static void *run_attempt(void *context)
{
    struct attempt *attempt = context;
    struct buffer binary = {0};
    attempt->error.status =
        isolated_compile(compiler, attempt->source, &stop, &binary, &attempt->error);
    buffer_free(&binary);
    return NULL;
}

/* Returns once its process is in the middle of it. */
static void begin(struct attempt *attempt, const char *source)
{
    const int before = hanging_count;
    attempt->source = source;
    assert_int_equal(pthread_create(&attempt->thread, NULL, run_attempt, attempt), 0);
    await_count(&hanging_count, before + 1);
    attempt->hanging_id = hanging_id;
}

static fw_status outcome_of(struct attempt *attempt)
{
    pthread_join(attempt->thread, NULL);
    return attempt->error.status;
}

static void assert_fails(const char *source, fw_status status, const char *message)
{
    struct attempt attempt = {.source = source};
    run_attempt(&attempt);
    assert_int_equal(attempt.error.status, status);
    assert_string_equal(attempt.error.message, message);
}

static pid_t process_of(const char *source)
{
    struct buffer binary = {0};
    fw_error error;
    char *echo;
    assert_int_equal(isolated_compile(compiler, source, NULL, &binary, &error), FW_OK);
    const pid_t id = (pid_t)strtol(binary.bytes, &echo, 10);
    assert_string_equal(echo + 1, source);
    buffer_free(&binary);
    return id;
}

static bool has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool is_reaped(pid_t id)
{
    return kill(id, 0) != 0;
}

static void one_process_serves_compiles_of_any_size_and_outlasts_failures(void **state)
{
    (void)state;
    static char large[4 * MIB];
    memset(large, 'x', sizeof large - 1);
    assert_string_equal(isolated_identity(compiler), "identity of good");
    const pid_t id = process_of("");
    assert_fails("fail", FW_RESOURCE_EXHAUSTED, "failed as told");
    assert_int_equal(process_of(large), id);
}

static void a_stopped_compile_ends_with_its_process_and_another_is_made_ready(void **state)
{
    (void)state;
    struct attempt attempt;
    begin(&attempt, "hang");
    stop = true;
    assert_int_equal(outcome_of(&attempt), FW_CANCELLED);
    assert_true(is_reaped(attempt.hanging_id));
    while (!has_children())
        usleep(NAP_US);
    process_of("next");
}

static void a_death_fails_only_its_own_compile_and_is_explained(void **state)
{
    (void)state;
    struct attempt bystander;
    begin(&bystander, "wait");
    assert_fails("crash", FW_INTERNAL, "the compiler's process died of signal 14 (Alarm clock)");
    assert_fails("exit", FW_INTERNAL, "the compiler's process exited with status 3");
    kill(bystander.hanging_id, SIGHUP);
    assert_int_equal(outcome_of(&bystander), FW_OK);
}

static void a_death_while_idle_fails_nothing(void **state)
{
    (void)state;
    const pid_t id = process_of("first");
    kill(id, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)id, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_int_not_equal(process_of("second"), id);
    assert_true(is_reaped(id));
}

static void the_processes_of_a_burst_end_after_it_but_for_the_last(void **state)
{
    (void)state;
    struct attempt attempts[3];
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        begin(&attempts[i], "wait");
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        kill(attempts[i].hanging_id, SIGHUP);
        assert_int_equal(outcome_of(&attempts[i]), FW_OK);
    }
    while (!is_reaped(attempts[0].hanging_id) || !is_reaped(attempts[1].hanging_id))
        usleep(NAP_US);
    assert_int_equal(process_of("next"), attempts[2].hanging_id);
}

static void signals_for_the_daemon_end_no_process(void **state)
{
    (void)state;
    const pid_t id = process_of("first");
    kill(id, SIGHUP);
    kill(id, SIGINT);
    kill(id, SIGTERM);
    assert_int_equal(process_of("second"), id);
}

static void a_process_holds_no_descriptor_of_the_daemon(void **state)
{
    (void)state;
    int ends[2];
    struct attempt attempts[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    begin(&attempts[0], "hang");
    begin(&attempts[1], "hang"); /* Its process is younger than the pipe. */
    close(ends[1]);
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
    stop = true;
    assert_int_equal(outcome_of(&attempts[0]), FW_CANCELLED);
    assert_int_equal(outcome_of(&attempts[1]), FW_CANCELLED);
}

static void a_lack_of_descriptors_fails_a_compile_only_while_it_lasts(void **state)
{
    (void)state;
    struct rlimit before;
    struct attempt attempt;
    begin(&attempt, "wait");
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}), 0);
    assert_fails("second", FW_RESOURCE_EXHAUSTED,
                 "cannot start /proc/self/exe as the compiler's process: Too many open files");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    process_of("third");
    kill(attempt.hanging_id, SIGHUP);
    assert_int_equal(outcome_of(&attempt), FW_OK);
}

static void a_failure_to_set_up_is_explained(void **state)
{
    (void)state;
    struct isolated_compiler *other;
    fw_error error;
    assert_int_equal(
        isolated_open(&(struct isolated_options){program.name, .setting = "bad"}, &other, &error),
        FW_UNAVAILABLE);
    assert_string_equal(error.message, "no such setting");
    assert_int_equal(
        isolated_open(&(struct isolated_options){program.name, .setting = "fatal"}, &other, &error),
        FW_INTERNAL);
    assert_string_equal(error.message, "the compiler's process exited with status 4");
}

/* SIGUSR1 ends this daemon with no chance to tidy up. Its processes share its standard output, so
 * the pipe ends when the last of them does. */
static void nothing_outlives_a_daemon_that_dies_in_a_compile(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t daemon = fork();
    if (daemon == 0) {
        fw_error error;
        signal(SIGUSR1, SIG_DFL);
        dup2(ends[1], STDOUT_FILENO);
        if (isolated_open(&usual, &compiler, &error) == FW_OK)
            run_attempt(&(struct attempt){.source = "hang"});
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    int status;
    assert_int_equal(waitpid(daemon, &status, 0), daemon);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
}

static void on_hanging(int number, siginfo_t *about, void *context)
{
    (void)number;
    (void)context;
    hanging_id = about->si_value.sival_int;
    hanging_count++;
}

static int set_up(void **state)
{
    (void)state;
    fw_error error;
    stop = false;
    return isolated_open(&usual, &compiler, &error) != FW_OK;
}

static int tear_down(void **state)
{
    (void)state;
    isolated_close(compiler);
    return has_children();
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    child_run_if_asked(&program, argc, argv);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_hanging, .sa_flags = SA_SIGINFO},
              NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_outlives_a_daemon_that_dies_in_a_compile),
        TEST(one_process_serves_compiles_of_any_size_and_outlasts_failures),
        TEST(a_stopped_compile_ends_with_its_process_and_another_is_made_ready),
        TEST(a_death_fails_only_its_own_compile_and_is_explained),
        TEST(a_death_while_idle_fails_nothing),
        TEST(the_processes_of_a_burst_end_after_it_but_for_the_last),
        TEST(signals_for_the_daemon_end_no_process),
        TEST(a_process_holds_no_descriptor_of_the_daemon),
        TEST(a_lack_of_descriptors_fails_a_compile_only_while_it_lasts),
        TEST(a_failure_to_set_up_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
