/* How outputs travel back, within the limits on a message and on a connection's unsent bytes. */
#pragma once

#include "server/request/request.h"

/* Chooses a carrier for each output, whose type must be set, and gives host memory to the results
 * of those that go in the reply or in a region. A reply that would not fit is refused here, before
 * any work. */
fw_status reply_reserve(struct request *request, fw_error *error);

void reply_pack_output(struct request *request, size_t index);

/* For a reply whose size shows only once it is packed: the outbox's last `size_bytes`. */
fw_status reply_check_packed(const struct request *request, size_t size_bytes, fw_error *error);
