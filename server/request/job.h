/* A request's task on the lane. When it completes, the request advances or fails. Each function
 * takes what the lane's function of the same name does. */
#pragma once

#include "server/request/request.h"

/* Fills `request->plan` from `request->program`. */
fw_status job_plan(struct request *request, fw_error *error);

/* Fills `request->results`. */
fw_status job_run(struct request *request, const struct operand *inputs, fw_error *error);

/* Fills `request->new_region` with `request->alloc_bytes`. */
fw_status job_share(struct request *request, fw_error *error);

/* Unless it is NULL, `block` holds the bytes of an upload, and is retained until they are read. */
fw_status job_transfer(struct request *request, struct transfer transfer, struct block *block,
                       fw_error *error);

/* Fills `output->table_copy`. */
fw_status job_clone(struct request *request, struct request_output *output, fw_error *error);

fw_status job_patch(struct request *request, const struct patch *patches, size_t count,
                    fw_error *error);

void job_cancel_all(struct request *request);
