/* Streams and their marks.
 *
 * A mark is an event, unless a batched kernel comes just before it: that stores the mark's number
 * in host memory itself. The host sees this 1 us sooner, and polls without the driver's lock, for
 * which six threads would otherwise wait 4 us a launch. */
#include <stdlib.h>

#include "common/clock.h"
#include "engine/backend/cuda/standby.h"

/* A kernel that fails stores nothing, so after this long the stream is asked too. */
#define SIGNAL_PATIENCE_NS NS_PER_MS

struct pinned_words {
    _Atomic uint64_t signal; /* How many marks had been set, as of the last that a kernel stored. */
    alignas(128) struct gate gate;
};

struct cuda_stream {
    struct backend *backend;
    cudaStream_t handle;
    struct pinned_words *pinned;
    struct batch_words *words;
    bool has_unmarked_commands;
    uint64_t marks_set;
    uint64_t marks_polled;
    struct cuda_mark {
        cudaEvent_t event;
        cudaError_t recorded;
        bool is_signalled;
        uint64_t query_ns;
    } marks[STREAM_MAX_MARKS];
    struct standby standby;
};

static struct cuda_stream *enter(struct stream *stream)
{
    struct cuda_stream *cuda = (struct cuda_stream *)stream;
    cuda_enter(cuda->backend);
    return cuda;
}

static bool is_idle(const struct cuda_stream *cuda)
{
    return !cuda->has_unmarked_commands && cuda->marks_polled == cuda->marks_set;
}

cudaStream_t cuda_next_command(struct stream *stream)
{
    struct cuda_stream *cuda = enter(stream);
    standby_dismiss(&cuda->standby);
    cuda->standby.is_expected &= !is_idle(cuda);
    cuda->has_unmarked_commands = true;
    return cuda->handle;
}

static fw_status set_up(struct cuda_stream *cuda, bool is_urgent, fw_error *error)
{
    const int priority = is_urgent ? -1 : 0; /* Lower numbers come first. */
    cudaError_t result =
        cudaStreamCreateWithPriority(&cuda->handle, cudaStreamNonBlocking, priority);
    for (size_t i = 0; i < STREAM_MAX_MARKS && result == cudaSuccess; i++)
        result = cudaEventCreateWithFlags(&cuda->marks[i].event, cudaEventDisableTiming);
    TRY(cuda_check(result, "create a stream", error));

    struct stream *stream = (struct stream *)cuda;
    void *memory;
    TRY(cuda_pin(cuda->backend, sizeof *cuda->pinned, &memory, error));
    cuda->pinned = memset(memory, 0, sizeof *cuda->pinned);
    cuda->standby.device = cuda_enter(cuda->backend);
    cuda->standby.gate = &cuda->pinned->gate;
    TRY(cuda_allocate(cuda->backend, stream, sizeof *cuda->words, &memory, error));
    cuda->words = memory;
    return cuda_zero(stream, memory, sizeof *cuda->words, error);
}

fw_status cuda_stream_open(struct backend *backend, struct waker waker, bool is_urgent,
                           struct stream **stream, fw_error *error)
{
    (void)waker; /* A host callback takes twice as long as polling an event. */
    struct cuda_stream *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return error_no_memory(error);
    cuda->backend = &cuda_enter(backend)->backend;
    const fw_status status = set_up(cuda, is_urgent, error);
    if (status == FW_OK)
        *stream = (struct stream *)cuda;
    else
        cuda_stream_close((struct stream *)cuda);
    return status;
}

void cuda_stream_close(struct stream *stream)
{
    struct cuda_stream *cuda = enter(stream);
    if (cuda->handle) {
        cudaStreamSynchronize(cuda->handle);
        cudaStreamDestroy(cuda->handle);
    }
    for (size_t i = 0; i < STREAM_MAX_MARKS && cuda->marks[i].event; i++)
        cudaEventDestroy(cuda->marks[i].event);
    if (cuda->pinned)
        cuda_unpin(cuda->backend, cuda->pinned);
    if (cuda->words)
        cuda_free(cuda->backend, cuda->words);
    free(cuda);
}

fw_status cuda_copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                    const atomic_bool *stop, fw_error *error)
{
    (void)stop;
    return cuda_check(
        cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, cuda_next_command(stream)),
        "copy to or from the GPU", error);
}

fw_status cuda_zero(struct stream *stream, void *memory, size_t size_bytes, fw_error *error)
{
    return cuda_check(cudaMemsetAsync(memory, 0, size_bytes, cuda_next_command(stream)),
                      "clear GPU memory", error);
}

fw_status cuda_launch(struct stream *stream, const struct launch *launch, fw_error *error)
{
    struct cuda_stream *cuda = enter(stream);
    const struct step *step = launch->steps[0];
    const struct cuda_launch made = {
        .kernel = ((const struct cuda_module *)launch->module)->kernel,
        .grid = {launch->blocks, (unsigned)launch->run_count, 1},
        .block = {step->threads, 1, 1},
        .shared_bytes = launch->shared_bytes,
        .parameter = launch->parameter,
        .stream = cuda->handle,
    };
    const bool signals = launch->precedes_mark && step->batch_runs > 0;
    bool is_made = false;
    if (step->batch_runs > 0) {
        struct batch_header *header = launch->parameter;
        header->signal = signals ? (unsigned long long *)&cuda->pinned->signal : NULL;
        header->mark = cuda->marks_set + 1;
        header->words = cuda->words;
    }
    if (step->batch_runs > 0 && launch->run_count == 1 && is_idle(cuda)) {
        cuda->has_unmarked_commands = true;
        /* A cluster sets its barriers up only once. */
        const bool takes_turns = signals && step->cluster_blocks == 1;
        TRY(standby_offer(&cuda->standby, &made, step_parameter_bytes(step, 1), takes_turns,
                          &is_made, error));
    }
    if (!is_made) {
        cuda_next_command(stream);
        TRY(cuda_check(cuda_make_launch(&made), "launch a kernel", error));
    }
    cuda->marks[cuda->marks_set % STREAM_MAX_MARKS].is_signalled = signals;
    return FW_OK;
}

void cuda_mark(struct stream *stream)
{
    struct cuda_stream *cuda = (struct cuda_stream *)stream;
    struct cuda_mark *mark = &cuda->marks[cuda->marks_set % STREAM_MAX_MARKS];
    if (mark->is_signalled)
        mark->query_ns = clock_now_ns() + SIGNAL_PATIENCE_NS;
    else
        mark->recorded = cudaEventRecord(mark->event, cuda_next_command(stream));
    cuda->marks_set++;
    cuda->has_unmarked_commands = false;
}

void cuda_stand_by(struct stream *stream)
{
    struct cuda_stream *cuda = enter(stream);
    if (is_idle(cuda))
        standby_launch_ahead(&cuda->standby, cuda->marks_set + 1);
}

static bool has_signal(const struct cuda_stream *cuda)
{
    return cuda->pinned->signal > cuda->marks_polled;
}

static cudaError_t query(struct cuda_stream *cuda, struct cuda_mark *mark)
{
    if (!mark->is_signalled)
        return mark->recorded == cudaSuccess ? cudaEventQuery(mark->event)
                                             : cudaStreamQuery(cuda->handle);

    if (has_signal(cuda))
        return cudaSuccess;
    const uint64_t now_ns = clock_now_ns();
    if (now_ns < mark->query_ns)
        return cudaErrorNotReady;
    mark->query_ns = now_ns + SIGNAL_PATIENCE_NS;
    const cudaError_t result = cudaStreamQuery(cuda->handle);
    /* A kernel that has ended without its signal has not written its outputs either. */
    return result == cudaSuccess && !has_signal(cuda) ? cudaErrorUnknown : result;
}

enum mark_state cuda_poll(struct stream *stream, fw_error *error)
{
    struct cuda_stream *cuda = enter(stream);
    struct cuda_mark *mark = &cuda->marks[cuda->marks_polled % STREAM_MAX_MARKS];
    const cudaError_t result = query(cuda, mark);
    if (result == cudaErrorNotReady)
        return MARK_PENDING;

    mark->is_signalled = false;
    cuda->marks_polled++;
    if (cuda_check(result, "finish work on the GPU", error) == FW_OK)
        return MARK_PASSED;
    error->status = FW_UNAVAILABLE; /* Whatever fails once it is queued takes the context along. */
    return MARK_FAILED;
}
