/* Keeps device memory within the device's limit and each tenant's quota, for all threads.
 *
 * Tensors may hold their memory for ever, but running tasks give theirs back. So a claim that lacks
 * only what tasks hold waits, and any other that does not fit is refused. A tenant's claims are
 * served in order, and tenants take turns. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/error.h"
#include "common/list.h"

struct balance {
    const char *title; /* Of its maximum, in an error. */
    size_t max_bytes;
    atomic_size_t used_bytes; /* May be read without the lock. */
    size_t running_bytes;     /* The part that tasks have claimed. */
};

struct budget {
    pthread_mutex_t lock; /* For its shares too. */
    struct balance balance;
    size_t peak_bytes;
    struct list line; /* The shares that have claims waiting. */
};

/* A tenant's part. What it uses counts for the whole budget as well. */
struct budget_share {
    struct budget *budget;
    struct balance balance;
    struct list link;
    struct list waiting;
};

struct claim {
    struct list link;
    size_t size_bytes;

    /* Ends the wait, with NULL if granted. Called on any thread, with the budget locked. */
    void (*notify)(struct claim *claim, const fw_error *error);
};

enum claim_result {
    CLAIM_GRANTED,
    CLAIM_REFUSED,
    CLAIM_WAITING,
};

void budget_init(struct budget *budget, size_t max_bytes);
void budget_share_init(struct budget_share *share, struct budget *budget);

/* It may be less than the share uses, and then nothing more is granted for a while. */
void budget_set_quota(struct budget_share *share, size_t max_bytes);

/* Memory for a task. It counts as both used and running. */
enum claim_result budget_claim(struct budget_share *share, struct claim *claim, fw_error *error);

/* Notifies the claim with FW_CANCELLED, unless its wait has already ended. */
void budget_cancel(struct budget_share *share, struct claim *claim);

/* Memory for a tensor, now or never. It counts only as used. */
fw_status budget_take(struct budget_share *share, size_t size_bytes, fw_error *error);

/* Lowers the two counts. A task's output that becomes a tensor stops running but stays used. */
void budget_release(struct budget_share *share, size_t used_bytes, size_t running_bytes);

/* The most that was used at once since the last call. */
size_t budget_restart_peak(struct budget *budget);
