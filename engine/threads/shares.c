#include "engine/threads/shares.h"

#include <stdlib.h>

/* NULL past the last. */
static struct share *member_after(const struct share *share, const struct list *link)
{
    return link->next == &share->members ? NULL : CONTAINER_OF(link->next, struct share, link);
}

static struct share *first_member(const struct share *share)
{
    return member_after(share, &share->members);
}

static struct share *next_member(const struct share *member)
{
    return member_after(member->parent, &member->link);
}

void shares_init(struct share *root)
{
    *root = (struct share){0};
    list_init(&root->members);
    list_init(&root->claims);
}

static void adopt(struct share *parent, struct share *member)
{
    shares_init(member);
    member->parent = parent;
    list_append(&parent->members, &member->link);
}

static struct share *connection_share(struct share *account, uint32_t client)
{
    for (struct share *member = first_member(account); member; member = next_member(member))
        if (member->client == client)
            return member;
    struct share *added = malloc(sizeof *added);
    if (!added)
        return account;
    adopt(account, added);
    added->client = client;
    added->is_connection = true;
    return added;
}

void shares_add(struct share *root, struct share *account, uint32_t client,
                struct share_claim *claim)
{
    if (!account->parent)
        adopt(root, account);
    claim->share = connection_share(account, client);
    list_append(&claim->share->claims, &claim->link);
    for (struct share *share = claim->share; share; share = share->parent) {
        share->waiting_count++;
        if (share->parent)
            share->used_ns = MAX(share->used_ns, share->parent->level_ns);
    }
}

void shares_put_first(struct share_claim *claim)
{
    list_remove(&claim->link);
    list_prepend(&claim->share->claims, &claim->link);
}

void shares_remove(struct share_claim *claim)
{
    list_remove(&claim->link);
    for (struct share *share = claim->share; share; share = share->parent)
        share->waiting_count--;
}

/* Of two that have used the same, the one with less running will stay behind. */
static bool goes_before(const struct share *a, const struct share *b)
{
    return a->used_ns != b->used_ns ? a->used_ns < b->used_ns : a->running_count < b->running_count;
}

/* Each level of the tree with nothing running earns one of the reserved places. */
static struct share_claim *next_within(struct share *share, size_t reserved_needed)
{
    if (share->running_count == 0 && reserved_needed > 0)
        reserved_needed--;
    if (!list_is_empty(&share->claims) && reserved_needed == 0)
        return LIST_FIRST_ITEM(&share->claims, struct share_claim, link);

    const struct share *best = NULL;
    struct share_claim *chosen = NULL;
    for (struct share *member = first_member(share); member; member = next_member(member)) {
        if (member->waiting_count == 0 || (best && !goes_before(member, best)))
            continue;
        struct share_claim *claim = next_within(member, reserved_needed);
        if (claim) {
            best = member;
            chosen = claim;
        }
    }
    return chosen;
}

struct share_claim *shares_next(struct share *root, size_t usual_count)
{
    return next_within(root, MAX(root->running_count + 1, usual_count) - usual_count);
}

void share_start(struct share *share)
{
    for (; share; share = share->parent)
        share->running_count++;
}

void share_charge(struct share *share, uint64_t time_ns)
{
    for (; share; share = share->parent)
        share->used_ns += time_ns;
}

void share_end(struct share *share)
{
    for (; share; share = share->parent)
        share->running_count--;
}

/* The level follows the waiting member that has used least. With none, it passes every debt. */
static void raise_level(struct share *share)
{
    uint64_t least_waiting_ns = UINT64_MAX;
    uint64_t most_ns = 0;
    for (struct share *member = first_member(share); member; member = next_member(member)) {
        most_ns = MAX(most_ns, member->used_ns);
        if (member->waiting_count > 0)
            least_waiting_ns = MIN(least_waiting_ns, member->used_ns);
    }
    share->level_ns = MAX(share->level_ns, MIN(least_waiting_ns, most_ns));
}

void shares_settle(struct share *root)
{
    raise_level(root);
    for (struct share *member = first_member(root), *next; member; member = next) {
        next = next_member(member);
        shares_settle(member);
        if (member->waiting_count + member->running_count > 0 || member->used_ns > root->level_ns)
            continue;
        list_remove(&member->link);
        member->parent = NULL;
        if (member->is_connection)
            free(member);
    }
}
