/* Device memory from the pool, and pinned host memory. */
#include "engine/backend/cuda/device.h"

/* The pool gives up only frees that the host has seen end. */
void cuda_trim(struct backend *backend, size_t kept_bytes)
{
    const struct cuda_device *device = cuda_enter(backend);
    cudaStreamSynchronize(device->freeing);
    cudaMemPoolTrimTo(device->pool, kept_bytes);
}

static cudaError_t allocate_from_pool(struct cuda_device *device, cudaStream_t handle,
                                      size_t size_bytes, void **memory)
{
    const cudaError_t result = cudaMallocFromPoolAsync(memory, size_bytes, device->pool, handle);
    if (result != cudaErrorMemoryAllocation)
        return result;

    cuda_trim(&device->backend, 0); /* The pool may hold enough, in pieces. */
    return cudaMallocFromPoolAsync(memory, size_bytes, device->pool, handle);
}

fw_status cuda_allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                        void **memory, fw_error *error)
{
    struct cuda_device *device = cuda_enter(backend);
    cudaStream_t handle = stream ? cuda_next_command(stream) : device->allocating;
    cudaError_t result = allocate_from_pool(device, handle, size_bytes, memory);
    if (result == cudaSuccess && !stream)
        result = cudaStreamSynchronize(handle);
    if (result == cudaErrorMemoryAllocation)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the GPU has no room for %zu more bytes",
                         size_bytes);
    return cuda_check(result, "allocate GPU memory", error);
}

void cuda_free(struct backend *backend, void *memory)
{
    cudaFreeAsync(memory, cuda_enter(backend)->freeing);
}

/* With unified addressing, which every usable device has, the host's address serves the GPU too. */
fw_status cuda_pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error)
{
    cuda_enter(backend);
    return cuda_check(cudaHostAlloc(memory, size_bytes, cudaHostAllocMapped), "pin host memory",
                      error);
}

void cuda_unpin(struct backend *backend, void *memory)
{
    cuda_enter(backend);
    cudaFreeHost(memory);
}

fw_status cuda_pin_piece(struct backend *backend, void *start, size_t size_bytes, fw_error *error)
{
    cuda_enter(backend);
    return cuda_check(cudaHostRegister(start, size_bytes, cudaHostRegisterDefault),
                      "pin shared memory", error);
}

void cuda_unpin_piece(struct backend *backend, void *start)
{
    cuda_enter(backend);
    cudaHostUnregister(start);
}
