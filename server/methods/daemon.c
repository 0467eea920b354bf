/* hello, functions and stats: what the daemon is, what it can do, and what it has done. */
#include "engine/language/catalog.h"
#include "protocol/pack.h"
#include "server/accounts/admission.h"
#include "server/methods/methods.h"

struct figure {
    const char *name;
    uint64_t value;
};

static void pack_figures(struct buffer *out, const struct figure *figures, size_t count)
{
    pack_map(out, count);
    for (size_t i = 0; i < count; i++) {
        pack_string(out, figures[i].name);
        pack_unsigned(out, figures[i].value);
    }
}

static void pack_entry(struct buffer *out, const char *key, const char *text)
{
    pack_string(out, key);
    pack_string(out, text);
}

/* It takes effect as it is read, so that requests may follow without waiting for the reply. */
static fw_status read_hello(struct request *request, const msgpack_object *arguments,
                            fw_error *error)
{
    static const struct field field = {.name = "token", .type = VALUE_TEXT};
    struct connection *connection = request->connection;
    const msgpack_object *token;
    TRY(fields_read(arguments, &field, 1, &token, error));
    if (!token && !connection->member.account)
        return error_set(error, FW_UNAUTHENTICATED, "over the network, hello needs a token");
    if (token && connection->worker->server->takes_tokens)
        TRY(admission_take_token(connection, value_span(token), error));
    request->account = connection->member.account;
    return FW_OK;
}

static void pack_limits(struct buffer *out, const struct account *account)
{
    const struct figure limits[] = {
        {"message_bytes", WIRE_MAX_MESSAGE_BYTES},
        {"message_values", WIRE_MAX_VALUES},
        {"message_depth", WIRE_MAX_DEPTH},
        {"expression_bytes", PROGRAM_MAX_TEXT_BYTES},
        {"nesting", PROGRAM_MAX_NESTING},
        {"nodes", PROGRAM_MAX_NODES},
        {"inputs", PROGRAM_MAX_INPUTS},
        {"outputs", PROGRAM_MAX_OUTPUTS},
        {"name_bytes", PROGRAM_MAX_NAME_BYTES},
        {"rank", FW_MAX_RANK},
        {"requests_in_flight", WIRE_MAX_IN_FLIGHT},
        {"regions", WIRE_MAX_REGIONS},
        {"unsent_bytes", WIRE_MAX_UNSENT_BYTES},
        {"hello_ms", CONNECTION_HELLO_MS},
        {"stall_ms", CONNECTION_STALL_MS},
        {"deadline_ms", REQUEST_DEFAULT_TIMEOUT_MS},
        {"device_bytes", account->quotas[QUOTA_DEVICE]},
        {"shared_bytes", account->quotas[QUOTA_SHARED]},
        {"host_bytes", account->quotas[QUOTA_HOST]},
        {"account_connections", account->quotas[QUOTA_CONNECTIONS]},
        {"account_regions", account->quotas[QUOTA_REGIONS]},
        {"account_names", account->quotas[QUOTA_NAMES]},
    };
    pack_figures(out, limits, COUNT_OF(limits));
}

static fw_status reply_hello(struct request *request, struct buffer *out, fw_error *error)
{
    const struct server *server = request->connection->worker->server;
    const struct engine_info *info = engine_info(server->engine);
    (void)error;
    pack_map(out, 5);
    PACK_KEY(out, "protocol");
    pack_unsigned(out, PROTOCOL_VERSION);
    pack_entry(out, "version", FW_VERSION);
    pack_entry(out, "instance", server->instance);
    PACK_KEY(out, "device");
    pack_map(out, 2);
    pack_entry(out, "kind", info->device_kind);
    pack_entry(out, "name", info->device_name);
    PACK_KEY(out, "limits");
    pack_limits(out, request->account);
    return FW_OK;
}

static void pack_function(struct buffer *out, struct catalog_entry entry)
{
    pack_map(out, 7);
    pack_entry(out, "name", entry.name);
    PACK_KEY(out, "aliases");
    pack_array(out, entry.alias_count);
    for (size_t i = 0; i < entry.alias_count; i++)
        pack_string(out, entry.aliases[i]);
    pack_entry(out, "group", entry.group);
    pack_entry(out, "signature", entry.signature);
    pack_entry(out, "summary", entry.summary);
    PACK_KEY(out, "method");
    pack_bool(out, entry.is_method);
    PACK_KEY(out, "attribute");
    pack_bool(out, entry.is_attribute);
}

static fw_status reply_functions(struct request *request, struct buffer *out, fw_error *error)
{
    (void)request, (void)error;
    pack_map(out, 1);
    PACK_KEY(out, "functions");
    const size_t count = catalog_count();
    pack_array(out, count);
    for (size_t i = 0; i < count; i++)
        pack_function(out, catalog_get(i));
    return FW_OK;
}

static fw_status reply_stats(struct request *request, struct buffer *out, fw_error *error)
{
    const struct account *account = request->account;
    const struct engine_counters engine = tenant_counters(account->tenant);
    struct counters sums = {0};
    (void)error;
    accounts_count_one(&request->connection->worker->server->accounts, account, &sums);
#define SERVER_FIGURE(name) {#name, sums.name},
#define ENGINE_FIGURE(name) {#name, engine.name},
    const struct figure counters[] = {{"connections", account->connection_count},
                                      COUNTER_TABLE(SERVER_FIGURE) ENGINE_COUNTER_TABLE(
                                          ENGINE_FIGURE){"host_bytes_used", account->host_bytes}};
    pack_figures(out, counters, COUNT_OF(counters));
    return FW_OK;
}

const struct method method_hello = {.read = read_hello, .reply = reply_hello};
const struct method method_functions = {.read = methods_read_nothing, .reply = reply_functions};
const struct method method_stats = {.read = methods_read_nothing, .reply = reply_stats};
