/* The methods that a client can call. */
#pragma once

#include "server/request/request.h"

/* Each row is a `struct method`, named method_NAME and defined in server/methods/. */
#define METHOD_TABLE(ROW) \
    ROW(eval)             \
    ROW(prepare)          \
    ROW(put)              \
    ROW(get)              \
    ROW(drop)             \
    ROW(list)             \
    ROW(alloc)            \
    ROW(free)             \
    ROW(hello)            \
    ROW(functions)        \
    ROW(stats)

#define ROW(name) extern const struct method method_##name;
METHOD_TABLE(ROW)
#undef ROW

fw_status methods_find(struct span name, const struct method **method, fw_error *error);

/* Steps and parts of steps that several methods share. */
fw_status methods_read_nothing(struct request *request, const msgpack_object *arguments,
                               fw_error *error);
fw_status methods_reply_nothing(struct request *request, struct buffer *out, fw_error *error);

/* Finds an input's bytes if they are in a region. Refuses one that does not say where they are. */
fw_status methods_locate_input(const struct request *request, struct request_input *input,
                               fw_error *error);

/* `deadline_ms` is a VALUE_UNSIGNED, or NULL. */
void methods_set_timeout(struct request *request, const msgpack_object *deadline_ms);
