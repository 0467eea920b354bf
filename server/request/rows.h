/* Outputs that overwrite some rows of a resident tensor, the table.
 *
 * They are computed like any other. Then, at the request's turn and while later claims on its names
 * wait, come the steps below. Only the last changes anything, so the request commits as it begins.
 * All do nothing for a request that writes no rows. */
#pragma once

#include "server/request/request.h"

/* Refuses rows that do not fit their tables, and starts to wait for the tables' earlier readers. */
fw_status rows_check(struct request *request, fw_error *error);

/* True once the readers have left, or it is better to copy the tables than to wait on. */
bool rows_have_waited(const struct request *request);

/* Copies the tables that others still hold. They keep the originals. */
fw_status rows_clone_shared(struct request *request, fw_error *error);

fw_status rows_patch(struct request *request, fw_error *error);

/* Has the connection's requests that wait for readers look at the time. */
void rows_on_alarm(struct connection *connection);
