/* Those among whom the daemon is shared: its owner, other users of its Unix sockets, and holders of
 * tokens. Any thread may use these. An account lasts until the daemon stops, even once revoked. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "server/accounts/account_file.h"
#include "server/accounts/counters.h"
#include "server/store/store.h"

struct account {
    struct list link;
    char name[ACCOUNT_MAX_NAME_BYTES + 1];
    struct tenant *tenant;
    struct store store;
    struct scope names; /* Those that start with '/'. */
    atomic_size_t quotas[QUOTA_COUNT];

    atomic_uint token_version; /* It changes when the token is revoked or replaced. */
    bool is_revoked;
    atomic_size_t connection_count;
    atomic_size_t name_count;
    atomic_size_t host_bytes;
    atomic_size_t incoming_bytes; /* Its part of the server's. */
    struct counters counters[];   /* One set for each worker. */
};

struct accounts {
    pthread_mutex_t lock;
    struct engine *engine;
    size_t worker_count;
    size_t max_host_bytes;
    atomic_size_t host_bytes; /* Of them all. */
    struct account_file file;
    struct list all;
};

/* A connection's place in an account. A zeroed one is in none. */
struct membership {
    struct account *account;
    unsigned token_version;
};

/* The caller sets `engine`, `worker_count` and `max_host_bytes` before anyone joins. */
void accounts_init(struct accounts *accounts);

/* Releases every account's tensors too. */
void accounts_free(struct accounts *accounts);

/* Takes over the file's lines in place of the last. An account that they no longer have loses its
 * tensors once its connections have left. */
void accounts_adopt(struct accounts *accounts, struct account_file *file);

/* Each fills `joined`, unless the account is at its quota of connections. A member that is
 * `already` in the token's account is not refused for that. */
fw_status accounts_join_as_user(struct accounts *accounts, uid_t user, struct membership *joined,
                                fw_error *error);
fw_status accounts_join_with_token(struct accounts *accounts, struct span token,
                                   const struct account *already, struct membership *joined,
                                   fw_error *error);

/* Once the connection has no request that could use the account's names. */
void accounts_leave(struct accounts *accounts, struct membership membership);

static inline bool membership_is_revoked(struct membership membership)
{
    return membership.account && membership.account->token_version != membership.token_version;
}

/* Both add to `sums`. */
void accounts_count_one(const struct accounts *accounts, const struct account *account,
                        struct counters *sums);
void accounts_count_all(struct accounts *accounts, struct counters *sums);
