/* Finds the GPU, opens it and loads kernels onto it. */
#include "engine/backend/cuda/device.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/backend/cuda/isolation.h"
#include "engine/threads/workers.h"

/* Present wherever NVIDIA's kernel driver offers this process a GPU. */
#define CONTROL_DEVICE "/dev/nvidiactl"

struct cuda_device *cuda_enter(struct backend *backend)
{
    static _Thread_local int current = -1;
    struct cuda_device *device = CONTAINER_OF(backend, struct cuda_device, backend);
    /* After a failure here, the call that follows fails too and is reported. */
    if (current != device->ordinal && cudaSetDevice(device->ordinal) == cudaSuccess)
        current = device->ordinal;
    return device;
}

static fw_status status_of(cudaError_t result)
{
    switch (result) {
    case cudaErrorMemoryAllocation:
        return FW_RESOURCE_EXHAUSTED;
    /* After these, only a new process gets a working context. */
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorContextIsDestroyed:
    case cudaErrorDevicesUnavailable:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorUnknown:
        return FW_UNAVAILABLE;
    default:
        return FW_INTERNAL;
    }
}

fw_status cuda_check(cudaError_t result, const char *action, fw_error *error)
{
    if (result == cudaSuccess)
        return FW_OK;
    return error_set(error, status_of(result), "cannot %s: %s (%s)", action,
                     cudaGetErrorString(result), cudaGetErrorName(result));
}

static fw_status compile(struct backend *backend, const char *source, const atomic_bool *stop,
                         struct buffer *binary, fw_error *error)
{
    return isolated_compile(cuda_enter(backend)->compiler, source, stop, binary, error);
}

static void unload(struct backend *backend, struct module *module)
{
    struct cuda_module *cuda = (struct cuda_module *)module;
    struct cuda_device *device = cuda_enter(backend);
    pthread_rwlock_wrlock(&device->unload_lock);
    device->unload_count++;
    pthread_rwlock_unlock(&device->unload_lock);
    if (cuda->library)
        cudaLibraryUnload(cuda->library);
    free(cuda);
}

static fw_status load(struct backend *backend, struct span binary, struct module **module,
                      fw_error *error)
{
    struct cuda_module *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return error_no_memory(error);
    const struct cuda_device *device = cuda_enter(backend);

    cudaError_t result =
        cudaLibraryLoadData(&cuda->library, binary.bytes, NULL, NULL, 0, NULL, NULL, 0);
    if (result == cudaSuccess)
        result = cudaLibraryGetKernel(&cuda->kernel, cuda->library, PLAN_KERNEL_NAME);
    /* Loading is lazy. Asking about the kernel forces it now, or the first launch would wait. */
    struct cudaFuncAttributes attributes = {0};
    if (result == cudaSuccess)
        result = cudaFuncGetAttributes(&attributes, cuda->kernel);
    if (result == cudaSuccess)
        result = cudaKernelSetAttributeForDevice(
            cuda->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
            backend->limits.shared_bytes - (int)attributes.sharedSizeBytes, device->ordinal);

    if (result == cudaSuccess)
        *module = (struct module *)cuda;
    else
        unload(backend, (struct module *)cuda);
    return cuda_check(result, "load a kernel", error);
}

static void close_device(struct backend *backend)
{
    struct cuda_device *device = cuda_enter(backend);
    if (device->allocating)
        cudaStreamDestroy(device->allocating);
    if (device->freeing) {
        cudaStreamSynchronize(device->freeing);
        cudaStreamDestroy(device->freeing);
    }
    isolated_close(device->compiler);
    free(device);
}

static const struct backend_functions functions = {
    .close = close_device,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .trim = cuda_trim,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .pin_piece = cuda_pin_piece,
    .unpin_piece = cuda_unpin_piece,
    .stream_open = cuda_stream_open,
    .stream_close = cuda_stream_close,
    .copy = cuda_copy,
    .zero = cuda_zero,
    .launch = cuda_launch,
    .mark = cuda_mark,
    .poll = cuda_poll,
    .stand_by = cuda_stand_by,
    .compile = compile,
    .load = load,
    .unload = unload,
};

static fw_status report_no_driver(fw_error *error)
{
    if (access(CONTROL_DEVICE, F_OK) != 0)
        return error_set(error, FW_NOT_FOUND, "this machine has no NVIDIA driver");
    return error_set(error, FW_UNAVAILABLE,
                     "this machine has a GPU (" CONTROL_DEVICE " exists), but the driver's "
                     "libcuda.so.1 is missing or only a stub");
}

/* CUDA has one error for a driver that is too old and for none at all. */
static fw_status report_insufficient_driver(fw_error *error)
{
    int version = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0)
        return report_no_driver(error);
    return error_set(error, FW_UNAVAILABLE,
                     "the NVIDIA driver supports CUDA %d.%d, but this build needs CUDA %d; update "
                     "the driver or build with an older toolkit",
                     version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
}

static fw_status find_device(int ordinal, struct cudaDeviceProp *properties, fw_error *error)
{
    int count = 0;
    const cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaErrorStubLibrary)
        return report_no_driver(error);
    if (result == cudaErrorInsufficientDriver)
        return report_insufficient_driver(error);
    if (result == cudaErrorNoDevice || (result == cudaSuccess && count == 0))
        return error_set(error, FW_NOT_FOUND, "the NVIDIA driver sees no GPU");
    TRY(cuda_check(result, "start CUDA", error));
    if (ordinal >= count)
        return error_set(error, FW_INVALID_ARGUMENT, "there is no GPU %d; the last is cuda:%d",
                         ordinal, count - 1);
    return cuda_check(cudaGetDeviceProperties(properties, ordinal), "query the GPU", error);
}

static fw_status create_context(struct cuda_device *device, fw_error *error)
{
    if (!device->properties.unifiedAddressing || !device->properties.memoryPoolsSupported)
        return error_set(error, FW_UNAVAILABLE, "%s lacks unified addressing or memory pools",
                         device->properties.name);
    TRY(cuda_check(cudaSetDevice(device->ordinal), "open the GPU", error));
    TRY(cuda_check(cudaStreamCreateWithFlags(&device->allocating, cudaStreamNonBlocking),
                   "create a stream", error));
    TRY(cuda_check(cudaStreamCreateWithFlags(&device->freeing, cudaStreamNonBlocking),
                   "create a stream", error));

    /* Without a threshold, the pool returns its memory to the system at each synchronization. */
    uint64_t keep_bytes = UINT64_MAX;
    TRY(cuda_check(cudaDeviceGetDefaultMemPool(&device->pool, device->ordinal),
                   "find the memory pool", error));
    TRY(cuda_check(
        cudaMemPoolSetAttribute(device->pool, cudaMemPoolAttrReleaseThreshold, &keep_bytes),
        "set up the memory pool", error));

    /* A tenth is left for kernels, their stacks and the gaps in the pool. */
    size_t free_bytes;
    size_t total_bytes;
    TRY(cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure GPU memory", error));
    device->backend.default_max_bytes = free_bytes / 10 * 9;
    return FW_OK;
}

/* A kernel compiled at start-up, because NVRTC finds some of its own faults no sooner. */
struct trial {
    struct cuda_device *device;
    struct buffer binary;
    fw_status status;
    fw_error error;
};

static void *compile_trial(void *context)
{
    struct trial *trial = context;
    struct cuda_device *device = trial->device;
    const int architecture = 10 * device->properties.major + device->properties.minor;
    trial->status = cuda_isolated_open(architecture, &device->compiler, &trial->error);
    if (trial->status == FW_OK)
        trial->status = isolated_compile(device->compiler, CUDA_EMPTY_KERNEL, NULL, &trial->binary,
                                         &trial->error);
    return NULL;
}

static fw_status load_trial(const struct trial *trial, fw_error *error)
{
    if (trial->status != FW_OK) {
        *error = trial->error;
        return trial->status;
    }
    struct backend *backend = &trial->device->backend;
    struct module *module = NULL;
    TRY(load(backend, (struct span){trial->binary.bytes, trial->binary.size}, &module, error));
    if (module)
        unload(backend, module);
    return FW_OK;
}

/* The context and the compiler are both slow to start, so they start side by side. */
static fw_status start(struct cuda_device *device, fw_error *error)
{
    struct trial trial = {.device = device};
    pthread_t thread;
    TRY(worker_thread_start(&thread, compile_trial, &trial, error));
    fw_status status = create_context(device, error);
    pthread_join(thread, NULL);
    if (status == FW_OK)
        status = load_trial(&trial, error);
    buffer_free(&trial.binary);
    return status;
}

static struct device_limits limits_of(const struct cudaDeviceProp *properties)
{
    struct device_limits limits = plan_h100_limits;
    limits.processors = properties->multiProcessorCount;
    limits.block_threads = MIN(limits.block_threads, properties->maxThreadsPerBlock);
    limits.processor_threads = properties->maxThreadsPerMultiProcessor;
    limits.cache_bytes = properties->l2CacheSize;
    limits.shared_bytes = (int)properties->sharedMemPerBlockOptin;
    limits.portion_cost *= (double)limits.processors / plan_h100_limits.processors;
    if (!properties->clusterLaunch)
        limits.cluster_blocks = 1;
    return limits;
}

fw_status cuda_backend_open(int ordinal, struct backend **backend, fw_error *error)
{
    struct cudaDeviceProp properties;
    TRY(find_device(ordinal, &properties, error));

    struct cuda_device *device = malloc(sizeof *device);
    if (!device)
        return error_no_memory(error);
    *device = (struct cuda_device){
        .backend = {.functions = &functions,
                    .kind = "cuda",
                    .name = device->properties.name,
                    .limits = limits_of(&properties)},
        .ordinal = ordinal,
        .properties = properties,
        .unload_lock = PTHREAD_RWLOCK_INITIALIZER,
    };
    device->backend.batch_cost = 2 * plan_small_cost(&device->backend.limits);
    device->backend.shift_cost = device->backend.limits.portion_cost;
    device->backend.shifts_at_once = 2; /* One runs while the other is ended and replaced. */
    const fw_status status = start(device, error);
    if (status != FW_OK) {
        close_device(&device->backend);
        return status;
    }
    device->backend.compiler_identity = isolated_identity(device->compiler);
    *backend = &device->backend;
    return FW_OK;
}
