#include "engine/backend/isolated/isolated.h"

#include <stdlib.h>

#include "common/clock.h"
#include "engine/backend/isolated/process.h"
#include "engine/threads/workers.h"

struct isolated_compiler {
    struct isolated_options options;
    struct buffer identity;
    pthread_t keeper; /* Brings the number of processes back to `kept_count`. */
    atomic_bool is_closing;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_failed_to_add; /* The keeper then waits for a compile before it tries again. */
    size_t busy_count;
    size_t idle_count;
    struct idler {
        struct process process;
        uint64_t since_ns;
    } idle[ISOLATED_MOST_IDLE]; /* The oldest first. */
};

/* Is called with the lock. */
static void keep(struct isolated_compiler *compiler, struct process process)
{
    if (process.id != 0 && compiler->idle_count < ISOLATED_MOST_IDLE)
        compiler->idle[compiler->idle_count++] = (struct idler){process, clock_now_ns()};
    else
        process_end(&process);
}

/* Starts a process if `process` has ended, as one may have while idle. */
static fw_status compile_in(struct process *process, const struct isolated_options *options,
                            const char *source, const atomic_bool *stop, struct buffer *binary,
                            fw_error *error)
{
    if (!process_is_alive(process)) {
        process_end(process);
        struct buffer identity = {0};
        const fw_status status =
            process_start(process, options->name, options->setting, stop, &identity, error);
        buffer_free(&identity);
        TRY(status);
    }
    return process_compile(process, source, stop, binary, error);
}

fw_status isolated_compile(struct isolated_compiler *compiler, const char *source,
                           const atomic_bool *stop, struct buffer *binary, fw_error *error)
{
    struct process process = {0};
    pthread_mutex_lock(&compiler->lock);
    if (compiler->idle_count > 0)
        process = compiler->idle[--compiler->idle_count].process;
    compiler->busy_count++;
    pthread_mutex_unlock(&compiler->lock);

    const fw_status status = compile_in(&process, &compiler->options, source, stop, binary, error);

    pthread_mutex_lock(&compiler->lock);
    compiler->busy_count--;
    compiler->has_failed_to_add = false;
    keep(compiler, process);
    pthread_mutex_unlock(&compiler->lock);
    pthread_cond_signal(&compiler->changed);
    return status;
}

/* This and the next are called with the lock, and let go of it meanwhile. */
static void add_process(struct isolated_compiler *compiler)
{
    pthread_mutex_unlock(&compiler->lock);
    struct process process = {0};
    struct buffer binary = {0};
    fw_error ignored; /* A failure that lasts comes up again in a compile. */
    (void)compile_in(&process, &compiler->options, compiler->options.warm_up_source,
                     &compiler->is_closing, &binary, &ignored);
    buffer_free(&binary);

    pthread_mutex_lock(&compiler->lock);
    compiler->has_failed_to_add = process.id == 0;
    keep(compiler, process);
}

static void retire_oldest_when_due(struct isolated_compiler *compiler)
{
    struct idler oldest = compiler->idle[0];
    const uint64_t due_ns = oldest.since_ns + compiler->options.linger_ns;
    if (clock_now_ns() < due_ns) {
        const struct timespec due = clock_timespec(due_ns);
        pthread_cond_clockwait(&compiler->changed, &compiler->lock, CLOCK_MONOTONIC, &due);
        return;
    }
    memmove(compiler->idle, compiler->idle + 1, --compiler->idle_count * sizeof oldest);
    pthread_mutex_unlock(&compiler->lock);
    process_end(&oldest.process);
    pthread_mutex_lock(&compiler->lock);
}

static void *run_keeper(void *context)
{
    struct isolated_compiler *compiler = context;
    pthread_mutex_lock(&compiler->lock);
    while (!compiler->is_closing) {
        const size_t count = compiler->busy_count + compiler->idle_count;
        if (count < compiler->options.kept_count && !compiler->has_failed_to_add)
            add_process(compiler);
        else if (count > compiler->options.kept_count && compiler->idle_count > 0)
            retire_oldest_when_due(compiler);
        else
            pthread_cond_wait(&compiler->changed, &compiler->lock);
    }
    pthread_mutex_unlock(&compiler->lock);
    return NULL;
}

static fw_status start(struct isolated_compiler *compiler, fw_error *error)
{
    struct process first;
    TRY(process_start(&first, compiler->options.name, compiler->options.setting, NULL,
                      &compiler->identity, error));
    keep(compiler, first);
    return worker_thread_start(&compiler->keeper, run_keeper, compiler, error);
}

static void destroy(struct isolated_compiler *compiler)
{
    for (size_t i = 0; i < compiler->idle_count; i++)
        process_end(&compiler->idle[i].process);
    buffer_free(&compiler->identity);
    free(compiler);
}

fw_status isolated_open(const struct isolated_options *options, struct isolated_compiler **compiler,
                        fw_error *error)
{
    struct isolated_compiler *opened = malloc(sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    *opened = (struct isolated_compiler){
        .options = *options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    const fw_status status = start(opened, error);
    if (status == FW_OK)
        *compiler = opened;
    else
        destroy(opened);
    return status;
}

void isolated_close(struct isolated_compiler *compiler)
{
    if (!compiler)
        return;
    pthread_mutex_lock(&compiler->lock);
    compiler->is_closing = true;
    pthread_mutex_unlock(&compiler->lock);
    pthread_cond_signal(&compiler->changed);
    pthread_join(compiler->keeper, NULL);
    destroy(compiler);
}

const char *isolated_identity(const struct isolated_compiler *compiler)
{
    return compiler->identity.bytes;
}
