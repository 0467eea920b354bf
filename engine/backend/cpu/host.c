#include "engine/backend/cpu/host.h"

#include <stdlib.h>
#include <uv.h>

#include "common/pages.h"
#include "engine/backend/cpu/interpreter/interpreter.h"
#include "engine/threads/workers.h"

struct command {
    struct list link;
    enum command_kind {
        COMMAND_COPY,
        COMMAND_ZERO,
        COMMAND_LAUNCH,
        COMMAND_MARK,
    } kind;
    bool is_allocated;
    const atomic_bool *stop; /* Or NULL. */
    size_t marks_polled;     /* When it was queued. */
    void *to;
    const void *from;
    size_t size_bytes;
};

struct launch_command {
    struct command command;
    struct launch launch; /* Its parameter follows. */
};

/* Marks are part of the stream, because setting one must not fail. So are the copies before each,
 * because rows that are half overwritten cannot be restored. */
struct mark {
    struct command command;
    fw_error outcome;
    struct command copies[STREAM_COMMANDS_PER_MARK];
};

struct host_stream {
    host_run_fn *run;
    struct waker waker;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list commands;
    bool closing;

    fw_error outcome; /* Since the last mark. */

    /* The rest of this task would pass on memory that its launch has not written. */
    const atomic_bool *failed_task;
    size_t failed_mark;

    struct list unmarked; /* Handed to the thread with the next mark, so that it wakes once. */
    size_t unmarked_copies;
    size_t unmarked_runs;
    bool is_brief;
    size_t marks_set;
    size_t marks_polled;
    atomic_size_t marks_passed;
    struct mark marks[STREAM_MAX_MARKS];
};

size_t host_memory_bytes(void)
{
    const uint64_t total_bytes = uv_get_total_memory();
    const uint64_t allowed_bytes = uv_get_constrained_memory();
    return allowed_bytes > 0 ? MIN(allowed_bytes, total_bytes) : total_bytes;
}

/* The other half is for requests and replies on their way through. */
size_t host_default_max_bytes(void)
{
    return host_memory_bytes() / 2;
}

fw_status host_pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error)
{
    (void)backend;
    /* Huge pages also matter to `free`, which holds up a lane: 250 ms for a GiB of small ones. */
    *memory = pages_allocate(size_bytes, PLAN_BUFFER_ALIGNMENT);
    if (!*memory)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot allocate %zu bytes of host memory",
                         size_bytes);
    return FW_OK;
}

fw_status host_allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                        void **memory, fw_error *error)
{
    (void)stream;
    return host_pin(backend, size_bytes, memory, error);
}

void host_free(struct backend *backend, void *memory)
{
    (void)backend;
    free(memory);
}

fw_status host_interpret(const struct launch *launch, fw_error *error)
{
    for (size_t run = 0; run < launch->run_count; run++) {
        const struct step *step = launch->steps[run];
        TRY(interpreter_run(step, (char *)launch->parameter + step_arguments_at(step, run),
                            launch->stop, error));
    }
    return FW_OK;
}

/* A task's flag passes to another only after the mark that reports its failure has been polled. */
static bool is_spoiled(const struct host_stream *host, const struct command *command)
{
    return command->stop == host->failed_task && command->marks_polled <= host->failed_mark;
}

static fw_status run_launch(struct host_stream *host, const struct launch *launch, fw_error *error)
{
    const fw_status status = host->run(launch, error);
    if (status != FW_OK && launch->run_count == 1) {
        host->failed_task = launch->stop;
        host->failed_mark = host->marks_passed;
    }
    return status;
}

static fw_status execute(struct host_stream *host, struct command *command, fw_error *error)
{
    if (command->stop && (*command->stop || is_spoiled(host, command)))
        return error_set(error, FW_CANCELLED, "cancelled before it ran");
    if (command->kind == COMMAND_LAUNCH)
        return run_launch(host, &CONTAINER_OF(command, struct launch_command, command)->launch,
                          error);
    if (command->kind == COMMAND_COPY)
        memcpy(command->to, command->from, command->size_bytes);
    else
        memset(command->to, 0, command->size_bytes);
    return FW_OK;
}

static struct command *next_command(struct host_stream *host)
{
    pthread_mutex_lock(&host->lock);
    while (list_is_empty(&host->commands) && !host->closing)
        pthread_cond_wait(&host->changed, &host->lock);
    struct command *command = list_is_empty(&host->commands)
                                  ? NULL
                                  : LIST_SHIFT_ITEM(&host->commands, struct command, link);
    pthread_mutex_unlock(&host->lock);
    return command;
}

static void carry_out(struct host_stream *host, struct command *command)
{
    fw_error *outcome = &host->outcome;
    if (command->kind == COMMAND_MARK) {
        CONTAINER_OF(command, struct mark, command)->outcome = *outcome;
        outcome->status = FW_OK;
        host->marks_passed++;
        host->waker.wake(host->waker.context);
        return;
    }
    if (outcome->status == FW_OK)
        outcome->status = execute(host, command, outcome);
    if (command->is_allocated)
        free(command);
}

static void *run_commands(void *host)
{
    for (struct command *command; (command = next_command(host));)
        carry_out(host, command);
    return NULL;
}

fw_status host_stream_open(host_run_fn *run, struct waker waker, struct stream **stream,
                           fw_error *error)
{
    struct host_stream *host = calloc(1, sizeof *host);
    if (!host)
        return error_no_memory(error);
    host->run = run;
    host->waker = waker;
    pthread_mutex_init(&host->lock, NULL);
    pthread_cond_init(&host->changed, NULL);
    list_init(&host->commands);
    list_init(&host->unmarked);

    const fw_status status = worker_thread_start(&host->thread, run_commands, host, error);
    if (status == FW_OK)
        *stream = (struct stream *)host;
    else
        free(host);
    return status;
}

void host_stream_expect_brief_work(struct stream *stream)
{
    ((struct host_stream *)stream)->is_brief = true;
}

static void hand_over(struct host_stream *host, bool closing)
{
    pthread_mutex_lock(&host->lock);
    list_splice(&host->commands, &host->unmarked);
    host->closing = closing;
    pthread_mutex_unlock(&host->lock);
    pthread_cond_signal(&host->changed);
}

void host_stream_close(struct stream *stream)
{
    struct host_stream *host = (struct host_stream *)stream;
    hand_over(host, true);
    pthread_join(host->thread, NULL);
    free(host);
}

static void append(struct host_stream *host, struct command *command)
{
    command->marks_polled = host->marks_polled;
    list_append(&host->unmarked, &command->link);
}

/* Returns a copy of the command at the start of `size_bytes`, or NULL. */
static void *enqueue(struct stream *stream, const struct command *model, size_t size_bytes)
{
    struct command *command = malloc(size_bytes);
    if (!command)
        return NULL;
    *command = *model;
    command->is_allocated = true;
    append((struct host_stream *)stream, command);
    return command;
}

static struct mark *next_mark(struct host_stream *host)
{
    return &host->marks[host->marks_set % STREAM_MAX_MARKS];
}

fw_status host_stream_copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                           const atomic_bool *stop, fw_error *error)
{
    struct host_stream *host = (struct host_stream *)stream;
    const struct command copy = {
        .kind = COMMAND_COPY, .stop = stop, .to = to, .from = from, .size_bytes = size_bytes};
    if (host->unmarked_copies == STREAM_COMMANDS_PER_MARK ||
        host->marks_set - host->marks_polled == STREAM_MAX_MARKS)
        return enqueue(stream, &copy, sizeof copy) ? FW_OK : error_no_memory(error);
    struct command *command = &next_mark(host)->copies[host->unmarked_copies++];
    *command = copy;
    append(host, command);
    return FW_OK;
}

fw_status host_stream_zero(struct stream *stream, void *memory, size_t size_bytes, fw_error *error)
{
    const struct command zero = {.kind = COMMAND_ZERO, .to = memory, .size_bytes = size_bytes};
    return enqueue(stream, &zero, sizeof zero) ? FW_OK : error_no_memory(error);
}

fw_status host_stream_launch(struct stream *stream, const struct launch *launch, fw_error *error)
{
    const size_t parameter_bytes = step_parameter_bytes(launch->steps[0], launch->run_count);
    struct launch_command *command =
        enqueue(stream, &(struct command){.kind = COMMAND_LAUNCH, .stop = launch->stop},
                sizeof *command + parameter_bytes);
    if (!command)
        return error_no_memory(error);
    ((struct host_stream *)stream)->unmarked_runs = launch->run_count;
    command->launch = *launch;
    command->launch.parameter = memcpy(command + 1, launch->parameter, parameter_bytes);
    return FW_OK;
}

void host_stream_mark(struct stream *stream)
{
    struct host_stream *host = (struct host_stream *)stream;
    struct command *command = &next_mark(host)->command;
    const bool is_alone = host->marks_set == host->marks_polled && host->unmarked_runs <= 1;
    host->marks_set++;
    host->unmarked_copies = host->unmarked_runs = 0;
    command->kind = COMMAND_MARK;
    list_append(&host->unmarked, &command->link);
    while (host->is_brief && is_alone && !list_is_empty(&host->unmarked))
        carry_out(host, LIST_SHIFT_ITEM(&host->unmarked, struct command, link));
    if (!list_is_empty(&host->unmarked))
        hand_over(host, false);
}

enum mark_state host_stream_poll(struct stream *stream, fw_error *error)
{
    struct host_stream *host = (struct host_stream *)stream;
    if (host->marks_polled == host->marks_passed)
        return MARK_PENDING;
    const struct mark *mark = &host->marks[host->marks_polled++ % STREAM_MAX_MARKS];
    if (mark->outcome.status == FW_OK)
        return MARK_PASSED;
    *error = mark->outcome;
    return MARK_FAILED;
}
