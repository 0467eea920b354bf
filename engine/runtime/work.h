/* What a task has the device do: copy inputs in, launch steps, copy outputs out. Transfers, clones
 * and patches are the same with no steps. This part decides where each buffer lives, and owns it.
 */
#pragma once

#include "engine/runtime/runtime.h"

/* What a queue lends to the runs of one batch, so that small ones allocate nothing. Each run takes
 * its part from the start of each. */
struct room {
    char *mapped;
    char *mirror; /* Device memory, which gets a copy of `mapped` if any run needs it. */
    char *workspace;
    uint32_t *counters;
};

#define ROOM_MAPPED_BYTES (256 * KIB)
#define ROOM_WORKSPACE_BYTES (256 * KIB)

enum route {
    ROUTE_NONE,     /* Kernels use it where it is, or not at all. */
    ROUTE_MAPPED,   /* Through pinned memory that kernels read or write across the bus. */
    ROUTE_MIRRORED, /* The same, but kernels read the room's mirror. */
    ROUTE_COPIED,   /* Through device memory of its own. */
    ROUTE_KEPT,     /* An output that becomes a tensor. */
};

struct binding {
    enum route route;
    bool is_pinned;
    char *host; /* In a clone or a patch, the source on the device. */
    size_t size_bytes;
    struct tensor *kept;
};

struct work {
    const struct plan *plan; /* NULL unless it is a run. */
    struct tensor *original; /* Owned. NULL unless it is a clone. */
    struct operand *outputs;
    size_t input_count;
    size_t step_count;
    size_t binding_count;

    /* Inputs, outputs, then any fault. The arrays are reused from one task to the next. */
    struct binding *bindings;
    void **addresses;
    size_t capacity;

    uint64_t entropy;
    struct plan_fault fault;

    void *workspace;
    uint32_t *counters;
    bool owns_workspace;
    bool needs_mirror;
    bool is_light;    /* A short run with no copies of its own, which may share a batch. */
    bool is_trifling; /* So light that sharing out its time would take longer. */
    bool is_long; /* It takes several shifts (shift.h), so it keeps nothing in a queue's room. */
    bool has_unbroken_step; /* One that takes longer than a shift, and has no portions. */
    bool is_patch;
    double step_shifts;

    size_t mapped_bytes;
    size_t room_workspace_bytes;
    size_t copied_bytes;
    size_t uploaded_bytes; /* Of those. */
    size_t kept_bytes;
    size_t claim_bytes; /* Every buffer that is neither in the room nor an input's tensor. */
};

/* How many shifts each takes. An H100's bus moves 128 MiB in about that time, and even the least
 * launch takes a few microseconds. */

static inline double work_copy_shifts(size_t size_bytes)
{
    return (double)size_bytes / (double)(128 * MIB);
}

static inline double work_step_shifts(const struct step *step, const struct backend *backend)
{
    return MAX(step->cost / backend->shift_cost, 1.0 / 256);
}

/* All start from a zeroed or ended work, and allocate no device memory. */
fw_status work_describe_run(struct work *work, const struct backend *backend,
                            const struct plan *plan, const struct operand *inputs,
                            struct operand *outputs, fw_error *error);
fw_status work_describe_transfer(struct work *work, const struct transfer *transfer,
                                 fw_error *error);
fw_status work_describe_clone(struct work *work, struct tensor *original, struct operand *copy,
                              fw_error *error);
fw_status work_describe_patches(struct work *work, const struct patch *patches, size_t count,
                                fw_error *error);

/* Gives every buffer an address, and fills the mapped inputs. Even after a failure, work_end frees
 * what was allocated. */
fw_status work_place(struct work *work, struct tenant *tenant, struct stream *stream,
                     struct room *room, fw_error *error);

/* As step_bind, for work that has been placed. */
void work_bind(const struct work *work, const struct step *step, void *arguments);

/* Hands the caller the mapped and the kept outputs of finished work, unless it reported a fault. */
fw_status work_deliver(struct work *work, fw_error *error);

/* Frees all that was not delivered. The device must be finished with it. */
void work_end(struct work *work, struct backend *backend);

void work_free(struct work *work);
