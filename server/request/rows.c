#include "server/request/rows.h"

#include "server/request/job.h"
#include "server/request/residents.h"

/* Nearly every reader leaves sooner, so a table is seldom copied. One that stays, such as a stalled
 * download, holds up the name for this long, and only once. */
#define PATIENCE_MS 250

/* With no room for a copy there is only waiting, which a stalled transfer does not outlast. This
 * counts from a request's arrival, so that the waits of a queue of writers do not add up. */
#define LONGEST_WAIT_NS (CONNECTION_STALL_MS * NS_PER_MS)

static struct tensor *table_of(const struct request_output *output)
{
    return output->claim->first_edit->tensor;
}

/* Checking. */

static uint64_t row_count(const struct tensor_type *type)
{
    return (uint64_t)type->shape.sizes[0];
}

static struct tensor_type one_row(struct tensor_type type)
{
    type.shape.sizes[0] = 1;
    return type;
}

static fw_status check_type(const struct tensor_type *rows, const struct tensor_type *table,
                            struct span name, fw_error *error)
{
    if (table->shape.rank == 0)
        return error_set(error, FW_INVALID_ARGUMENT, "%s has rank 0, and so no rows",
                         quote(name).text);
    if (rows->dtype != table->dtype)
        return error_set(error, FW_INVALID_ARGUMENT, "the output is %s, but %s is %s; use astype",
                         fw_dtype_name(rows->dtype), quote(name).text, fw_dtype_name(table->dtype));
    const struct tensor_type given = one_row(*rows);
    const struct tensor_type needed = one_row(*table);
    if (shape_equal(&given.shape, &needed.shape))
        return FW_OK;
    return error_set(
        error, FW_INVALID_ARGUMENT, "an output of shape %s is not rows of %s, which has shape %s%s",
        shape_print(&rows->shape).text, quote(name).text, shape_print(&table->shape).text,
        rows->shape.rank + 1 == table->shape.rank ? "; index one row with [None]" : "");
}

static fw_status check_fit(const struct request_output *output, fw_error *error)
{
    const struct span name = output->target.to.name;
    if (!table_of(output))
        return residents_not_found(name, error);
    const struct tensor_type *table = tensor_type(table_of(output));
    TRY(check_type(&output->wire.type, table, name, error));

    const uint64_t start = output->target.start;
    const uint64_t count = row_count(&output->wire.type);
    if (start <= row_count(table) && count <= row_count(table) - start)
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT,
                     "%ju %s from start %ju would pass the end of %s, which has %ju",
                     (uintmax_t)count, count == 1 ? "row" : "rows", (uintmax_t)start,
                     quote(name).text, (uintmax_t)row_count(table));
}

static uint64_t end_of(const struct request_output *output)
{
    return output->target.start + row_count(&output->wire.type);
}

static fw_status check_output(const struct request *request, size_t index, fw_error *error)
{
    const struct request_output *output = &request->outputs[index];
    TRY(check_fit(output, error));
    for (size_t i = 0; i < index; i++) {
        const struct request_output *other = &request->outputs[i];
        if (other->target.has_start && other->claim->first_edit == output->claim->first_edit &&
            MAX(other->target.start, output->target.start) < MIN(end_of(other), end_of(output)))
            return error_set(error, FW_INVALID_ARGUMENT, "its rows overlap those of into[%zu]", i);
    }
    return FW_OK;
}

/* Waiting for readers. */

static void begin_waiting(struct request *request)
{
    /* Or it would be one of its own readers. */
    for (size_t i = 0; i < request->input_count; i++) {
        tensor_release(request->inputs[i].tensor);
        request->inputs[i].tensor = NULL;
    }
    transaction_note_release(&request->transaction);

    request->patience_ends_ms = connection_now_ms(request->connection) + PATIENCE_MS;
    connection_set_alarm(request->connection, request->patience_ends_ms);
    if (transaction_has_readers(&request->transaction))
        transaction_await_readers(&request->transaction);
}

fw_status rows_check(struct request *request, fw_error *error)
{
    if (!request->writes_rows)
        return FW_OK;
    for (size_t i = 0; i < request->output_count; i++) {
        if (request->outputs[i].target.has_start && check_output(request, i, error) != FW_OK)
            return error_prefix(error, "into[%zu]: ", i);
    }
    begin_waiting(request);
    return FW_OK;
}

static bool needs_clone(const struct request_output *output)
{
    return output->target.has_start && name_claim_is_shared(output->claim);
}

static bool has_room_for_clones(const struct request *request)
{
    const struct engine *engine = request->connection->worker->server->engine;
    const struct account *account = request->account;
    size_t total_bytes = 0;
    for (size_t i = 0; i < request->output_count; i++) {
        const struct request_output *output = &request->outputs[i];
        if (needs_clone(output))
            total_bytes +=
                ROUND_UP(tensor_type_bytes(tensor_type(table_of(output))), PLAN_BUFFER_ALIGNMENT);
    }
    return tenant_counters(account->tenant).device_bytes_used + total_bytes <=
               account->quotas[QUOTA_DEVICE] &&
           engine_counters(engine).device_bytes_used + total_bytes <=
               engine_info(engine)->max_device_bytes;
}

bool rows_have_waited(const struct request *request)
{
    if (!request->writes_rows || !transaction_has_readers(&request->transaction))
        return true;
    if (connection_now_ms(request->connection) < request->patience_ends_ms)
        return false;
    return has_room_for_clones(request) || clock_now_ns() - request->arrival_ns >= LONGEST_WAIT_NS;
}

void rows_on_alarm(struct connection *connection)
{
    const uint64_t now_ms = connection_now_ms(connection);
    for (struct list *link = connection->requests.next; link != &connection->requests;) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        link = link->next;
        if (request->stage != STAGE_DRAINING)
            continue;
        /* Memory that is freed sends no word, so after its patience it keeps looking. */
        const uint64_t due_ms = request->patience_ends_ms;
        connection_set_alarm(connection, due_ms > now_ms ? due_ms : now_ms + PATIENCE_MS);
        request_advance(request);
    }
}

/* Writing. */

fw_status rows_clone_shared(struct request *request, fw_error *error)
{
    if (!request->writes_rows)
        return FW_OK;
    transaction_stop_awaiting(&request->transaction);
    for (size_t i = 0; i < request->output_count; i++) {
        if (needs_clone(&request->outputs[i]))
            TRY(job_clone(request, &request->outputs[i], error));
    }
    return FW_OK;
}

/* The commit then gives it to the name. */
static void adopt_clone(struct request_output *output)
{
    if (!output->table_copy.tensor)
        return;
    tensor_release(output->claim->tensor);
    output->claim->tensor = output->table_copy.tensor;
    output->table_copy.tensor = NULL;
}

fw_status rows_patch(struct request *request, fw_error *error)
{
    if (!request->writes_rows)
        return FW_OK;
    struct patch *patches = ARENA_NEW(&request->arena, struct patch, request->output_count);
    if (!patches)
        return error_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < request->output_count; i++) {
        struct request_output *output = &request->outputs[i];
        if (!output->target.has_start)
            continue;
        adopt_clone(output);
        const struct tensor_type row = one_row(output->wire.type);
        patches[count++] = (struct patch){
            .from = request->results[i].tensor,
            .to = table_of(output),
            .offset_bytes = output->target.start * tensor_type_bytes(&row),
        };
    }
    return job_patch(request, patches, count, error);
}
