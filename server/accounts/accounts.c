#include "server/accounts/accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define DEFAULT_CONNECTIONS 1024
#define DEFAULT_REGIONS 4096
#define DEFAULT_NAMES 65536

/* Each is a mapping, of which Linux allows a process 65,530. */
#define OWNER_REGIONS 32768

/* More than a name and its tensor's description take. */
#define NAME_BYTES KIB

void accounts_init(struct accounts *accounts)
{
    *accounts = (struct accounts){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&accounts->all);
}

void accounts_free(struct accounts *accounts)
{
    while (!list_is_empty(&accounts->all)) {
        struct account *account = LIST_SHIFT_ITEM(&accounts->all, struct account, link);
        scope_clear(&account->names);
        free(account);
    }
    account_file_free(&accounts->file);
}

struct user_name {
    char text[sizeof ACCOUNT_USER_PREFIX "4294967295"];
};

static struct user_name name_of_user(uid_t user)
{
    struct user_name name;
    snprintf(name.text, sizeof name.text, ACCOUNT_USER_PREFIX "%u", user);
    return name;
}

/* Quotas. */

static struct quotas owner_quotas(const struct accounts *accounts)
{
    const struct engine_info *info = engine_info(accounts->engine);
    return (struct quotas){
        .of = {[QUOTA_DEVICE] = info->max_device_bytes,
               [QUOTA_SHARED] = info->max_shared_bytes,
               [QUOTA_HOST] = accounts->max_host_bytes,
               [QUOTA_CONNECTIONS] = SIZE_MAX,
               [QUOTA_REGIONS] = OWNER_REGIONS,
               [QUOTA_NAMES] = MAX(accounts->max_host_bytes / NAME_BYTES, DEFAULT_NAMES)},
    };
}

/* So that no one account can take all of anything. */
static struct quotas guest_quotas(const struct accounts *accounts)
{
    const struct quotas all = owner_quotas(accounts);
    struct rlimit descriptors = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    struct quotas quotas = {
        .of = {[QUOTA_DEVICE] = all.of[QUOTA_DEVICE] / 2,
               [QUOTA_SHARED] = all.of[QUOTA_SHARED] / 2,
               [QUOTA_HOST] = all.of[QUOTA_HOST] / 2,
               [QUOTA_CONNECTIONS] = MIN(DEFAULT_CONNECTIONS, descriptors.rlim_cur / 4),
               [QUOTA_REGIONS] = MIN(DEFAULT_REGIONS, descriptors.rlim_cur / 4),
               [QUOTA_NAMES] = DEFAULT_NAMES},
    };
    const struct account_line *defaults = account_file_find(&accounts->file, ACCOUNT_DEFAULTS);
    if (defaults)
        quotas_override(&quotas, &defaults->quotas);
    return quotas;
}

static void set_quotas(const struct accounts *accounts, struct account *account)
{
    const bool is_owner = strcmp(account->name, name_of_user(geteuid()).text) == 0;
    const struct quotas all = owner_quotas(accounts);
    struct quotas quotas = is_owner ? all : guest_quotas(accounts);
    const struct account_line *line = account_file_find(&accounts->file, account->name);
    if (line)
        quotas_override(&quotas, &line->quotas);
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        account->quotas[quota] =
            quotas_is_size(quota) ? MIN(quotas.of[quota], all.of[quota]) : quotas.of[quota];
    tenant_set_quota(account->tenant, (struct tenant_quota){
                                          .device_bytes = account->quotas[QUOTA_DEVICE],
                                          .shared_bytes = account->quotas[QUOTA_SHARED],
                                          .regions = account->quotas[QUOTA_REGIONS],
                                      });
}

/* Reloading. */

static void clear_if_abandoned(struct account *account)
{
    if (account->is_revoked && account->connection_count == 0)
        scope_clear(&account->names);
}

static void review(const struct accounts *accounts, struct account *account,
                   const struct account_file *earlier)
{
    const struct account_line *before = account_file_find(earlier, account->name);
    const struct account_line *now = account_file_find(&accounts->file, account->name);
    const bool had_token = before && before->has_token;
    if (had_token && (!now || memcmp(now->digest, before->digest, sizeof now->digest) != 0))
        account->token_version++;
    account->is_revoked = !now && (had_token || account->is_revoked);
    set_quotas(accounts, account);
    clear_if_abandoned(account);
}

void accounts_adopt(struct accounts *accounts, struct account_file *file)
{
    pthread_mutex_lock(&accounts->lock);
    struct account_file earlier = accounts->file;
    accounts->file = *file;
    for (struct list *link = accounts->all.next; link != &accounts->all; link = link->next)
        review(accounts, CONTAINER_OF(link, struct account, link), &earlier);
    pthread_mutex_unlock(&accounts->lock);
    account_file_free(&earlier);
    *file = (struct account_file){0};
}

/* Joining and leaving. */

/* An account is made when it is first used. NULL when there is no memory. */
static struct account *enter(struct accounts *accounts, const char *name)
{
    for (struct list *link = accounts->all.next; link != &accounts->all; link = link->next) {
        struct account *account = CONTAINER_OF(link, struct account, link);
        if (strcmp(account->name, name) == 0)
            return account;
    }
    struct account *account =
        calloc(1, sizeof *account + accounts->worker_count * sizeof *account->counters);
    if (!account || !(account->tenant = tenant_new(accounts->engine))) {
        free(account);
        return NULL;
    }
    memcpy(account->name, name, strlen(name) + 1);
    store_init(&account->store);
    account->names.tally = &account->name_count;
    set_quotas(accounts, account);
    list_append(&accounts->all, &account->link);
    return account;
}

static fw_status join(struct accounts *accounts, const char *name, const struct account *already,
                      struct membership *joined, fw_error *error)
{
    struct account *account = enter(accounts, name);
    if (!account)
        return error_no_memory(error);
    const size_t most = account->quotas[QUOTA_CONNECTIONS];
    if (account != already && account->connection_count >= most)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the account %s is at its quota of %zu connections",
                         quote(span_of(name)).text, most);
    account->connection_count++;
    *joined = (struct membership){account, account->token_version};
    return FW_OK;
}

fw_status accounts_join_as_user(struct accounts *accounts, uid_t user, struct membership *joined,
                                fw_error *error)
{
    pthread_mutex_lock(&accounts->lock);
    const fw_status status = join(accounts, name_of_user(user).text, NULL, joined, error);
    pthread_mutex_unlock(&accounts->lock);
    return status;
}

fw_status accounts_join_with_token(struct accounts *accounts, struct span token,
                                   const struct account *already, struct membership *joined,
                                   fw_error *error)
{
    pthread_mutex_lock(&accounts->lock);
    const struct account_line *line = account_file_find_token(&accounts->file, token);
    const fw_status status =
        line ? join(accounts, line->name, already, joined, error)
             : error_set(error, FW_UNAUTHENTICATED, "the token belongs to no account");
    pthread_mutex_unlock(&accounts->lock);
    return status;
}

void accounts_leave(struct accounts *accounts, struct membership membership)
{
    if (!membership.account)
        return;
    pthread_mutex_lock(&accounts->lock);
    membership.account->connection_count--;
    clear_if_abandoned(membership.account);
    pthread_mutex_unlock(&accounts->lock);
}

void accounts_count_one(const struct accounts *accounts, const struct account *account,
                        struct counters *sums)
{
    for (size_t i = 0; i < accounts->worker_count; i++)
        counters_add(sums, &account->counters[i]);
}

void accounts_count_all(struct accounts *accounts, struct counters *sums)
{
    pthread_mutex_lock(&accounts->lock);
    for (struct list *link = accounts->all.next; link != &accounts->all; link = link->next)
        accounts_count_one(accounts, CONTAINER_OF(link, struct account, link), sums);
    pthread_mutex_unlock(&accounts->lock);
}
