#include "tests/unit/support/fake_gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/list.h"
#include "engine/backend/cpu/host.h"

#define NAP_US 200

/* Device or pinned memory. */
struct block {
    struct list link;
    char *memory;
    size_t size_bytes;
};

struct fake_gpu fake_gpu;
static pthread_t lane_thread;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list blocks = {&blocks, &blocks};

void await_count(const atomic_int *counter, int value)
{
    while (*counter < value)
        usleep(NAP_US);
}

static struct block *find_block(const char *memory, size_t size_bytes)
{
    struct block *found = NULL;
    pthread_mutex_lock(&blocks_lock);
    for (struct list *link = blocks.next; link != &blocks; link = link->next) {
        struct block *block = CONTAINER_OF(link, struct block, link);
        if (memory >= block->memory && memory + size_bytes <= block->memory + block->size_bytes)
            found = block;
    }
    pthread_mutex_unlock(&blocks_lock);
    return found;
}

static void add_block(void *memory, size_t size_bytes)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        abort();
    *block = (struct block){.memory = memory, .size_bytes = size_bytes};
    pthread_mutex_lock(&blocks_lock);
    list_append(&blocks, &block->link);
    pthread_mutex_unlock(&blocks_lock);
}

static void remove_block(struct backend *backend, void *memory)
{
    (void)backend;
    struct block *block = find_block(memory, 1);
    pthread_mutex_lock(&blocks_lock);
    list_remove(&block->link);
    pthread_mutex_unlock(&blocks_lock);
    free(block);
}

static fw_status pin(struct backend *backend, size_t size_bytes, void **memory, fw_error *error)
{
    TRY(host_pin(backend, size_bytes, memory, error));
    add_block(*memory, size_bytes);
    return FW_OK;
}

static fw_status pin_piece(struct backend *backend, void *start, size_t size_bytes, fw_error *error)
{
    (void)backend;
    fake_gpu.blocking_calls += pthread_equal(pthread_self(), lane_thread) != 0;
    if (fake_gpu.pieces_until_failure > 0 && --fake_gpu.pieces_until_failure == 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the fake GPU can pin no more");
    add_block(start, size_bytes);
    return FW_OK;
}

static fw_status allocate(struct backend *backend, struct stream *stream, size_t size_bytes,
                          void **memory, fw_error *error)
{
    (void)stream;
    fake_gpu.allocations++;
    if (fake_gpu.allocations_until_failure > 0 && --fake_gpu.allocations_until_failure == 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the fake GPU is full");
    return pin(backend, size_bytes, memory, error);
}

static void free_block(struct backend *backend, void *memory)
{
    remove_block(backend, memory);
    host_free(backend, memory);
}

static fw_status run_step(const struct launch *launch, fw_error *error)
{
    fake_gpu.steps_begun++;
    while (fake_gpu.hold_steps) {
        if (*launch->stop)
            return error_set(error, FW_CANCELLED, "stopped");
        usleep(NAP_US);
    }
    for (size_t run = 0; run < launch->run_count; run++)
        if (strcmp((const char *)launch->module, launch->steps[run]->source) != 0)
            return error_set(error, FW_INTERNAL, "launched another step's kernel");
    if (fake_gpu.step_status != FW_OK)
        return error_set(error, fake_gpu.step_status, "the step failed");
    return host_interpret(launch, error);
}

static void wake_nobody(void *context)
{
    (void)context;
}

static fw_status open_stream(struct backend *backend, struct waker waker, bool is_urgent,
                             struct stream **stream, fw_error *error)
{
    (void)backend, (void)is_urgent;
    waker.wake = wake_nobody;
    return host_stream_open(run_step, waker, stream, error);
}

static fw_status copy(struct stream *stream, void *to, const void *from, size_t size_bytes,
                      const atomic_bool *stop, fw_error *error)
{
    fake_gpu.copies++;
    fake_gpu.blocking_calls += !find_block(to, size_bytes) || !find_block(from, size_bytes);
    if (fake_gpu.copy_status != FW_OK)
        return error_set(error, fake_gpu.copy_status, "the copy failed");
    if (fake_gpu.copies_until_failure > 0 && --fake_gpu.copies_until_failure == 0)
        return error_set(error, FW_INTERNAL, "the copy failed");
    if (fake_gpu.copies_until_hold > 0 && --fake_gpu.copies_until_hold == 0)
        fake_gpu.hold_marks = true;
    return host_stream_copy(stream, to, from, size_bytes, stop, error);
}

static enum mark_state poll_mark(struct stream *stream, fw_error *error)
{
    return fake_gpu.hold_marks ? MARK_PENDING : host_stream_poll(stream, error);
}

/* A binary is its source, and so is a module. */
static fw_status compile(struct backend *backend, const char *source, const atomic_bool *stop,
                         struct buffer *binary, fw_error *error)
{
    (void)backend;
    const int number = ++fake_gpu.compiles_begun;
    while (fake_gpu.hold_compiles && number != fake_gpu.spared_compile &&
           (!*stop || fake_gpu.ignore_stops))
        usleep(NAP_US);
    if (*stop) {
        fake_gpu.compiles_stopped++;
        return error_set(error, FW_CANCELLED, "stopped");
    }
    if (fake_gpu.compile_status != FW_OK)
        return error_set(error, fake_gpu.compile_status, "the compile failed");
    buffer_printf(binary, "%s", source);
    return binary->failed ? error_no_memory(error) : FW_OK;
}

static fw_status load(struct backend *backend, struct span binary, struct module **module,
                      fw_error *error)
{
    (void)backend;
    fake_gpu.blocking_calls += pthread_equal(pthread_self(), lane_thread) != 0;
    if (fake_gpu.loads_to_fail > 0) {
        fake_gpu.loads_to_fail--;
        return error_set(error, FW_INTERNAL, "the load failed");
    }
    fake_gpu.modules++;
    *module = (struct module *)strndup(binary.bytes, binary.size);
    return *module ? FW_OK : error_no_memory(error);
}

static void unload(struct backend *backend, struct module *module)
{
    (void)backend;
    fake_gpu.blocking_calls += pthread_equal(pthread_self(), lane_thread) != 0;
    fake_gpu.modules--;
    free(module);
}

/* Leak checkers cannot see what the list still points to. */
static void close_backend(struct backend *backend)
{
    (void)backend;
    if (!list_is_empty(&blocks))
        abort();
}

struct backend *fake_gpu_open(void)
{
    static const struct backend_functions functions = {
        .close = close_backend,
        .allocate = allocate,
        .free = free_block,
        .pin = pin,
        .unpin = free_block,
        .pin_piece = pin_piece,
        .unpin_piece = remove_block,
        .stream_open = open_stream,
        .stream_close = host_stream_close,
        .copy = copy,
        .zero = host_stream_zero,
        .launch = host_stream_launch,
        .mark = host_stream_mark,
        .poll = poll_mark,
        .compile = compile,
        .load = load,
        .unload = unload,
    };
    lane_thread = pthread_self();
    fake_gpu = (struct fake_gpu){.backend = {.functions = &functions,
                                             .kind = "cuda",
                                             .name = "Fake GPU",
                                             .limits = plan_h100_limits,
                                             .default_max_bytes = GIB,
                                             .batch_cost = 2 * plan_small_cost(&plan_h100_limits),
                                             .shift_cost = plan_h100_limits.portion_cost,
                                             .shifts_at_once = 2,
                                             .compiler_identity = "fake 1"}};
    fake_gpu.backend.limits.portion_cost = 0; /* The interpreter runs only whole steps. */
    return &fake_gpu.backend;
}
