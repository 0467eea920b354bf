#include "server/store/store.h"

/* Of a tensor that only its editor can see: the name's and the claim's. */
#define EDITOR_REFERENCES 2

void store_init(struct store *store)
{
    *store = (struct store){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&store->editors);
}

static void post(struct transaction *transaction, const struct mailbox *sender)
{
    struct mailbox *mailbox = transaction->mailbox;
    if (!transaction->open || transaction->posted)
        return;
    pthread_mutex_lock(&mailbox->lock);
    list_append(&mailbox->posted, &transaction->link);
    transaction->posted = true;
    mailbox->has_mail = true;
    pthread_mutex_unlock(&mailbox->lock);
    if (mailbox != sender)
        mailbox->wake(mailbox->context);
}

/* Only its own thread takes a transaction out, so one that is seen to be posted stays so. */
static void unpost(struct transaction *transaction)
{
    struct mailbox *mailbox = transaction->mailbox;
    if (!transaction->posted)
        return;
    pthread_mutex_lock(&mailbox->lock);
    transaction->posted = false;
    list_remove(&transaction->link);
    mailbox->has_mail = !list_is_empty(&mailbox->posted);
    pthread_mutex_unlock(&mailbox->lock);
}

static void dequeue(struct name_claim *claim)
{
    list_remove(&claim->link);
    claim->entry = NULL;
}

/* Grants the claims at the front of the entry's queue, and removes an entry that nobody needs. */
static void settle(struct scope_entry *entry, const struct mailbox *sender)
{
    while (!list_is_empty(&entry->claims)) {
        struct name_claim *claim = LIST_FIRST_ITEM(&entry->claims, struct name_claim, link);
        if (claim->granted)
            return;
        claim->granted = true;
        if (entry->tensor && (!claim->writes || claim->edits))
            claim->tensor = tensor_retain(entry->tensor);
        if (!claim->writes)
            dequeue(claim);
        if (--claim->transaction->waiting[claim->writes] == 0)
            post(claim->transaction, sender);
    }
    if (!entry->tensor)
        scope_remove(entry);
}

static struct name_claim *find_write(const struct scope_entry *entry,
                                     const struct transaction *transaction)
{
    if (list_is_empty(&entry->claims))
        return NULL;
    struct name_claim *last = CONTAINER_OF(entry->claims.previous, struct name_claim, link);
    return last->transaction == transaction && last->writes ? last : NULL;
}

/* Takes back an entry that has just been made, if it is one too many. */
static fw_status check_quota(struct scope_entry *entry, size_t max_names, fw_error *error)
{
    const atomic_size_t *tally = entry->scope->tally;
    if (entry->tensor || !list_is_empty(&entry->claims) || !tally || *tally <= max_names)
        return FW_OK;
    scope_remove(entry);
    return error_set(error, FW_RESOURCE_EXHAUSTED, "the account is at its quota of %zu names",
                     max_names);
}

static fw_status enqueue(struct transaction *transaction, struct name_claim *claim, fw_error *error)
{
    const bool is_shared = claim->name.bytes[0] == '/';
    struct scope_entry *entry = scope_enter(
        is_shared ? transaction->shared_names : transaction->private_names, claim->name);
    if (!entry)
        return error_no_memory(error);
    if (claim->writes)
        TRY(check_quota(entry, transaction->max_names, error));

    struct name_claim *earlier = find_write(entry, transaction);
    claim->first_edit = earlier ? earlier : claim;
    if (earlier && earlier->edits && claim->edits)
        return FW_OK;
    if (earlier)
        return error_set(error, FW_INVALID_ARGUMENT, "two outputs go into %s",
                         quote(claim->name).text);
    claim->transaction = transaction;
    claim->entry = entry;
    list_append(&entry->claims, &claim->link);
    transaction->waiting[claim->writes]++;
    settle(entry, transaction->mailbox);
    return FW_OK;
}

static fw_status enqueue_all(struct transaction *transaction, fw_error *error)
{
    fw_status status = FW_OK;
    for (size_t i = 0; i < transaction->claim_count && status == FW_OK; i++)
        status = enqueue(transaction, &transaction->claims[i], error);
    /* Only now, so that what was granted at once is not posted. */
    transaction->open = transaction->has_begun = true;
    return status;
}

fw_status transaction_begin(struct transaction *transaction, fw_error *error)
{
    if (transaction->claim_count == 0)
        return FW_OK;
    pthread_mutex_lock(&transaction->store->lock);
    const fw_status status = enqueue_all(transaction, error);
    pthread_mutex_unlock(&transaction->store->lock);
    return status;
}

static fw_status claim_every_name(struct transaction *transaction, struct arena *arena,
                                  fw_error *error)
{
    const struct scope *scopes[] = {transaction->shared_names, transaction->private_names};
    transaction->claims = ARENA_NEW(arena, struct name_claim, scopes[0]->count + scopes[1]->count);
    if (!transaction->claims)
        return error_no_memory(error);

    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        for (const struct scope_entry *entry = scope_next(scopes[i], NULL); entry;
             entry = scope_next(scopes[i], entry)) {
            const char *name = arena_copy(arena, entry->name.bytes, entry->name.size, 1);
            if (!name)
                return error_no_memory(error);
            transaction->claims[transaction->claim_count++].name =
                (struct span){name, entry->name.size};
        }
    }
    return enqueue_all(transaction, error);
}

fw_status transaction_begin_all(struct transaction *transaction, struct arena *arena,
                                fw_error *error)
{
    pthread_mutex_lock(&transaction->store->lock);
    const fw_status status = claim_every_name(transaction, arena, error);
    pthread_mutex_unlock(&transaction->store->lock);
    return status;
}

bool transaction_has_read(const struct transaction *transaction)
{
    return transaction->waiting[false] == 0;
}

bool transaction_can_commit(const struct transaction *transaction)
{
    return transaction_has_read(transaction) && transaction->waiting[true] == 0;
}

bool name_claim_is_shared(const struct name_claim *claim)
{
    return claim->edits && claim->tensor &&
           tensor_reference_count(claim->tensor) > EDITOR_REFERENCES;
}

bool transaction_has_readers(const struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->claim_count; i++) {
        const struct name_claim *claim = &transaction->claims[i];
        if (name_claim_is_shared(claim) && tensor_name_count(claim->tensor) == 1)
            return true;
    }
    return false;
}

void transaction_await_readers(struct transaction *transaction)
{
    struct store *store = transaction->store;
    pthread_mutex_lock(&store->lock);
    transaction->awaits_readers = true;
    list_append(&store->editors, &transaction->editor_link);
    store->has_editors = true;
    pthread_mutex_unlock(&store->lock);
}

void transaction_stop_awaiting(struct transaction *transaction)
{
    struct store *store = transaction->store;
    if (!transaction->awaits_readers)
        return;
    pthread_mutex_lock(&store->lock);
    transaction->awaits_readers = false;
    list_remove(&transaction->editor_link);
    store->has_editors = !list_is_empty(&store->editors);
    pthread_mutex_unlock(&store->lock);
}

/* An editor sets the flag and then counts references, and a reader does the reverse. So one of the
 * two sees the other. */
void transaction_note_release(const struct transaction *transaction)
{
    struct store *store = transaction->store;
    if (!transaction->has_begun || !store->has_editors)
        return;
    pthread_mutex_lock(&store->lock);
    for (struct list *link = store->editors.next; link != &store->editors; link = link->next) {
        struct transaction *editor = CONTAINER_OF(link, struct transaction, editor_link);
        if (!transaction_has_readers(editor))
            post(editor, transaction->mailbox);
    }
    pthread_mutex_unlock(&store->lock);
}

/* A replaced tensor moves to the claim, to be released outside the lock. */
static void leave_queues(struct transaction *transaction, bool commit)
{
    if (!transaction->open)
        return;
    transaction_stop_awaiting(transaction);
    pthread_mutex_lock(&transaction->store->lock);
    transaction->open = false;
    unpost(transaction);
    for (size_t i = 0; i < transaction->claim_count; i++) {
        struct name_claim *claim = &transaction->claims[i];
        struct scope_entry *entry = claim->entry;
        if (!entry)
            continue;
        if (commit)
            claim->tensor = scope_exchange(entry, claim->tensor);
        dequeue(claim);
        settle(entry, transaction->mailbox);
    }
    pthread_mutex_unlock(&transaction->store->lock);
}

void transaction_commit(struct transaction *transaction)
{
    leave_queues(transaction, true);
}

void transaction_end(struct transaction *transaction)
{
    leave_queues(transaction, false);
    for (size_t i = 0; i < transaction->claim_count; i++)
        tensor_release(transaction->claims[i].tensor);
    transaction->claim_count = 0;
}

void mailbox_init(struct mailbox *mailbox, void (*wake)(void *context), void *context)
{
    *mailbox =
        (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = wake, .context = context};
    list_init(&mailbox->posted);
}

struct transaction *mailbox_take(struct mailbox *mailbox)
{
    if (!mailbox->has_mail)
        return NULL;
    pthread_mutex_lock(&mailbox->lock);
    struct transaction *transaction = LIST_FIRST_ITEM(&mailbox->posted, struct transaction, link);
    pthread_mutex_unlock(&mailbox->lock);
    unpost(transaction);
    return transaction;
}
