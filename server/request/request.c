#include "server/request/request.h"

#include "server/accounts/footprint.h"
#include "server/request/download.h"
#include "server/request/job.h"
#include "server/request/residents.h"
#include "server/request/rows.h"
#include "server/request/upload.h"

#define MAX_SPARE_REQUESTS 256

/* The link that points to the request, or the null one where it would go. */
static struct request **link_to(struct connection *connection, uint32_t id)
{
    struct request **link = &connection->requests_by_id[id % CONNECTION_ID_BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next_by_id;
    return link;
}

struct request *request_find(struct connection *connection, uint32_t id)
{
    return *link_to(connection, id);
}

bool request_has_committed(const struct request *request)
{
    return request->stage == STAGE_PATCHING || request->stage == STAGE_STREAMING;
}

void request_hold(struct request *request, size_t size_bytes)
{
    request->held_bytes += size_bytes;
    request->connection->request_bytes += size_bytes;
}

static bool has_other_holder_of_plan(const struct request *request)
{
    const struct list *all = &request->connection->requests;
    for (const struct list *link = all->next; link != all; link = link->next) {
        const struct request *other = CONTAINER_OF(link, struct request, link);
        if (other != request && other->holds_plan && other->plan == request->plan)
            return true;
    }
    return false;
}

/* A small plan that was at hand is likely shared with other connections too. */
fw_status request_hold_plan(struct request *request, fw_error *error)
{
    const size_t size_bytes = request->plan->arena.size_bytes;
    if (request->planning_ns == 0 && size_bytes <= FOOTPRINT_ALLOWANCE_BYTES)
        return FW_OK;
    if (!has_other_holder_of_plan(request)) {
        TRY(footprint_check(request->connection, size_bytes, error));
        request->connection->request_bytes += size_bytes;
    }
    request->holds_plan = true;
    return FW_OK;
}

fw_status request_add_inputs(struct request *request, size_t count, fw_error *error)
{
    request->inputs = ARENA_NEW(&request->arena, struct request_input, count);
    if (!request->inputs)
        return error_no_memory(error);
    request->input_count = request->named_input_count = count;
    return FW_OK;
}

fw_status request_add_outputs(struct request *request, size_t count, fw_error *error)
{
    request->outputs = ARENA_NEW(&request->arena, struct request_output, count);
    request->results = ARENA_NEW(&request->arena, struct operand, count);
    if (!request->outputs || !request->results)
        return error_no_memory(error);
    request->output_count = count;
    return FW_OK;
}

/* Ending. */

static struct request *take_spare(struct worker *worker)
{
    worker->spare_count--;
    return LIST_SHIFT_ITEM(&worker->spare_requests, struct request, link);
}

static void free_one_spare(struct worker *worker)
{
    struct request *request = take_spare(worker);
    arena_free(&request->arena);
    free(request);
}

void request_free_spares(struct worker *worker)
{
    while (worker->spare_count > 0)
        free_one_spare(worker);
}

static void release_inputs(struct request *request)
{
    for (size_t i = 0; i < request->input_count; i++) {
        tensor_release(request->inputs[i].tensor);
        region_release(request->inputs[i].region);
    }
    request->input_count = 0;
    transaction_note_release(&request->transaction);
    request->connection->promised_bytes -= request->promised_bytes;
    request->promised_bytes = 0;
    block_release(request->reply_block);
    request->reply_block = NULL;
}

/* With many in flight, malloc's cache for the thread runs out, and its slow path is a tenth of the
 * cost of a small request. */
static void recycle(struct worker *worker, struct request *request)
{
    arena_reset(&request->arena);
    list_prepend(&worker->spare_requests, &request->link);
    if (++worker->spare_count > MAX_SPARE_REQUESTS)
        free_one_spare(worker);
}

static void destroy(struct request *request)
{
    struct connection *connection = request->connection;
    for (size_t i = 0; i < request->output_count; i++) {
        tensor_release(request->results[i].tensor);
        tensor_release(request->outputs[i].table_copy.tensor);
        region_release(request->outputs[i].region);
    }
    release_inputs(request); /* After the results, since that of a get is resident. */
    region_release(request->new_region);
    connection->regions.reserved_count -= request->reserves_region;
    upload_end(request);
    lane_release_plan(connection->worker->lane, request->plan);
    block_release(request->chunk_block);
    block_release(request->message_block);
    connection->request_bytes -= request->held_bytes;
    recycle(connection->worker, request);
    connection_touch(connection);
    connection_release(connection);
}

static bool has_no_jobs(const struct request *request)
{
    return list_is_empty(&request->jobs);
}

static void let_go(struct request *request)
{
    request->stage = STAGE_ENDED;
    transaction_end(&request->transaction);
    if (has_no_jobs(request))
        destroy(request);
    else
        job_cancel_all(request);
}

void request_end(struct request *request)
{
    struct connection *connection = request->connection;
    if (connection->receiving == request)
        connection->receiving = NULL;
    if (request->stage == STAGE_STREAMING)
        list_remove(&request->streaming_link);
    if (request->holds_plan && !has_other_holder_of_plan(request))
        connection->request_bytes -= request->plan->arena.size_bytes;
    list_remove(&request->planned_link);
    list_remove(&request->link);
    *link_to(connection, request->id) = request->next_by_id;
    connection->request_count--;

    if (request->stage == STAGE_PATCHING && !has_no_jobs(request))
        request->stage = STAGE_ORPHANED;
    else
        let_go(request);
}

void request_refuse(struct connection *connection, uint32_t id, const fw_error *error)
{
    counter_add(&connection->counters->requests_failed, 1);
    counter_add(&connection->worker->failures[error->status], 1);
    message_pack_failure(&connection->outbox.open, id, error);
    connection_touch(connection);
}

void request_fail(struct request *request, const fw_error *error)
{
    if (request->stage == STAGE_ORPHANED) {
        let_go(request);
        return;
    }
    /* Once the reply has promised chunks, only closing can say that they will not come. */
    if (request->stage == STAGE_STREAMING)
        connection_dismiss(request->connection, error);
    else
        request_refuse(request->connection, request->id, error);
    request_end(request);
}

void request_expire(struct request *request)
{
    fw_error error;
    error_format(&error, FW_DEADLINE_EXCEEDED, "the request passed its deadline of %ju ms",
                 (uintmax_t)request->timeout_ms);
    request_fail(request, &error);
}

/* The steps. */

/* Names are claimed as the last chunk arrives: no sooner, or a slow sender would hold up others,
 * and no later, or the connection's next request could overtake. */
static fw_status claim_names(struct request *request, fw_error *error)
{
    request->connection->receiving = NULL;
    request->arrival_ns = request->connection->read_ns;
    request->transaction.store = &request->account->store;
    request->transaction.shared_names = &request->account->names;
    request->transaction.max_names = request->account->quotas[QUOTA_NAMES];
    TRY(residents_claim(request, error));
    request_hold(request, request->arena.size_bytes);
    return FW_OK;
}

static fw_status plan(struct request *request, fw_error *error)
{
    TRY(residents_resolve(request, error));
    return request->method->plan ? request->method->plan(request, error) : FW_OK;
}

static fw_status run(struct request *request, fw_error *error)
{
    return request->method->run ? request->method->run(request, error) : FW_OK;
}

static fw_status commit_and_reply(struct request *request, fw_error *error)
{
    struct buffer *out = &request->connection->outbox.open;
    const size_t start = out->size;
    residents_commit(request);
    message_pack_result(out, request->id);
    if (request->method->reply(request, out, error) != FW_OK) {
        out->size = start;
        return error->status;
    }
    transaction_end(&request->transaction);
    release_inputs(request);
    list_append(&request->connection->streaming, &request->streaming_link);
    connection_renew_patience(request->connection);
    connection_touch(request->connection);
    return FW_OK;
}

static bool has_all_chunks(const struct request *request)
{
    return request->due_bytes == 0;
}

static bool has_all_inputs(const struct request *request)
{
    return has_no_jobs(request) && transaction_has_read(&request->transaction);
}

static bool may_use_plan(const struct request *request)
{
    return has_no_jobs(request) && list_is_empty(&request->planned_link);
}

static bool has_its_turn(const struct request *request)
{
    return has_no_jobs(request) && transaction_can_commit(&request->transaction);
}

/* What each stage waits for, and the step that then leads to the next. */
static const struct {
    bool (*is_over)(const struct request *request);
    fw_status (*step)(struct request *request, fw_error *error);
} stages[STAGE_STREAMING] = {
    [STAGE_QUEUED] = {upload_can_begin, upload_begin},
    [STAGE_RECEIVING] = {has_all_chunks, claim_names},
    [STAGE_RESOLVING] = {has_all_inputs, plan},
    [STAGE_PLANNING] = {may_use_plan, run},
    [STAGE_RUNNING] = {has_its_turn, rows_check},
    [STAGE_DRAINING] = {rows_have_waited, rows_clone_shared},
    [STAGE_CLONING] = {has_no_jobs, rows_patch},
    [STAGE_PATCHING] = {has_no_jobs, commit_and_reply},
};

static void commit_orphan(struct request *request)
{
    residents_commit(request);
    let_go(request);
}

void request_advance(struct request *request)
{
    for (; request->stage < STAGE_STREAMING; request->stage++) {
        fw_error error;
        if (!stages[request->stage].is_over(request))
            return;
        if (stages[request->stage].step(request, &error) != FW_OK) {
            request_fail(request, &error);
            return;
        }
    }
    if (request->stage == STAGE_STREAMING && !download_has_more(request))
        request_end(request);
    else if (request->stage == STAGE_ORPHANED && has_no_jobs(request))
        commit_orphan(request);
    else if (request->stage == STAGE_ENDED && has_no_jobs(request))
        destroy(request);
}

/* Starting. */

static void enrol(struct request *request)
{
    struct connection *connection = request->connection;
    list_init(&request->planned_link);
    list_init(&request->jobs);
    list_init(&request->spare_jobs);
    list_append(&connection->requests, &request->link);
    *link_to(connection, request->id) = request;
    connection->request_count++;
    connection->references++;
    connection->receiving = request;
}

static fw_status read_arguments(struct request *request, const struct call *call, fw_error *error)
{
    if (call->repeat)
        return repeats_read(call->repeat, call->bytes, request, error);
    TRY(call->method->read(request, call->arguments, error));
    if (call->method->is_repeated)
        repeats_add(&request->connection->repeats, request, call->bytes);
    return FW_OK;
}

static void begin(struct request *request, const struct call *call)
{
    fw_error error;
    if (read_arguments(request, call, &error) != FW_OK) {
        request_fail(request, &error);
    } else if (request->timeout_ms == 0) {
        request_expire(request);
    } else {
        request->deadline_ms = connection_now_ms(request->connection) + request->timeout_ms;
        connection_set_alarm(request->connection, request->deadline_ms);
        upload_expect(request);
        request_advance(request);
    }
}

fw_status request_start(struct connection *connection, const struct call *call, fw_error *error)
{
    struct worker *worker = connection->worker;
    struct request *request =
        worker->spare_count > 0 ? take_spare(worker) : calloc(1, sizeof *request);
    if (!request)
        return error_no_memory(error);
    *request = (struct request){
        .connection = connection,
        .account = connection->member.account,
        .method = call->method,
        .id = call->id,
        .timeout_ms = REQUEST_DEFAULT_TIMEOUT_MS,
        .arena = request->arena,
        .message_block = block_retain(connection->inbox.block),
        .transaction.private_names = &connection->names,
        .transaction.mailbox = &worker->mailbox,
    };
    request_hold(request, sizeof *request);
    enrol(request);
    begin(request, call);
    return FW_OK;
}
