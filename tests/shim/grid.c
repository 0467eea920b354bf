/* Each warp runs as far ahead of the others as barriers let it, and the order of threads and of
 * blocks keeps changing, so that a kernel which depends on either gives wrong answers. */
#include "tests/shim/grid.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <ucontext.h>

#include "common/half.h"
#include "engine/plan/kernel.h"

#define STACK_BYTES MIB

/* Without noipa, which only GCC knows, callers would count on registers that other fibers change.
 * AddressSanitizer would take a jump for an unwinding, and forget the stack's red zones. */
#pragma GCC diagnostic ignored "-Wattributes"
#define SWITCHES_STACKS __attribute__((noinline, noipa, no_sanitize("address")))

enum stop {
    STOP_RETURN,
    STOP_BARRIER,
    STOP_CLUSTER,
    STOP_SHUFFLE,
};

/* For __builtin_setjmp, which unlike swapcontext makes no system call. */
struct context {
    void *words[5];
};

struct fiber {
    struct context context;
    bool started;
    enum stop stop; /* Why it last stopped, and where in the source. */
    int line;
    unsigned given;
    int mask;
    unsigned received;
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(16) char stacks[GRID_MAX_CLUSTER * GRID_MAX_THREADS][STACK_BYTES];
static struct {
    struct fiber cluster[GRID_MAX_CLUSTER * GRID_MAX_THREADS];
    struct fiber *fibers; /* Those of the block that is running. */
    struct context scheduler;
    const struct shim_kernel *kernel;
    alignas(max_align_t) char parameter[PLAN_MAX_ARGUMENT_BYTES];
    unsigned launches;
    unsigned *sized_shared;
} grid;

/* GCC wants this apart from any function that calls __builtin_setjmp. */
SWITCHES_STACKS static void jump(struct context *to)
{
    __builtin_longjmp(to->words, 1);
}

SWITCHES_STACKS static void switch_context(struct context *from, struct context *to)
{
    if (__builtin_setjmp(from->words) == 0)
        jump(to);
}

static unsigned stop_at(enum stop stop, int line, unsigned given, int mask)
{
    struct fiber *fiber = &grid.fibers[*grid.kernel->thread_index];
    fiber->stop = stop;
    fiber->line = line;
    fiber->given = given;
    fiber->mask = mask;
    switch_context(&fiber->context, &grid.scheduler);
    return fiber->received;
}

static unsigned sync_block(unsigned flag, int line)
{
    return stop_at(STOP_BARRIER, line, flag, 0);
}

static void sync_cluster(int line)
{
    stop_at(STOP_CLUSTER, line, 0, 0);
}

static unsigned exchange(unsigned word, int mask, int line)
{
    return stop_at(STOP_SHUFFLE, line, word, mask);
}

static unsigned *sized_shared(void)
{
    return grid.sized_shared;
}

static void fiber_main(void)
{
    static const struct shim_services services = {
        sync_block,    sync_cluster,   exchange,       sized_shared,
        float16_widen, float16_narrow, bfloat16_widen, bfloat16_narrow,
    };
    for (;;) {
        grid.kernel->run_thread(&services, grid.parameter);
        stop_at(STOP_RETURN, 0, 0, 0);
    }
}

SWITCHES_STACKS static void start_fiber(unsigned thread)
{
    char *stack = stacks[grid.fibers + thread - grid.cluster];
    __asan_unpoison_memory_region(stack, STACK_BYTES);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    start.uc_link = NULL;
    makecontext(&start, fiber_main, 0);
    grid.fibers[thread].started = true;
    if (__builtin_setjmp(grid.scheduler.words) == 0)
        setcontext(&start);
}

static void run_until_stop(unsigned thread)
{
    *grid.kernel->thread_index = thread;
    if (grid.fibers[thread].started)
        switch_context(&grid.scheduler, &grid.fibers[thread].context);
    else
        start_fiber(thread);
}

static unsigned in_order(unsigned i, unsigned count, bool reversed)
{
    return reversed ? count - 1 - i : i;
}

static fw_status check_converged(unsigned first, unsigned count, fw_error *error)
{
    static const char *const names[] = {"the end", "a barrier", "a cluster's barrier", "a shuffle"};
    const struct fiber *a = &grid.fibers[first];
    for (unsigned thread = first + 1; thread < first + count; thread++) {
        const struct fiber *b = &grid.fibers[thread];
        if (a->stop != b->stop || a->line != b->line)
            return error_set(error, FW_INTERNAL,
                             "block %u diverged: thread %u is at %s (line %d), "
                             "thread %u at %s (line %d)",
                             *grid.kernel->block_index, first, names[a->stop], a->line, thread,
                             names[b->stop], b->line);
    }
    return FW_OK;
}

/* Runs the warp up to its next barrier, or to the end. */
static fw_status run_warp(unsigned first, unsigned count, bool reversed, fw_error *error)
{
    struct fiber *lanes = &grid.fibers[first];
    for (;;) {
        for (unsigned i = 0; i < count; i++)
            run_until_stop(first + in_order(i, count, reversed));
        TRY(check_converged(first, count, error));
        if (lanes->stop != STOP_SHUFFLE)
            return FW_OK;
        if (count != WARP_THREADS)
            return error_set(error, FW_INTERNAL, "a shuffle in a warp of %u threads", count);
        for (unsigned i = 0; i < count; i++)
            lanes[i].received = lanes[(i ^ (unsigned)lanes[i].mask) % WARP_THREADS].given;
    }
}

static fw_status run_block(unsigned threads, bool reversed, fw_error *error)
{
    const unsigned warps = DIVIDE_UP(threads, WARP_THREADS);
    do {
        for (unsigned i = 0; i < warps; i++) {
            const unsigned first = in_order(i, warps, reversed) * WARP_THREADS;
            TRY(run_warp(first, MIN(WARP_THREADS, threads - first), reversed, error));
        }
        TRY(check_converged(0, threads, error));
        unsigned any = 0;
        for (unsigned i = 0; i < threads; i++)
            any |= grid.fibers[i].given;
        for (unsigned i = 0; i < threads; i++)
            grid.fibers[i].received = any;
    } while (grid.fibers[0].stop == STOP_BARRIER);
    return FW_OK;
}

static fw_status run_cluster(const struct step *step, unsigned first, bool odd_launch,
                             fw_error *error)
{
    do {
        for (unsigned i = 0; i < step->cluster_blocks; i++) {
            const unsigned rank = in_order(i, step->cluster_blocks, odd_launch);
            *grid.kernel->block_index = first + rank;
            grid.fibers = grid.cluster + (size_t)rank * GRID_MAX_THREADS;
            TRY(run_block(step->threads, (first + rank) % 2 != odd_launch, error));
        }
        for (size_t rank = 1; rank < step->cluster_blocks; rank++)
            if (grid.cluster[rank * GRID_MAX_THREADS].line != grid.cluster[0].line)
                return error_set(error, FW_INTERNAL, "the cluster of block %u diverged", first);
    } while (grid.cluster[0].stop == STOP_CLUSTER);
    return FW_OK;
}

static fw_status run_blocks(const struct launch *launch, bool odd_launch, fw_error *error)
{
    const struct step *step = launch->steps[0];
    const bool backwards = odd_launch && step->ledger_bytes == 0;
    const unsigned clusters = launch->blocks / step->cluster_blocks;
    /* Runs take turns, so that they spoil each other's results if they share any scratch memory. */
    for (unsigned i = 0; i < clusters; i++) {
        for (unsigned run = 0; run < launch->run_count; run++) {
            *grid.kernel->run_index = run;
            TRY(run_cluster(step, in_order(i, clusters, backwards) * step->cluster_blocks,
                            odd_launch, error));
        }
    }
    return FW_OK;
}

/* A batched kernel is always asked for its signal. With a gate, it gets no order, then one to
 * leave, and then one to run: twice if it is one block, since blocks here cannot wait for each
 * other, unless it tallies and so would count twice. */
static fw_status run_batch(const struct launch *launch, bool odd_launch, fw_error *error)
{
    unsigned long long signal = 0;
    struct gate gate = {0};
    struct batch_words words = {0};
    struct batch_header *header = (struct batch_header *)grid.parameter;
    header->signal = &signal;
    header->mark = 1;
    header->turns = launch->blocks == 1 && !kernel_tallies(launch->steps[0]->kernel) ? 2 : 1;
    header->words = &words;
    header->gate = launch->run_count == 1 && !odd_launch ? &gate : NULL;

    for (header->ticket = 1; header->gate && header->ticket <= 2; header->ticket++) {
        TRY(run_blocks(launch, odd_launch, error));
        if (signal != 0 || gate.leaving != 1 || gate.left != 1)
            return error_set(error, FW_INTERNAL, "the kernel did not leave its gate as it should");
        gate.order = 2 * (header->ticket + 1);
    }
    gate.order += 2 * header->turns - 1;
    TRY(run_blocks(launch, odd_launch, error));
    if (signal != (header->gate ? header->turns : 1) || words.arrivals != 0)
        return error_set(error, FW_INTERNAL, "the kernel did not signal as its last block ended");
    return FW_OK;
}

fw_status grid_run(const struct shim_kernel *kernel, const struct launch *launch, fw_error *error)
{
    const struct step *step = launch->steps[0];
    if (launch->blocks == 0 || step->threads == 0 || step->cluster_blocks > GRID_MAX_CLUSTER ||
        step->threads > MIN(kernel->max_threads, GRID_MAX_THREADS))
        return error_set(error, FW_INTERNAL, "cannot launch %u blocks of %u threads, bounded at %u",
                         launch->blocks, step->threads, kernel->max_threads);
    const size_t parameter_bytes = step_parameter_bytes(step, MAX(step->batch_runs, 1));
    if (parameter_bytes != kernel->parameter_bytes)
        return error_set(error, FW_INTERNAL, "the kernel's parameter takes %u bytes, not %zu",
                         kernel->parameter_bytes, parameter_bytes);

    unsigned *shared = malloc(launch->shared_bytes + 1);
    if (!shared)
        return error_no_memory(error);

    pthread_mutex_lock(&turn);
    grid.sized_shared = memset(shared, 0xff, launch->shared_bytes);
    grid.kernel = kernel;
    memcpy(grid.parameter, launch->parameter, step_parameter_bytes(step, launch->run_count));
    const bool odd_launch = grid.launches++ % 2;
    const fw_status status =
        (step->batch_runs > 0 ? run_batch : run_blocks)(launch, odd_launch, error);
    if (status != FW_OK) /* The fibers are stuck in the middle of the kernel. */
        memset(grid.cluster, 0, sizeof grid.cluster);
    pthread_mutex_unlock(&turn);
    free(shared);
    return status;
}
