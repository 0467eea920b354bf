/* A request's dealings with the store: its named inputs are reads, and its targets writes. */
#pragma once

#include "server/request/request.h"

fw_status residents_claim(struct request *request, fw_error *error);

/* Once the transaction has read: gives each resident input its tensor and type. */
fw_status residents_resolve(struct request *request, fw_error *error);

fw_status residents_not_found(struct span name, fw_error *error);

/* Once it can commit, and has written any rows: each other target takes its result's tensor, or is
 * dropped if that has none. */
void residents_commit(struct request *request);
