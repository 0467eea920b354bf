/* Puts fuses in front of whichever back end the daemon opens. */
#include "engine/backend/backend.h"
#include "tests/faults/fuses.h"
#include "tests/faults/haste.h"
#include "tests/faults/trap.h"
#include "tests/faults/wrap.h"
#include "tests/unit/support/fake_gpu.h"

/* `--device cuda:99` is the fake GPU. */
#define FAKE_ORDINAL 99

static struct backend_functions real;

static fw_status check_device(fw_error *error)
{
    if (fuse_blows(FUSE_DEVICE))
        return error_set(error, FW_UNAVAILABLE, "injected fault: the device is lost");
    return FW_OK;
}

static fw_status check_call(fw_status failure, const char *name, fw_error *error)
{
    TRY(check_device(error));
    if (fuse_blows(FUSE_BACKEND_CALL))
        return error_set(error, failure, "injected fault in %s", name);
    return FW_OK;
}

static fw_status allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                          void **memory, fw_error *error)
{
    TRY(check_call(FW_RESOURCE_EXHAUSTED, __func__, error));
    return real.allocate(backend, stream, size_bytes, memory, error);
}

static fw_status pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error)
{
    TRY(check_call(FW_RESOURCE_EXHAUSTED, __func__, error));
    return real.pin(backend, size_bytes, memory, error);
}

static fw_status pin_piece(struct backend *backend, void *start, size_t size_bytes, fw_error *error)
{
    TRY(check_call(FW_RESOURCE_EXHAUSTED, __func__, error));
    return real.pin_piece(backend, start, size_bytes, error);
}

static fw_status stream_open(struct backend *backend, struct waker waker, bool is_urgent,
                             struct stream **stream, fw_error *error)
{
    TRY(check_call(FW_RESOURCE_EXHAUSTED, __func__, error));
    return real.stream_open(backend, waker, is_urgent, stream, error);
}

static fw_status copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                      const atomic_bool *stop, fw_error *error)
{
    TRY(check_call(FW_INTERNAL, __func__, error));
    return real.copy(stream, to, from, size_bytes, stop, error);
}

static fw_status zero(struct stream *stream, void *memory, size_t size_bytes, fw_error *error)
{
    TRY(check_call(FW_INTERNAL, __func__, error));
    return real.zero(stream, memory, size_bytes, error);
}

static fw_status launch(struct stream *stream, const struct launch *what, fw_error *error)
{
    TRY(check_call(FW_INTERNAL, __func__, error));
    return real.launch(stream, what, error);
}

/* As on a GPU, work that has been queued fails only with the device. */
static enum mark_state poll(struct stream *stream, fw_error *error)
{
    const enum mark_state state = real.poll(stream, error);
    return state != MARK_PENDING && check_device(error) != FW_OK ? MARK_FAILED : state;
}

static fw_status compile(struct backend *backend, const char *source, const atomic_bool *stop,
                         struct buffer *binary, fw_error *error)
{
    /* The compiler needs no device. */
    if (fuse_blows(FUSE_BACKEND_CALL))
        return error_set(error, FW_INTERNAL, "injected fault in compile");
    struct buffer trapped = {0};
    fw_status status = fuse_blows(FUSE_TRAP) ? trap_insert(source, &trapped, error) : FW_OK;
    if (status == FW_OK)
        status = real.compile(backend, trapped.bytes ? trapped.bytes : source, stop, binary, error);
    buffer_free(&trapped);
    return status;
}

static fw_status load(struct backend *backend, struct span binary, struct module **module,
                      fw_error *error)
{
    TRY(check_call(FW_INTERNAL, __func__, error));
    return real.load(backend, binary, module, error);
}

static void add_fuses(struct backend *backend)
{
    static struct backend_functions fused;
    fused = real = *backend->functions;
#define FUSE(name) fused.name = real.name ? name : NULL
    FUSE(allocate);
    FUSE(pin);
    FUSE(pin_piece);
    FUSE(stream_open);
    FUSE(copy);
    FUSE(zero);
    FUSE(launch);
    FUSE(poll);
    FUSE(compile);
    FUSE(load);
    backend->functions = &fused;
}

WRAPPER(fw_status, cpu_backend_open, struct backend **backend, fw_error *error)
{
    TRY(__real_cpu_backend_open(backend, error));
    add_fuses(*backend);
    return FW_OK;
}

WRAPPER(fw_status, cuda_backend_open, int ordinal, struct backend **backend, fw_error *error)
{
    if (ordinal == FAKE_ORDINAL)
        *backend = fake_gpu_open();
    else
        TRY(__real_cuda_backend_open(ordinal, backend, error));
    haste_apply(*backend);
    add_fuses(*backend);
    return FW_OK;
}
