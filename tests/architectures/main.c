/* Compiles the workloads for one GPU architecture, and fails on an error or a register spill. */
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "engine/planner/planner.h"
#include "tests/architectures/usage.h"
#include "tests/architectures/workloads.h"

#define USAGE                                                          \
    "Usage: check-architecture [--verbose] WORKLOADS.jsonl... sm_NN\n" \
    "       check-architecture --list\n"

/* A well-known GPU of each architecture. */
static const struct architecture {
    const char *name;
    int processors;
    int processor_threads;
    bool has_clusters;
} architectures[] = {
    {"sm_120", 170, 1536, true}, /* RTX 5090 */
    {"sm_100", 148, 2048, true}, /* B200 */
    {"sm_90", 132, 2048, true},  /* H100 */
    {"sm_89", 128, 1536, false}, /* RTX 4090 */
    {"sm_86", 82, 1536, false},  /* RTX 3090 */
    {"sm_80", 108, 2048, false}, /* A100 */
    {"sm_75", 40, 1024, false},  /* T4 */
};

struct run {
    const struct architecture *architecture;
    bool is_verbose;
    struct cuda_compiler *compiler;
    struct buffer seen; /* Each source so far, with its NUL. */
    int kernels;
    int failures;
};

static struct device_limits limits_of(const struct architecture *architecture)
{
    struct device_limits limits = plan_h100_limits;
    limits.processors = architecture->processors;
    limits.processor_threads = architecture->processor_threads;
    if (!architecture->has_clusters)
        limits.cluster_blocks = 1;
    return limits;
}

static bool see_for_the_first_time(struct buffer *seen, const char *source)
{
    for (size_t at = 0; at < seen->size; at += strlen(seen->bytes + at) + 1) {
        if (strcmp(seen->bytes + at, source) == 0)
            return false;
    }
    buffer_append(seen, source, strlen(source) + 1);
    return true;
}

static void fail(struct run *run, const char *workload, const fw_error *error)
{
    printf("FAILED %s %s: %s\n", run->architecture->name, workload, error->message);
    run->failures++;
}

static fw_status check_step(const struct run *run, const char *workload, const struct step *step,
                            fw_error *error)
{
    const uint64_t start_ns = clock_now_ns();
    struct usage usage;
    TRY(usage_of_kernel(run->compiler, step->source, &usage, error));
    if (run->is_verbose)
        printf("%-6s %-18s %3ld registers %4.0f ms  %s\n", run->architecture->name, workload,
               usage.registers, (double)(clock_now_ns() - start_ns) / NS_PER_MS, step->schedule);
    if (usage.spilled_bytes > 0)
        return error_set(error, FW_INTERNAL, "%ld bytes of spill stores and loads at %ld registers",
                         usage.spilled_bytes, usage.registers);
    return FW_OK;
}

static void check_workload(void *context, const char *name, const struct program *program)
{
    struct run *run = context;
    const struct device_limits limits = limits_of(run->architecture);
    struct plan plan;
    fw_error error;
    if (plan_build(&plan, program, &limits, NULL, &error) != FW_OK) {
        fail(run, name, &error);
        return;
    }
    for (const struct step *step = plan.steps; step < plan.steps + plan.step_count; step++) {
        if (!see_for_the_first_time(&run->seen, step->source))
            continue;
        run->kernels++;
        if (check_step(run, name, step, &error) != FW_OK) {
            error_prefix(&error, "[%s] ", step->schedule);
            fail(run, name, &error);
        }
    }
    plan_free(&plan);
}

/* No workload is small enough for its kernels to take batches, or long enough for them to pause. */
static void check_sized(struct run *run, const char *name, const char *text, struct shape shape)
{
    const struct program_input x = {.name = span_of("x"), .type = {FW_FLOAT32, shape}};
    const struct program program = {.text = span_of(text), .inputs = &x, .input_count = 1};
    check_workload(run, name, &program);
}

static int check(const struct architecture *architecture, char *const *paths, int path_count,
                 bool is_verbose)
{
    struct run run = {.architecture = architecture, .is_verbose = is_verbose};
    const int number = (int)strtol(architecture->name + strlen("sm_"), NULL, 10);
    fw_error error;
    fw_status status = cuda_compiler_open(number, &run.compiler, &error);
    for (int i = 0; status == FW_OK && i < path_count; i++)
        status = workloads_visit(paths[i], check_workload, &run, &error);
    if (status != FW_OK)
        fail(&run, "set-up", &error);
    else
        check_sized(&run, "batched", "sum(x * x)", (struct shape){1, {10000}});
    check_sized(&run, "paused_rows", "softmax(x, 1), var(x, 0)",
                (struct shape){2, {1000, 4000000}});
    check_sized(&run, "paused_pairs", "x.T @ x", (struct shape){2, {1000000, 1000}});
    printf("%s: %d kernels, %d failed\n", architecture->name, run.kernels, run.failures);
    cuda_compiler_close(run.compiler);
    buffer_free(&run.seen);
    return run.failures > 0;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* Several of these write to one terminal. */
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < COUNT_OF(architectures); i++)
            puts(architectures[i].name);
        return 0;
    }
    const bool is_verbose = argc > 1 && strcmp(argv[1], "--verbose") == 0;
    const int path_count = argc - 2 - is_verbose;
    for (size_t i = 0; path_count > 0 && i < COUNT_OF(architectures); i++) {
        if (strcmp(argv[argc - 1], architectures[i].name) == 0)
            return check(&architectures[i], argv + 1 + is_verbose, path_count, is_verbose);
    }
    fputs(USAGE, stderr);
    return 2;
}
