#include "server/request/residents.h"

static bool is_resident(const struct request_input *input)
{
    return input->wire.carrier == CARRIER_NAME;
}

static bool is_kept(const struct request_output *output)
{
    return output->target.to.name.size > 0;
}

static size_t count_reads(const struct request *request)
{
    size_t count = 0;
    for (size_t i = 0; i < request->input_count; i++)
        count += is_resident(&request->inputs[i]);
    return count;
}

fw_status residents_claim(struct request *request, fw_error *error)
{
    struct transaction *transaction = &request->transaction;
    if (request->method->reads_every_name)
        return transaction_begin_all(transaction, &request->arena, error);

    struct name_claim *claims =
        ARENA_NEW(&request->arena, struct name_claim, count_reads(request) + request->output_count);
    if (!claims)
        return error_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < request->input_count; i++) {
        if (is_resident(&request->inputs[i]))
            claims[count++].name = request->inputs[i].wire.name;
    }
    for (size_t i = 0; i < request->output_count; i++) {
        struct request_output *output = &request->outputs[i];
        if (!is_kept(output))
            continue;
        output->claim = &claims[count++];
        *output->claim = (struct name_claim){
            .name = output->target.to.name, .writes = true, .edits = output->target.has_start};
        request->writes_rows |= output->target.has_start;
    }
    transaction->claims = claims;
    transaction->claim_count = count;
    return transaction_begin(transaction, error);
}

fw_status residents_not_found(struct span name, fw_error *error)
{
    return error_set(error, FW_NOT_FOUND, "no resident tensor is named %s", quote(name).text);
}

static fw_status resolve(struct request_input *input, struct name_claim *claim, fw_error *error)
{
    struct wire_tensor *wire = &input->wire;
    if (!claim->tensor)
        return residents_not_found(wire->name, error);
    const struct tensor_type *type = tensor_type(claim->tensor);
    if (wire->has_type && !tensor_type_equal(type, &wire->type))
        return tensor_type_mismatch(type, &wire->type, quote(wire->name).text, error);
    wire->type = *type;
    input->tensor = claim->tensor;
    claim->tensor = NULL;
    return FW_OK;
}

fw_status residents_resolve(struct request *request, fw_error *error)
{
    struct name_claim *claim = request->transaction.claims;
    for (size_t i = 0; i < request->input_count; i++) {
        if (is_resident(&request->inputs[i]))
            TRY(resolve(&request->inputs[i], claim++, error));
    }
    return FW_OK;
}

void residents_commit(struct request *request)
{
    for (size_t i = 0; i < request->output_count; i++) {
        struct name_claim *claim = request->outputs[i].claim;
        if (!claim)
            continue;
        if (claim->edits)
            tensor_release(request->results[i].tensor);
        else
            claim->tensor = request->results[i].tensor;
        request->results[i].tensor = NULL;
    }
    transaction_commit(&request->transaction);
}
