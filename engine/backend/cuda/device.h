/* What the files of the CUDA back end share. */
#pragma once

#include <cuda_runtime_api.h>
#include <pthread.h>

#include "engine/backend/backend.h"
#include "engine/backend/isolated/isolated.h"

struct cuda_device {
    struct backend backend;
    int ordinal;
    struct cudaDeviceProp properties;
    struct isolated_compiler *compiler;
    cudaMemPool_t pool;

    /* Neither ever has a kernel or a copy to wait for. */
    cudaStream_t allocating; /* For memory that any stream may use. */
    cudaStream_t freeing;

    /* For launching a kernel without a reference to it: while the lock is held and the count is as
     * it was, the kernel is still loaded. */
    pthread_rwlock_t unload_lock;
    _Atomic uint64_t unload_count;
};

struct cuda_module {
    cudaLibrary_t library;
    cudaKernel_t kernel;
};

/* The device, made current for the calling thread: CUDA starts each thread on device 0. */
struct cuda_device *cuda_enter(struct backend *backend);

/* Turns CUDA's result into ours. `action` completes "cannot ...". */
fw_status cuda_check(cudaError_t result, const char *action, fw_error *error);

/* The stream's handle, for a command that is about to be queued on it. */
cudaStream_t cuda_next_command(struct stream *stream);

struct cuda_launch {
    cudaKernel_t kernel;
    dim3 grid;
    dim3 block;
    uint32_t shared_bytes;
    void *parameter;
    cudaStream_t stream;
};

static inline cudaError_t cuda_make_launch(const struct cuda_launch *launch)
{
    void *parameters[] = {launch->parameter};
    return cudaLaunchKernel(launch->kernel, launch->grid, launch->block, parameters,
                            launch->shared_bytes, launch->stream);
}

/* Entries for the table of backend_functions. */

fw_status cuda_allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                        void **memory, fw_error *error);
void cuda_free(struct backend *backend, void *memory);
void cuda_trim(struct backend *backend, size_t kept_bytes);
fw_status cuda_pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error);
void cuda_unpin(struct backend *backend, void *memory);
fw_status cuda_pin_piece(struct backend *backend, void *start, size_t size_bytes, fw_error *error);
void cuda_unpin_piece(struct backend *backend, void *start);

fw_status cuda_stream_open(struct backend *backend, struct waker waker, bool is_urgent,
                           struct stream **stream, fw_error *error);
void cuda_stream_close(struct stream *stream);
fw_status cuda_copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                    const atomic_bool *stop, fw_error *error);
fw_status cuda_zero(struct stream *stream, void *memory, size_t size_bytes, fw_error *error);
fw_status cuda_launch(struct stream *stream, const struct launch *launch, fw_error *error);
void cuda_mark(struct stream *stream);
enum mark_state cuda_poll(struct stream *stream, fw_error *error);
void cuda_stand_by(struct stream *stream);
