/* A back end: one device behind a table of functions. The runtime above it is written once.
 *
 * A stream belongs to one thread and does its work in order. Everything else may be called from
 * any thread. A function that "may wait" is kept off the threads that serve clients, except while
 * they start and stop. FW_UNAVAILABLE means that the device is lost for good. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "engine/plan/plan.h"

struct backend;
struct stream; /* Both are opaque: each back end casts them to types of its own. */
struct module;

struct waker {
    void (*wake)(void *context);
    void *context;
};

/* One step of each of several runs. The steps have the same source. */
struct launch {
    const struct step *steps[BATCH_MAX_RUNS];
    size_t run_count;
    uint32_t blocks; /* Both are the most of any step, unless it is a portion of one. */
    uint32_t shared_bytes;
    struct module *module; /* NULL where nothing is compiled. */
    void *parameter;       /* As struct step describes. Only borrowed until the launch is queued. */
    const atomic_bool *stop; /* Once true, the steps may be skipped or cut short. */
    bool precedes_mark;      /* Unless the launch fails, the next call on the stream is `mark`. */
};

/* Other threads' launches wait while memory is being pinned: 0.3 ms for this much. */
#define BACKEND_PIECE_BYTES (8 * MIB)

/* How much of the range lies before the next multiple of BACKEND_PIECE_BYTES. */
static inline size_t backend_piece_bytes(const void *start, size_t size_bytes)
{
    return MIN(size_bytes, BACKEND_PIECE_BYTES - (uintptr_t)start % BACKEND_PIECE_BYTES);
}

enum mark_state {
    MARK_PENDING,
    MARK_PASSED,
    MARK_FAILED, /* Passed, but some of the work since the mark before it failed. */
};

/* The most marks that may be pending on one stream. */
#define STREAM_MAX_MARKS 64

/* The runtime sets a mark after this many copies and launches, since a GPU's launch blocks once
 * about a thousand commands are outstanding on its stream. */
#define STREAM_COMMANDS_PER_MARK 8

struct backend_functions {
    void (*close)(struct backend *backend);

    /* Device memory, in multiples of PLAN_BUFFER_ALIGNMENT and aligned to it. It is ready for work
     * queued later on `stream`, or on any stream if that is NULL. It is freed only when idle. */
    fw_status (*allocate)(struct backend *backend, struct stream *stream, size_t size_bytes,
                          void **memory, fw_error *error);
    void (*free)(struct backend *backend, void *memory);

    /* Gives freed memory back to the system, while it holds more than `kept_bytes` in all. It may
     * wait, and may be NULL. */
    void (*trim)(struct backend *backend, size_t kept_bytes);

    /* Aligned host memory that copies and kernels reach at the same address. Both may wait. */
    fw_status (*pin)(struct backend *backend, size_t size_bytes, void **memory, fw_error *error);
    void (*unpin)(struct backend *backend, void *memory);

    /* Pins a piece of memory that is already mapped, for copies that stay within it. Both may wait,
     * and are NULL where `shares_host_memory`. */
    fw_status (*pin_piece)(struct backend *backend, void *start, size_t size_bytes,
                           fw_error *error);
    void (*unpin_piece)(struct backend *backend, void *start);

    /* An urgent stream's blocks start ahead of those that other streams have waiting. */
    fw_status (*stream_open)(struct backend *backend, struct waker waker, bool is_urgent,
                             struct stream **stream, fw_error *error);
    void (*stream_close)(struct stream *stream); /* Waits for its work. */

    /* These queue work. Unless `shares_host_memory`, each side of a copy is device or pinned. A
     * copy's `stop` is its task's, or NULL. Once that is true the copy may be skipped, and must be
     * if one of the task's launches was. */
    fw_status (*copy)(struct stream *stream, void *to, const void *from, size_t size_bytes,
                      const atomic_bool *stop, fw_error *error);
    fw_status (*zero)(struct stream *stream, void *memory, size_t size_bytes, fw_error *error);
    fw_status (*launch)(struct stream *stream, const struct launch *launch, fw_error *error);

    /* A mark passes when all that was queued before it has ended. Setting one cannot fail, so there
     * is always a way to learn when memory is idle. `poll` asks about the oldest pending mark, and
     * forgets it unless it is still pending. */
    void (*mark)(struct stream *stream);
    enum mark_state (*poll)(struct stream *stream, fw_error *error);

    /* A hint that the stream is idle and its thread has time, perhaps to guess what comes next. It
     * may be NULL. */
    void (*stand_by)(struct stream *stream);

    /* All three may wait, and are NULL in a back end that compiles nothing. `compile` turns a
     * step's source into a binary, which `load` does not borrow. Once `*stop` is true, it may end
     * early with FW_CANCELLED. */
    fw_status (*compile)(struct backend *backend, const char *source, const atomic_bool *stop,
                         struct buffer *binary, fw_error *error);
    fw_status (*load)(struct backend *backend, struct span binary, struct module **module,
                      fw_error *error);
    void (*unload)(struct backend *backend, struct module *module);
};

/* A back end embeds this in a struct of its own. */
struct backend {
    const struct backend_functions *functions;
    const char *kind; /* "cuda" or "cpu". */
    const char *name;
    struct device_limits limits;
    size_t default_max_bytes;
    double batch_cost;  /* The most that the runs of one launch should cost together. */
    double shift_cost;  /* As a step's: what the device does in about 2 ms. */
    int shifts_at_once; /* How many keep it busy. */

    /* All that shapes a binary besides its source and the embedded headers: the compiler's
     * version, its options and the architecture. */
    const char *compiler_identity;

    bool shares_host_memory; /* Copies and kernels can use any host memory, so none is staged. */
    bool streams_wake;       /* A stream calls its waker when a mark passes, so none is polled. */
};

fw_status cpu_backend_open(struct backend **backend, fw_error *error);

/* FW_NOT_FOUND means that the machine has no GPU or that the build has no CUDA. */
fw_status cuda_backend_open(int ordinal, struct backend **backend, fw_error *error);
