/* The limits of the wire. Those of one expression are in common/program.h. */
#pragma once

#include "common/macros.h"

#define PROTOCOL_VERSION 1

#define WIRE_MAX_MESSAGE_BYTES (256 * MIB)
#define WIRE_MAX_STRANGER_BYTES (4 * KIB) /* Of a message before authentication. */

/* Unpacking takes 24 bytes for each value, so this bounds it at 48 MiB a message. */
#define WIRE_MAX_VALUES ((size_t)1 << 21)

/* The deepest that msgpack-c unpacks. */
#define WIRE_MAX_DEPTH 32

#define WIRE_MAX_IN_FLIGHT 1024
#define WIRE_MAX_REGIONS 256
#define WIRE_MAX_UNSENT_BYTES (256 * MIB)

#define WIRE_REGION_ALIGNMENT 16

/* What our senders put in one chunk. Receivers take any size that fits in a message. */
#define WIRE_CHUNK_BYTES MIB
