#include "engine/cache/kernels.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "engine/codegen/device_headers.h"

#define MAX_LOADERS 4

_Static_assert(DISK_KEY_BYTES == SHA256_DIGEST_LENGTH, "a kernel's key is a SHA-256 digest");

struct cached_kernel {
    struct cache_entry entry;
    struct job job;
    struct cache_account *account;
    char *source; /* Only until it is built. */
    struct module *module;
};

static struct kernel_cache *cache_of(const struct cached_kernel *kernel)
{
    return CONTAINER_OF(kernel->entry.cache, struct kernel_cache, cache);
}

static bool digest(const void *bytes, size_t size, unsigned char *result)
{
    return SHA256(bytes, size, result) != NULL;
}

static void append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string) + 1);
}

static fw_status digest_environment(struct kernel_cache *kernels, fw_error *error)
{
    struct buffer text = {0};
    append_string(&text, kernels->backend->compiler_identity);
    for (size_t i = 0; i < device_header_count; i++) {
        append_string(&text, device_headers[i].name);
        append_string(&text, device_headers[i].text);
    }
    const bool done = !text.failed && digest(text.bytes, text.size, kernels->environment);
    buffer_free(&text);
    return done ? FW_OK : error_set(error, FW_INTERNAL, "cannot compute a SHA-256 digest");
}

static bool make_key(const struct kernel_cache *kernels, const char *source, unsigned char *key)
{
    unsigned char parts[2][DISK_KEY_BYTES];
    memcpy(parts[0], kernels->environment, sizeof parts[0]);
    return digest(source, strlen(source), parts[1]) && digest(parts, sizeof parts, key);
}

static fw_status load(struct cached_kernel *kernel, const struct buffer *binary, fw_error *error)
{
    struct backend *backend = cache_of(kernel)->backend;
    struct module *module;
    TRY(backend->functions->load(backend, (struct span){binary->bytes, binary->size}, &module,
                                 error));
    kernel->module = module;
    return FW_OK;
}

static void finish(struct cached_kernel *kernel, struct buffer *binary, const fw_error *error)
{
    const size_t size_bytes = binary->size;
    buffer_free(binary);
    free(kernel->source);
    kernel->source = NULL;
    cache_finish(&kernel->entry, size_bytes, error);
}

static fw_status compile(struct cached_kernel *kernel, struct buffer *binary, fw_error *error)
{
    struct kernel_cache *kernels = cache_of(kernel);
    if (kernels->stopping)
        return error_set(error, FW_CANCELLED, "the engine is closing");

    TRY(kernels->backend->functions->compile(kernels->backend, kernel->source, binary, error));
    kernels->compiled++;
    if (kernel->account)
        kernel->account->kernels_compiled++;
    if (kernels->disk)
        disk_cache_write(kernels->disk, kernel->entry.key.bytes,
                         (struct span){binary->bytes, binary->size});
    return load(kernel, binary, error);
}

static void build_from_source(struct job *job)
{
    struct cached_kernel *kernel = CONTAINER_OF(job, struct cached_kernel, job);
    struct disk_cache *disk = cache_of(kernel)->disk;
    struct buffer binary = {0};
    fw_error error;
    finish(kernel, &binary, compile(kernel, &binary, &error) == FW_OK ? NULL : &error);
    if (disk)
        disk_cache_sweep(disk);
}

static void build_from_disk(struct job *job)
{
    struct cached_kernel *kernel = CONTAINER_OF(job, struct cached_kernel, job);
    struct kernel_cache *kernels = cache_of(kernel);
    struct buffer binary = {0};
    fw_error ignored; /* If the fault is not in the file, it comes up again after the compile. */

    if (kernels->disk && disk_cache_read(kernels->disk, kernel->entry.key.bytes, &binary) &&
        load(kernel, &binary, &ignored) == FW_OK) {
        kernels->read_from_disk++;
        if (kernel->account)
            kernel->account->kernels_read_from_disk++;
        finish(kernel, &binary, NULL);
    } else {
        buffer_free(&binary);
        workers_submit(&kernels->compilers, job, build_from_source);
    }
}

static void unload(struct job *job)
{
    struct cached_kernel *kernel = CONTAINER_OF(job, struct cached_kernel, job);
    struct backend *backend = cache_of(kernel)->backend;
    if (kernel->module)
        backend->functions->unload(backend, kernel->module);
    free(kernel);
}

/* The last reference may go on a lane's thread, and unloading waits for the device. */
static void destroy(struct cache_entry *entry)
{
    struct cached_kernel *kernel = (struct cached_kernel *)entry;
    workers_submit(&cache_of(kernel)->loaders, &kernel->job, unload);
}

fw_status kernel_cache_open(struct kernel_cache *kernels, struct backend *backend,
                            struct disk_cache *disk, struct cache_limits limits, fw_error *error)
{
    *kernels = (struct kernel_cache){.backend = backend, .disk = disk};
    TRY(digest_environment(kernels, error));
    TRY(cache_init(&kernels->cache, limits, sizeof(struct cached_kernel), destroy, error));
    if (workers_start(&kernels->loaders, MAX_LOADERS, error) != FW_OK ||
        workers_start(&kernels->compilers, WORKERS_MAX, error) != FW_OK) {
        kernel_cache_close(kernels);
        return error->status;
    }
    return FW_OK;
}

void kernel_cache_stop(struct kernel_cache *kernels)
{
    kernels->stopping = true;
    workers_stop(&kernels->loaders);
    workers_stop(&kernels->compilers);
}

void kernel_cache_close(struct kernel_cache *kernels)
{
    kernel_cache_stop(kernels);
    cache_free(&kernels->cache);
}

static void start_build(struct cached_kernel *kernel, const char *source,
                        struct cache_account *account)
{
    kernel->account = account;
    kernel->source = strdup(source);
    if (kernel->source) {
        workers_submit(&cache_of(kernel)->loaders, &kernel->job, build_from_disk);
    } else {
        fw_error error;
        (void)error_no_memory(&error);
        cache_finish(&kernel->entry, 0, &error);
    }
}

void kernel_cache_get(struct kernel_cache *kernels, const char *source,
                      struct cache_account *account, struct cache_waiter *waiter)
{
    unsigned char key[DISK_KEY_BYTES];
    enum cache_result result = CACHE_NO_MEMORY;
    waiter->entry = NULL;
    if (make_key(kernels, source, key))
        result = cache_acquire(&kernels->cache, (struct span){(char *)key, sizeof key}, waiter);

    if (result == CACHE_HIT) {
        waiter->notify(waiter, NULL);
    } else if (result == CACHE_MISS) {
        start_build((struct cached_kernel *)waiter->entry, source, account);
    } else if (result == CACHE_NO_MEMORY) {
        fw_error error;
        (void)error_no_memory(&error);
        waiter->notify(waiter, &error);
    }
}

struct module *kernel_cache_module(const struct cache_entry *entry)
{
    return ((const struct cached_kernel *)entry)->module;
}
