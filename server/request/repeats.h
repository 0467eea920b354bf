/* The calls that a connection has made lately, as they were read. Clients mostly make the same few
 * again with other data, and decoding is a third of the cost of a small one. A message that differs
 * from one of these only in its id and its tensors' bytes gets a copy of what was read before.
 *
 * A call here is a request's bytes from its method on. */
#pragma once

#include "common/error.h"
#include "common/list.h"

struct request;
struct repeat;

struct repeats {
    struct list list; /* Last used first. */
    size_t count;
};

void repeats_init(struct repeats *repeats);

/* They point to the connection's regions, so this must come before one is removed. */
void repeats_clear(struct repeats *repeats);

/* For an eval whose arguments have just been read. It may pass the call over. */
void repeats_add(struct repeats *repeats, const struct request *request, struct span call);

/* The one that `*call` starts with, or NULL. If found, `call->size` is cut to it. */
const struct repeat *repeats_find(struct repeats *repeats, struct span *call);

/* Does for the request what reading `call` would. */
fw_status repeats_read(const struct repeat *repeat, struct span call, struct request *request,
                       fw_error *error);
