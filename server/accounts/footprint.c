#include "server/accounts/footprint.h"

/* Less what was read ahead, which must not be a reason to refuse the requests that it waits for. */
static size_t held_bytes(const struct connection *connection)
{
    return connection->inbox.block_bytes + connection->request_bytes + connection->promised_bytes +
           outbox_size_bytes(&connection->outbox);
}

static fw_status check_total(size_t needed_bytes, size_t others_bytes, size_t max_bytes,
                             const char *title, fw_error *error)
{
    if (needed_bytes + others_bytes <= max_bytes)
        return FW_OK;
    return error_set(error, FW_RESOURCE_EXHAUSTED,
                     "this connection needs %zu bytes of host memory, and others hold %zu of %s of "
                     "%zu; use chunks for large tensors, or fewer requests at once",
                     needed_bytes, others_bytes, title, max_bytes);
}

fw_status footprint_check(const struct connection *connection, size_t more_bytes, fw_error *error)
{
    const struct account *account = connection->member.account;
    const size_t needed_bytes = held_bytes(connection) + more_bytes;
    if (needed_bytes <= FOOTPRINT_ALLOWANCE_BYTES || !account)
        return FW_OK;
    const struct accounts *accounts = &connection->worker->server->accounts;
    if (account->quotas[QUOTA_HOST] < accounts->max_host_bytes)
        TRY(check_total(needed_bytes, account->host_bytes - connection->charged_bytes,
                        account->quotas[QUOTA_HOST], "the account's host quota", error));
    return check_total(needed_bytes, accounts->host_bytes - connection->charged_bytes,
                       accounts->max_host_bytes, "the limit", error);
}

bool footprint_has_room(const struct connection *connection, size_t more_bytes)
{
    fw_error ignored;
    return footprint_check(connection, more_bytes, &ignored) == FW_OK;
}

static void charge(struct connection *connection, size_t size_bytes)
{
    if (size_bytes == connection->charged_bytes || !connection->member.account)
        return;
    connection->member.account->host_bytes += size_bytes - connection->charged_bytes;
    connection->worker->server->accounts.host_bytes += size_bytes - connection->charged_bytes;
    connection->charged_bytes = size_bytes;
}

/* In whole allowances, so that small requests never touch what the threads share. */
void footprint_settle(struct connection *connection)
{
    const size_t size_bytes = held_bytes(connection) + connection->lookahead.bytes.size;
    charge(connection, size_bytes - size_bytes % FOOTPRINT_ALLOWANCE_BYTES);
}

void footprint_withdraw(struct connection *connection)
{
    charge(connection, 0);
}
