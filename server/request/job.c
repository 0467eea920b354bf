#include "server/request/job.h"

/* What an upload counts for beyond its bytes, so that tiny chunks also meet back-pressure. */
#define UPLOAD_OVERHEAD_BYTES (4 * KIB)

struct job {
    struct list link;
    struct request *request;
    struct task *task;
    struct block *block;
    size_t upload_bytes;
    struct span cloned_name;
};

static void on_done(void *context, const fw_error *error)
{
    struct job *job = context;
    struct request *request = job->request;
    struct connection *connection = request->connection;
    if (request->stage <= STAGE_RUNNING)
        request->device_ns = task_device_ns(job->task);
    connection->upload_bytes -= job->upload_bytes;
    connection_touch(connection);
    block_release(job->block);
    list_remove(&job->link);
    list_append(&request->spare_jobs, &job->link);

    if (!error && request->stage == STAGE_PLANNING) {
        list_append(&connection->planned, &request->planned_link);
        return;
    }
    if (!error || request->stage == STAGE_ENDED) {
        request_advance(request);
        return;
    }
    fw_error failure = *error;
    if (job->cloned_name.size > 0)
        error_prefix(&failure, "%s must be copied, since another name or a reader holds it: ",
                     quote(job->cloned_name).text);
    if (engine_is_lost(connection->worker->server->engine))
        failure.status = FW_UNAVAILABLE;
    request_fail(request, &failure);
}

static fw_status create(struct request *request, struct job **job, fw_error *error)
{
    *job = list_is_empty(&request->spare_jobs)
               ? ARENA_NEW(&request->arena, struct job, 1)
               : LIST_SHIFT_ITEM(&request->spare_jobs, struct job, link);
    if (!*job)
        return error_no_memory(error);
    **job = (struct job){.request = request};
    return FW_OK;
}

static struct lane *lane_of(const struct request *request)
{
    return request->connection->worker->lane;
}

static struct completion completion_of(struct job *job)
{
    return (struct completion){on_done, job, job->request->account->tenant,
                               job->request->connection->number};
}

static fw_status await(struct job *job, struct task *task, fw_error *error)
{
    if (!task)
        return error_no_memory(error);
    job->task = task;
    list_append(&job->request->jobs, &job->link);
    job->request->connection->worker->changed_tasks++;
    return FW_OK;
}

fw_status job_plan(struct request *request, fw_error *error)
{
    struct job *job;
    TRY(create(request, &job, error));
    struct task *task =
        lane_plan(lane_of(request), &request->program, &request->plan, completion_of(job));
    return await(job, task, error);
}

fw_status job_run(struct request *request, const struct operand *inputs, fw_error *error)
{
    struct job *job;
    TRY(create(request, &job, error));
    struct task *task =
        lane_run(lane_of(request), request->plan, inputs, request->results, completion_of(job));
    return await(job, task, error);
}

fw_status job_share(struct request *request, fw_error *error)
{
    struct job *job;
    TRY(create(request, &job, error));
    struct task *task = lane_share(lane_of(request), request->alloc_bytes, &request->new_region,
                                   completion_of(job));
    return await(job, task, error);
}

fw_status job_transfer(struct request *request, struct transfer transfer, struct block *block,
                       fw_error *error)
{
    if (transfer.size_bytes == 0)
        return FW_OK;
    struct job *job;
    TRY(create(request, &job, error));
    TRY(await(job, lane_transfer(lane_of(request), transfer, completion_of(job)), error));
    job->block = block_retain(block);
    job->upload_bytes = block ? transfer.size_bytes + UPLOAD_OVERHEAD_BYTES : 0;
    request->connection->upload_bytes += job->upload_bytes;
    return FW_OK;
}

fw_status job_clone(struct request *request, struct request_output *output, fw_error *error)
{
    struct job *job;
    TRY(create(request, &job, error));
    job->cloned_name = output->claim->name;
    struct task *task = lane_clone(lane_of(request), output->claim->tensor, &output->table_copy,
                                   completion_of(job));
    return await(job, task, error);
}

fw_status job_patch(struct request *request, const struct patch *patches, size_t count,
                    fw_error *error)
{
    struct job *job;
    TRY(create(request, &job, error));
    return await(job, lane_patch(lane_of(request), patches, count, completion_of(job)), error);
}

void job_cancel_all(struct request *request)
{
    for (struct list *link = request->jobs.next; link != &request->jobs; link = link->next)
        task_cancel(CONTAINER_OF(link, struct job, link)->task);
    request->connection->worker->changed_tasks++;
}
