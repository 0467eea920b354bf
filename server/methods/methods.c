#include "server/methods/methods.h"

#include "protocol/pack.h"

/* Longer than any daemon runs, and far from overflowing a clock. */
#define LONGEST_TIMEOUT_MS ((uint64_t)1 << 48)

static const struct {
    const char *name;
    const struct method *method;
} methods[] = {
#define ROW(name) {#name, &method_##name},
    METHOD_TABLE(ROW)
#undef ROW
};

fw_status methods_find(struct span name, const struct method **method, fw_error *error)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (span_is(name, methods[i].name)) {
            *method = methods[i].method;
            return FW_OK;
        }
    }
#define ROW(name) " " #name
    return error_set(error, FW_UNIMPLEMENTED, "the method %s is not implemented; these are:%s",
                     quote(name).text, METHOD_TABLE(ROW));
#undef ROW
}

fw_status methods_read_nothing(struct request *request, const msgpack_object *arguments,
                               fw_error *error)
{
    (void)request;
    return fields_read(arguments, NULL, 0, NULL, error);
}

fw_status methods_reply_nothing(struct request *request, struct buffer *out, fw_error *error)
{
    (void)request, (void)error;
    pack_map(out, 0);
    return FW_OK;
}

fw_status methods_locate_input(const struct request *request, struct request_input *input,
                               fw_error *error)
{
    if (input->wire.carrier == CARRIER_NONE)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "the tensor needs 'data', 'chunked', 'region' or 'name'");
    if (input->wire.carrier != CARRIER_REGION)
        return FW_OK;
    TRY(regions_find(&request->connection->regions, input->wire.place.region, &input->region,
                     error));
    return regions_locate(input->region, &input->wire, error);
}

void methods_set_timeout(struct request *request, const msgpack_object *deadline_ms)
{
    if (deadline_ms)
        request->timeout_ms = MIN(deadline_ms->via.u64, LONGEST_TIMEOUT_MS);
}
