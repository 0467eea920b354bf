/* The host memory that a connection holds, against its account's quota and the daemon's limit. */
#pragma once

#include "server/connection/connection.h"

/* A connection may always hold this much, so that nobody can keep out another's small requests. */
#define FOOTPRINT_ALLOWANCE_BYTES (256 * KIB)

bool footprint_has_room(const struct connection *connection, size_t more_bytes);

/* The same, with an error that names what is full. */
fw_status footprint_check(const struct connection *connection, size_t more_bytes, fw_error *error);

/* Lets other connections see what this one holds now. */
void footprint_settle(struct connection *connection);

/* Takes that back, before the connection leaves its account. */
void footprint_withdraw(struct connection *connection);
