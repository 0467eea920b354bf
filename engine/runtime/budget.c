#include "engine/runtime/budget.h"

/* A claim for so small a fraction of the device does not wait behind other tenants' large ones. */
#define TRIFLE_DIVISOR 1024

void budget_init(struct budget *budget, size_t max_bytes)
{
    *budget = (struct budget){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .balance = {.title = "the limit", .max_bytes = max_bytes}};
    list_init(&budget->line);
}

void budget_share_init(struct budget_share *share, struct budget *budget)
{
    *share = (struct budget_share){
        .budget = budget,
        .balance = {.title = "the account's device quota", .max_bytes = budget->balance.max_bytes},
    };
    list_init(&share->link);
    list_init(&share->waiting);
}

static bool fits_beside(const struct balance *balance, size_t size_bytes, size_t held_bytes)
{
    return size_bytes <= balance->max_bytes - MIN(held_bytes, balance->max_bytes);
}

static bool has_room(const struct balance *balance, size_t size_bytes)
{
    return fits_beside(balance, size_bytes, balance->used_bytes);
}

/* What is running counts only for those that cannot wait for it. */
static fw_status check_balance(const struct balance *balance, size_t size_bytes, bool can_wait,
                               fw_error *error)
{
    if (size_bytes > balance->max_bytes)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "this needs %zu bytes of device memory, and %s is %zu", size_bytes,
                         balance->title, balance->max_bytes);
    /* An output can be released before it has stopped counting as running. */
    const size_t running_bytes = MIN(balance->running_bytes, balance->used_bytes);
    const size_t held_bytes = balance->used_bytes - (can_wait ? running_bytes : 0);
    if (fits_beside(balance, size_bytes, held_bytes))
        return FW_OK;
    return error_set(error, FW_RESOURCE_EXHAUSTED,
                     "this needs %zu bytes of device memory, but resident tensors%s hold %zu of %s "
                     "of %zu",
                     size_bytes, can_wait || running_bytes == 0 ? "" : " and running requests",
                     held_bytes, balance->title, balance->max_bytes);
}

static fw_status check_fit(const struct budget_share *share, size_t size_bytes, bool can_wait,
                           fw_error *error)
{
    if (share->balance.max_bytes < share->budget->balance.max_bytes)
        TRY(check_balance(&share->balance, size_bytes, can_wait, error));
    return check_balance(&share->budget->balance, size_bytes, can_wait, error);
}

static void grant(struct budget_share *share, size_t used_bytes, size_t running_bytes)
{
    struct budget *budget = share->budget;
    share->balance.used_bytes += used_bytes;
    share->balance.running_bytes += running_bytes;
    budget->balance.used_bytes += used_bytes;
    budget->balance.running_bytes += running_bytes;
    budget->peak_bytes = MAX(budget->peak_bytes, budget->balance.used_bytes);
}

static void end_wait(struct budget_share *share, struct claim *claim, const fw_error *error)
{
    list_remove(&claim->link);
    if (list_is_empty(&share->waiting))
        list_remove(&share->link);
    claim->notify(claim, error);
}

/* Ends the first wait that can end, and sends its share to the back. A share that lacks only its
 * own quota is passed over, but the first that lacks the device's memory keeps its place. */
static bool serve_one(struct budget *budget)
{
    size_t most_bytes = SIZE_MAX;
    for (struct list *link = budget->line.next; link != &budget->line; link = link->next) {
        struct budget_share *share = CONTAINER_OF(link, struct budget_share, link);
        struct claim *claim = LIST_FIRST_ITEM(&share->waiting, struct claim, link);
        fw_error error;
        if (check_fit(share, claim->size_bytes, true, &error) != FW_OK) {
            end_wait(share, claim, &error);
            return true;
        }
        const bool has_quota = share->balance.max_bytes >= budget->balance.max_bytes ||
                               has_room(&share->balance, claim->size_bytes);
        if (!has_quota || claim->size_bytes > most_bytes)
            continue;
        if (!has_room(&budget->balance, claim->size_bytes)) {
            most_bytes = budget->balance.max_bytes / TRIFLE_DIVISOR;
            continue;
        }
        grant(share, claim->size_bytes, claim->size_bytes);
        list_remove(link);
        list_append(&budget->line, link);
        end_wait(share, claim, NULL);
        return true;
    }
    return false;
}

static void serve_and_unlock(struct budget *budget)
{
    while (serve_one(budget))
        continue;
    pthread_mutex_unlock(&budget->lock);
}

void budget_set_quota(struct budget_share *share, size_t max_bytes)
{
    pthread_mutex_lock(&share->budget->lock);
    share->balance.max_bytes = max_bytes;
    serve_and_unlock(share->budget);
}

static enum claim_result decide(struct budget_share *share, struct claim *claim, fw_error *error)
{
    struct budget *budget = share->budget;
    if (check_fit(share, claim->size_bytes, true, error) != FW_OK)
        return CLAIM_REFUSED;
    if (list_is_empty(&budget->line) && has_room(&share->balance, claim->size_bytes) &&
        has_room(&budget->balance, claim->size_bytes)) {
        grant(share, claim->size_bytes, claim->size_bytes);
        return CLAIM_GRANTED;
    }
    if (list_is_empty(&share->waiting))
        list_append(&budget->line, &share->link);
    list_append(&share->waiting, &claim->link);
    return CLAIM_WAITING;
}

enum claim_result budget_claim(struct budget_share *share, struct claim *claim, fw_error *error)
{
    if (claim->size_bytes == 0)
        return CLAIM_GRANTED;
    pthread_mutex_lock(&share->budget->lock);
    const enum claim_result result = decide(share, claim, error);
    serve_and_unlock(share->budget);
    return result;
}

void budget_cancel(struct budget_share *share, struct claim *claim)
{
    pthread_mutex_lock(&share->budget->lock);
    if (!list_is_empty(&claim->link)) {
        fw_error error;
        error_format(&error, FW_CANCELLED, "cancelled while waiting for device memory");
        end_wait(share, claim, &error);
    }
    serve_and_unlock(share->budget);
}

fw_status budget_take(struct budget_share *share, size_t size_bytes, fw_error *error)
{
    pthread_mutex_lock(&share->budget->lock);
    const fw_status status = check_fit(share, size_bytes, false, error);
    if (status == FW_OK)
        grant(share, size_bytes, 0);
    pthread_mutex_unlock(&share->budget->lock);
    return status;
}

void budget_release(struct budget_share *share, size_t used_bytes, size_t running_bytes)
{
    if (used_bytes == 0 && running_bytes == 0)
        return;
    struct budget *budget = share->budget;
    pthread_mutex_lock(&budget->lock);
    share->balance.used_bytes -= used_bytes;
    share->balance.running_bytes -= running_bytes;
    budget->balance.used_bytes -= used_bytes;
    budget->balance.running_bytes -= running_bytes;
    serve_and_unlock(budget);
}

size_t budget_restart_peak(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    const size_t peak_bytes = budget->peak_bytes;
    budget->peak_bytes = budget->balance.used_bytes;
    pthread_mutex_unlock(&budget->lock);
    return peak_bytes;
}
