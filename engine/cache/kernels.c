#include "engine/cache/kernels.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "engine/codegen/device_headers.h"

_Static_assert(DISK_KEY_BYTES == SHA256_DIGEST_LENGTH, "a kernel's key is a SHA-256 digest");

struct cached_kernel {
    struct cache_entry entry;
    struct job unloading;
    struct module *module;
};

static struct kernel_cache *cache_of(const struct cache_entry *entry)
{
    return CONTAINER_OF(entry->cache, struct kernel_cache, cache);
}

/* OpenSSL allocates, and has no other reason to fail. */
static fw_status digest(const void *bytes, size_t size, struct kernel_key *result, fw_error *error)
{
    return SHA256(bytes, size, result->bytes) ? FW_OK : error_no_memory(error);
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
    const fw_status status = text.failed
                                 ? error_no_memory(error)
                                 : digest(text.bytes, text.size, &kernels->environment, error);
    buffer_free(&text);
    return status;
}

fw_status kernel_cache_key(const struct kernel_cache *kernels, const char *source,
                           struct kernel_key *key, fw_error *error)
{
    struct kernel_key parts[2] = {kernels->environment};
    TRY(digest(source, strlen(source), &parts[1], error));
    return digest(parts, sizeof parts, key, error);
}

static fw_status load(struct cache_entry *entry, const struct buffer *binary, fw_error *error)
{
    struct backend *backend = cache_of(entry)->backend;
    struct module *module;
    TRY(backend->functions->load(backend, (struct span){binary->bytes, binary->size}, &module,
                                 error));
    ((struct cached_kernel *)entry)->module = module;
    return FW_OK;
}

static void finish(struct cache_entry *entry, struct buffer *binary, const fw_error *error)
{
    const size_t size_bytes = binary->size;
    buffer_free(binary);
    cache_finish(entry, size_bytes, error);
}

void kernel_cache_read(struct cache_entry *entry, struct cache_account *payer)
{
    static const fw_error not_found = {FW_NOT_FOUND, "the disk has no such kernel"};
    struct kernel_cache *kernels = cache_of(entry);
    struct buffer binary = {0};
    fw_error ignored; /* If the fault is not in the file, it comes up again after the compile. */

    const bool found = kernels->disk && disk_cache_read(kernels->disk, entry->key.bytes, &binary) &&
                       load(entry, &binary, &ignored) == FW_OK;
    kernels->read_from_disk += found;
    payer->kernels_read_from_disk += found;
    finish(entry, &binary, found ? NULL : &not_found);
}

void kernel_cache_compile(struct cache_entry *entry, const char *source,
                          struct cache_account *payer)
{
    struct kernel_cache *kernels = cache_of(entry);
    struct buffer binary = {0};
    fw_error error;

    fw_status status = kernels->backend->functions->compile(kernels->backend, source,
                                                            &entry->is_abandoned, &binary, &error);
    if (status == FW_OK) {
        kernels->compiled++;
        payer->kernels_compiled++;
        if (kernels->disk)
            disk_cache_write(kernels->disk, entry->key.bytes,
                             (struct span){binary.bytes, binary.size});
        status = load(entry, &binary, &error);
    }
    finish(entry, &binary, status == FW_OK ? NULL : &error);
    if (kernels->disk)
        disk_cache_sweep(kernels->disk);
}

static void unload(struct job *job)
{
    struct cached_kernel *kernel = CONTAINER_OF(job, struct cached_kernel, unloading);
    struct backend *backend = cache_of(&kernel->entry)->backend;
    backend->functions->unload(backend, kernel->module);
    free(kernel);
}

/* The last reference may go on a lane's thread, and unloading waits for the device. */
static void destroy(struct cache_entry *entry)
{
    struct cached_kernel *kernel = (struct cached_kernel *)entry;
    if (kernel->module)
        workers_submit(&cache_of(entry)->unloader, &kernel->unloading, unload);
    else
        free(kernel);
}

fw_status kernel_cache_open(struct kernel_cache *kernels, struct backend *backend,
                            struct disk_cache *disk, struct cache_limits limits, fw_error *error)
{
    *kernels = (struct kernel_cache){.backend = backend, .disk = disk};
    TRY(digest_environment(kernels, error));
    TRY(cache_init(&kernels->cache, limits, sizeof(struct cached_kernel), destroy, error));
    const fw_status status = workers_start(&kernels->unloader, 1, error);
    if (status != FW_OK)
        cache_free(&kernels->cache);
    return status;
}

void kernel_cache_close(struct kernel_cache *kernels)
{
    cache_free(&kernels->cache);
    workers_stop(&kernels->unloader);
}

struct module *kernel_cache_module(const struct cache_entry *entry)
{
    return ((const struct cached_kernel *)entry)->module;
}
