/* A plan: the kernels that compute one program for one set of input types, in the order to run
 * them. Once built it never changes, so any number of requests can share it. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "common/arena.h"
#include "common/program.h"
#include "engine/device/batch_header.h"
#include "engine/device/portion.h"

/* Every buffer starts at a multiple of this and is readable up to the next one, so that a vector
 * load which holds one valid element is always safe. */
#define PLAN_BUFFER_ALIGNMENT 16

/* Blocks that share a reduction count their arrivals in an array of this many uint32_t. It starts
 * as zeros and kernels leave it so; steps that never overlap can share one. A step with portions
 * may need more. */
#define PLAN_COUNTERS 8192

/* Of host memory, for building one plan. A short program can ask for any number of kernels. */
#define PLAN_MAX_BUILD_BYTES (512 * MIB)

#define WARP_THREADS 32
#define SECTOR_BYTES 32 /* The least that a GPU moves to or from its memory. */

#define PLAN_KERNEL_NAME "fused"
#define PLAN_MAX_ARGUMENT_BYTES 32764

/* For all the runs of a batch. A lone run pays for the whole: on an H100, 0.3 us for each KiB. */
#define PLAN_BATCH_ARGUMENT_BYTES (2 * KIB)

/* What schedules need to know about a GPU. Tests shrink it so that tiny shapes reach them all. */
struct device_limits {
    int processors;
    int block_threads;         /* The most in one block: a power of two, at least 32. */
    int processor_threads;     /* The most resident on one processor. */
    int held_bytes_per_thread; /* How much of a row one thread may keep in registers. */
    int cluster_blocks;        /* The most blocks that can work as one; 1 without clusters. */
    int cache_bytes;           /* Of the cache that all processors share. */
    int shared_bytes;          /* The most that one block can ask for. */
    double portion_cost;       /* What it does in a millisecond or two. With 0, no kernel is cut. */
};

/* What a daemon without a GPU plans for. */
extern const struct device_limits plan_h100_limits;

/* Where one of a step's pointer arguments points. */
struct place {
    enum place_kind {
        PLACE_INPUT,
        PLACE_OUTPUT,
        PLACE_WORKSPACE,
        PLACE_COUNTERS,
        PLACE_FAULT,
    } kind;
    size_t at; /* The input's or output's position, or a byte offset into the workspace. */
};

static inline bool place_equal(struct place a, struct place b)
{
    return a.kind == b.kind && a.at == b.at;
}

/* One kernel's part in a run: a row of blocks. Its arguments are a
 * struct of `argument_bytes`, which step_bind fills. */
struct step {
    const struct kernel *kernel; /* What the CPU interprets. */
    const char *schedule;
    const char *source; /* CUDA; it includes "kernel.cuh" from engine/device. */
    uint32_t blocks;
    uint32_t threads;
    uint32_t cluster_blocks; /* How many adjacent blocks run together. The source says so too. */
    uint32_t shared_bytes;   /* Beyond what the source declares. */
    uint32_t counter_count;
    double cost; /* Roughly its time, in instructions of one thread. */

    /* A long step runs as portions (portions.h). Its arguments then have one after the pointers. */
    struct {
        uint32_t blocks; /* 0 unless it is long. A portion has a multiple of these, or the rest. */

        /* Unless 0, blocks pause: a portion has no more of them, and only some turns of one pass.
         */
        uint32_t passes;
        uint64_t turns;
    } portions;

    /* With 0, the arguments are the kernel's only parameter. Otherwise that is a batch_header, and
     * then room for the arguments of this many runs, each of which gets a row of the grid. */
    uint32_t batch_runs;

    /* A part of the workspace that must be zeros at the launch. Blocks leave word there for those
     * after them, so they must also start in order. */
    size_t ledger_at;
    size_t ledger_bytes;

    const struct place *places;
    size_t place_count;
    const void *arguments;
    size_t argument_bytes;
};

/* Where the arguments of a run start in the kernel's parameter. */
static inline size_t step_arguments_at(const struct step *step, size_t run)
{
    return step->batch_runs > 0 ? sizeof(struct batch_header) + run * step->argument_bytes : 0;
}

/* How much of the parameter that many runs fill. */
static inline size_t step_parameter_bytes(const struct step *step, size_t run_count)
{
    return step_arguments_at(step, run_count - 1) + step->argument_bytes;
}

struct plan_input {
    size_t size_bytes;
    bool is_used;      /* No number is. */
    double read_bytes; /* Roughly, counting each time that an element is read. */
    const void
        *table; /* A hidden input's bytes. Without them it is a new random uint64 in each run. */
};

/* Where kernels report a failed check. It starts as zeros. */
struct plan_fault {
    alignas(PLAN_BUFFER_ALIGNMENT) int64_t check; /* Counting from 1. */
    int64_t index;
};

struct plan {
    struct arena arena;
    struct plan_input *inputs; /* The program's, and then the hidden ones. */
    size_t input_count;
    size_t given_input_count;    /* The program's. */
    struct tensor_type *outputs; /* Steps write them and never read them. */
    size_t output_count;
    struct step *steps;
    size_t step_count;
    struct check *checks; /* With none, a run needs no plan_fault. */
    size_t check_count;
    size_t workspace_bytes;
    size_t peak_bytes; /* Inputs, outputs and workspace together. */

    double cost;            /* Roughly, the scalar operations of a run. */
    uint32_t batch_runs;    /* How many may share its launches; 0 unless it is small. */
    uint32_t counter_count; /* The most of any step. */
};

/* The cost up to which launching a plan's kernels takes about as long as running them. */
double plan_small_cost(const struct device_limits *limits);

void plan_free(struct plan *plan);

/* The addresses of one run. Those of empty or unused buffers may be NULL. */
struct plan_memory {
    void *const *inputs;
    void *const *outputs;
    void *workspace;
    uint32_t *counters;
    struct plan_fault *fault;
};

/* Writes the step's `argument_bytes` of arguments, aligned to 8. */
void step_bind(const struct step *step, const struct plan_memory *memory, void *arguments);

/* FW_OK if no kernel of a finished run reported a fault. */
fw_status plan_check_fault(const struct plan *plan, const struct plan_fault *fault,
                           fw_error *error);
