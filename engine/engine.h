/* The engine as the server sees it: programs become plans, and plans run on a device.
 *
 * An engine and its tensors and plans may be used from any thread. Work goes through a lane, which
 * belongs to one thread and never blocks it. */
#pragma once

#include "common/program.h"
#include "engine/plan/plan.h"

struct engine;
struct lane;
struct region;
struct task;
struct tenant;
struct tensor;

struct engine_options {
    const char *device;      /* "auto", "cpu" or "cuda:N". */
    const char *cache_dir;   /* NULL keeps kernels in memory only. */
    size_t max_device_bytes; /* 0 takes a share of what the device has. */
    size_t max_shared_bytes; /* Of regions. 0 takes a share of what the host has. */
};

struct engine_info {
    const char *device_kind; /* "cuda" or "cpu". */
    const char *device_name;
    const char *device_notice; /* Why "auto" chose the CPU, or NULL. */
    const char *cache_notice;  /* Why the disk cache is off though it was asked for, or NULL. */
    size_t max_device_bytes;
    size_t max_shared_bytes;
    size_t host_bytes; /* All the memory that the process may use. */
};

#define ENGINE_COUNTER_TABLE(ROW) \
    ROW(plans_built)              \
    ROW(kernels_compiled)         \
    ROW(kernels_read_from_disk)   \
    ROW(kernels_launched)         \
    ROW(device_bytes_used)        \
    ROW(shared_bytes_used)

struct engine_counters {
#define ROW(name) uint64_t name;
    ENGINE_COUNTER_TABLE(ROW)
#undef ROW
};

fw_status engine_open(const struct engine_options *options, struct engine **engine,
                      fw_error *error);

/* Every lane, tensor, region and plan must be gone by now. */
void engine_close(struct engine *engine);

const struct engine_info *engine_info(const struct engine *engine);
struct engine_counters engine_counters(const struct engine *engine);

/* True once the device has failed in a way that only a new process recovers from. */
bool engine_is_lost(const struct engine *engine);

/* Host memory that transfers reach without a copy. Both are slow, and may wait for the device. */
fw_status engine_pin(struct engine *engine, size_t size_bytes, void **memory, fw_error *error);
void engine_unpin(struct engine *engine, void *memory);

/* Starts to give the system back the memory that nothing has needed since the last call. */
void engine_trim(struct engine *engine);

/* Tenants: those among whom memory and time are shared. Each lasts as long as the engine. */

struct tenant_quota {
    size_t device_bytes;
    size_t shared_bytes;
    size_t regions;
};

/* At first only the engine's own limits hold for it. NULL when there is no memory. */
struct tenant *tenant_new(struct engine *engine);

/* What the tenant already has beyond the quota, it keeps. */
void tenant_set_quota(struct tenant *tenant, struct tenant_quota quota);

/* Its part of engine_counters. A launch counts for each tenant that has a run in it. */
struct engine_counters tenant_counters(const struct tenant *tenant);

/* Lanes. */

enum lane_state {
    LANE_IDLE,      /* Nothing to poll for; `wake` is called if that changes. */
    LANE_BUSY,      /* Poll again at once. */
    LANE_PATIENT,   /* Long work is running: poll again in about a millisecond. */
    LANE_EXPECTANT, /* As idle, but work has only just ended: more is likely, and sleep would delay
                       it. */
};

/* `wake` may be called from any thread, until lane_close returns, to ask for a lane_poll. */
fw_status lane_open(struct engine *engine, void (*wake)(void *context), void *context,
                    struct lane **lane, fw_error *error);

/* Every task must have completed by now, and every plan be released. */
void lane_close(struct lane *lane);

/* Advances tasks and calls their completions. Call it after starting or cancelling any. */
enum lane_state lane_poll(struct lane *lane);

/* The first half of a poll: completes what has ended, and starts nothing. A launch takes longer
 * than a reply, so a caller with replies to send does that between this and lane_poll. */
void lane_collect(struct lane *lane);

/* Tensors: reference-counted device memory. Only a holder who knows that nobody else is reading one
 * may write to it. */

/* Its bytes are undefined until uploaded. The caller owns one reference. */
fw_status tensor_new(struct tenant *tenant, const struct tensor_type *type, struct tensor **tensor,
                     fw_error *error);
struct tensor *tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor); /* NULL is ignored. */
const struct tensor_type *tensor_type(const struct tensor *tensor);
size_t tensor_reference_count(const struct tensor *tensor);

/* How many of those references are names, which keep it for as long as they like. The caller does
 * the counting. NULL is ignored. */
void tensor_count_name(struct tensor *tensor, int change);
size_t tensor_name_count(const struct tensor *tensor);

/* Regions: reference-counted, pinned host memory that another process can map. Each belongs to the
 * thread of the lane that made it. */

struct region *region_retain(struct region *region); /* Both ignore NULL. */
void region_release(struct region *region);
char *region_bytes(const struct region *region);
size_t region_size_bytes(const struct region *region);

/* Its sealed memfd, for the caller to close. It can be taken once. */
int region_take_descriptor(struct region *region);

/* Tasks. Each function below returns NULL only when host memory has run out. Otherwise `done` is
 * called exactly once, from a later lane_poll, with NULL for success. Until then all that was
 * passed in must stay valid and unchanged; from then on the task is gone, and the device is
 * finished with it. A completion may start and cancel tasks. */

struct completion {
    void (*done)(void *context, const fw_error *error);
    void *context;
    struct tenant *tenant; /* Pays for the task, and for the tensors or the region that it makes. */
    uint32_t client;       /* Tasks of different clients are spread over different streams. */
};

/* Finds or builds the plan, with its kernels ready to run. The caller releases `*plan`. */
struct task *lane_plan(struct lane *lane, const struct program *program, const struct plan **plan,
                       struct completion completion);

/* The same at once, if the lane has used the plan lately. Otherwise NULL. */
const struct plan *lane_find_plan(struct lane *lane, const struct program *program);
void lane_release_plan(struct lane *lane, const struct plan *plan); /* NULL is ignored. */

/* Makes a zeroed region, which the caller releases. */
struct task *lane_share(struct lane *lane, size_t size_bytes, struct region **region,
                        struct completion completion);

/* An input or output of a run: C-order host bytes at any alignment, or a tensor. */
struct operand {
    void *host;
    struct tensor *tensor;

    /* `host` is in a region or from engine_pin. If such an input changes during the run, only the
     * values of the outputs suffer, and an output may lie over it. */
    bool is_pinned;
};

/* `inputs` matches the program's inputs; entries for numbers are ignored. An output whose `host` is
 * set is copied there. Any other gets, on success, a new `tensor` that the caller releases. */
struct task *lane_run(struct lane *lane, const struct plan *plan, const struct operand *inputs,
                      struct operand *outputs, struct completion completion);

struct transfer {
    bool is_upload;
    struct tensor *tensor;
    size_t offset_bytes;
    void *host;
    size_t size_bytes;
    bool is_pinned;
};

struct task *lane_transfer(struct lane *lane, struct transfer transfer,
                           struct completion completion);

/* On success `copy->tensor` is a new tensor with the same contents, which the caller releases. The
 * task holds `original` for itself. */
struct task *lane_clone(struct lane *lane, struct tensor *original, struct operand *copy,
                        struct completion completion);

/* All of `from` goes over a part of `to`, which it must fit in. */
struct patch {
    const struct tensor *from;
    struct tensor *to;
    size_t offset_bytes;
};

/* Writes all of the patches or, if it fails, none, unless the device is lost. So it must not be
 * cancelled. */
struct task *lane_patch(struct lane *lane, const struct patch *patches, size_t count,
                        struct completion completion);

/* For a completion: how long its task was with the device. */
uint64_t task_device_ns(const struct task *task);

/* Asks the task to end early, with FW_CANCELLED. It may still succeed. */
void task_cancel(struct task *task);
