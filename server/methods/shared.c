/* alloc and free: memory that the client and the device both reach. */
#include "protocol/pack.h"
#include "server/methods/methods.h"
#include "server/request/job.h"

static fw_status read_number(const msgpack_object *arguments, const char *name, uint64_t *number,
                             fw_error *error)
{
    const struct field field = {.name = name, .type = VALUE_UNSIGNED, .required = true};
    const msgpack_object *value;
    TRY(fields_read(arguments, &field, 1, &value, error));
    *number = value->via.u64;
    return FW_OK;
}

static fw_status read_alloc(struct request *request, const msgpack_object *arguments,
                            fw_error *error)
{
    struct connection *connection = request->connection;
    TRY(read_number(arguments, "bytes", &request->alloc_bytes, error));
    if (request->alloc_bytes == 0)
        return error_set(error, FW_INVALID_ARGUMENT, "bytes must be at least 1, not 0");
    if (!connection->channel.is_unix)
        return error_set(
            error, FW_INVALID_ARGUMENT,
            "shared memory needs a Unix socket, and this connection is over the network");
    TRY(regions_reserve(&connection->regions, connection->outbox.descriptor_count, error));
    request->reserves_region = true;
    return FW_OK;
}

static fw_status reply_alloc(struct request *request, struct buffer *out, fw_error *error)
{
    struct connection *connection = request->connection;
    (void)error;
    pack_map(out, 1);
    PACK_KEY(out, "region");
    pack_unsigned(out, regions_add(&connection->regions, request->new_region));
    outbox_attach_descriptor(&connection->outbox, region_take_descriptor(request->new_region));
    return FW_OK;
}

/* Requests that use the region keep it until they end. */
static fw_status read_free(struct request *request, const msgpack_object *arguments,
                           fw_error *error)
{
    uint64_t number;
    TRY(read_number(arguments, "region", &number, error));
    repeats_clear(&request->connection->repeats);
    return regions_remove(&request->connection->regions, number, error);
}

const struct method method_alloc = {.read = read_alloc, .run = job_share, .reply = reply_alloc};
const struct method method_free = {.read = read_free, .reply = methods_reply_nothing};
