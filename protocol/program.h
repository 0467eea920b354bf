/* Literals and graphs on the wire. What is read borrows from the message and from `arena`. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/program.h"
#include "protocol/fields.h"

/* False unless `value` is a bool, an integer or a float. */
bool wire_number_read(const msgpack_object *value, struct literal *number);

void wire_literal_pack(struct buffer *out, const struct literal *literal);

/* These two concern the program's nodes and outputs, and leave its inputs to the caller. */
fw_status wire_graph_read(const msgpack_object *value, struct arena *arena, struct program *program,
                          fw_error *error);
void wire_graph_pack(struct buffer *out, const struct program *program);

/* Refuses a `count` of `what`, such as "nodes", that is over one of the program's limits. */
fw_status wire_check_count(size_t count, size_t limit, const char *what, fw_error *error);
