/* Who has had how much of one kind of time, as a tree: everyone, accounts, connections.
 *
 * Of those that wait, the one that has used least goes next. Time counts only against others who
 * were waiting, so nobody saves up by being idle, or runs into debt by using what nobody wanted. */
#pragma once

#include <stdint.h>

#include "common/list.h"

/* An account's starts zeroed. */
struct share {
    struct share *parent; /* NULL at the root, and while it is idle and owes nothing. */
    struct list link;
    struct list members;
    struct list claims; /* Its own, oldest first. */
    uint32_t client;
    bool is_connection;

    uint64_t used_ns;
    uint64_t level_ns; /* The least `used_ns` with which a member begins to wait. */

    /* Both include those of its members. */
    size_t waiting_count;
    size_t running_count;
};

/* A place in the line of one connection. */
struct share_claim {
    struct list link;
    struct share *share;
};

/* How many more may run than `usual_count`: one for a connection that has nothing running, and one
 * more for such an account. Work is never interrupted, so without them a newcomer would wait as
 * long as someone else's slowest job takes. */
#define SHARES_RESERVED 2

void shares_init(struct share *root);

/* Cannot fail: with no memory for a connection, the claim is the account's own. */
void shares_add(struct share *root, struct share *account, uint32_t client,
                struct share_claim *claim);
void shares_put_first(struct share_claim *claim); /* In its connection's line. */
void shares_remove(struct share_claim *claim);

/* The claim whose turn it is, or NULL if none may be served now. */
struct share_claim *shares_next(struct share *root, size_t usual_count);

void share_start(struct share *share);
void share_charge(struct share *share, uint64_t time_ns);
void share_end(struct share *share);

/* Call this after charging, and before any other change. It drops the shares that no longer matter,
 * which is all of them once nothing waits or runs. */
void shares_settle(struct share *root);
