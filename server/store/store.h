/* An account's resident tensors by name, and the order in which requests see and change them.
 *
 * Each name has a queue of claims. A transaction joins all its queues under one lock, so all
 * transactions stand in one order: their effects are as if they ran in it, and none can deadlock.
 * A read that reaches the front takes a reference and leaves. A write stays there until its
 * transaction ends, and needs its turn only to commit, so overwrites can compute side by side.
 *
 * An edit is a write that changes part of the tensor. Once it has its turn, nobody gets a new
 * reference through its name. So as soon as the earlier ones are gone, it can work in place. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/arena.h"
#include "server/store/scope.h"

struct store {
    pthread_mutex_t lock; /* For the account's scope and for its connections'. */
    struct list editors;  /* Transactions that wait for readers to leave. */
    atomic_bool has_editors;
};

struct name_claim {
    struct span name;
    bool writes;
    bool edits; /* Only with `writes`. */

    /* Owned. A read or an edit gets the name's tensor here, or NULL. At a commit a write has the
     * new tensor here, or NULL to drop the name. */
    struct tensor *tensor;

    /* A transaction's edits of one name all go through the first. Only that one gets the tensor. */
    struct name_claim *first_edit;

    /* The store's. */
    struct list link;
    struct transaction *transaction;
    struct scope_entry *entry;
    bool granted;
};

/* Where one thread learns which of its transactions can go on. */
struct mailbox {
    void (*wake)(void *context); /* Called when another mailbox's transaction posts here. */
    void *context;
    pthread_mutex_t lock; /* Taken after a store's. */
    struct list posted;
    atomic_bool has_mail;
};

struct transaction {
    struct store *store;
    struct scope *shared_names; /* Those that start with '/'. */
    struct scope *private_names;
    size_t max_names; /* For the scopes' tally, when it would add one. */
    struct mailbox *mailbox;
    struct name_claim *claims; /* Reads first. */
    size_t claim_count;

    /* The store's. */
    atomic_size_t waiting[2]; /* Reads, then writes. */
    struct list link;
    struct list editor_link;
    bool has_begun;
    bool open;
    atomic_bool posted;
    bool awaits_readers;
};

void store_init(struct store *store);

/* Queues the claims. Whatever it returns, follow with transaction_end. */
fw_status transaction_begin(struct transaction *transaction, fw_error *error);

/* The same with a read of every name that the transaction can see, made in `arena`. */
fw_status transaction_begin_all(struct transaction *transaction, struct arena *arena,
                                fw_error *error);

/* As each of these becomes true after it has begun, the transaction is posted to its mailbox. */
bool transaction_has_read(const struct transaction *transaction);
bool transaction_can_commit(const struct transaction *transaction);

/* The next four are for a transaction that can commit. */

/* Whether this is an edit whose tensor someone else holds, and which must leave that unchanged. */
bool name_claim_is_shared(const struct name_claim *claim);

/* Whether any edit's tensor is shared only with readers, who will let go of it. */
bool transaction_has_readers(const struct transaction *transaction);

/* Between these two, it is posted when it has no more readers, and must leave its claims alone. */
void transaction_await_readers(struct transaction *transaction);
void transaction_stop_awaiting(struct transaction *transaction);

/* Follows the release of tensors that the transaction got, even after its end. */
void transaction_note_release(const struct transaction *transaction);

/* Makes every write at once, and gives up the transaction's places. */
void transaction_commit(struct transaction *transaction);

/* Gives up any places that it still has, changing nothing, and releases the claims' tensors. */
void transaction_end(struct transaction *transaction);

void mailbox_init(struct mailbox *mailbox, void (*wake)(void *context), void *context);

/* NULL when it is empty. */
struct transaction *mailbox_take(struct mailbox *mailbox);
