/* Tensors on the wire, the `into` entries that say where outputs go, and chunks.
 *
 * What is read borrows from the message. What is packed stops short of the payload, which comes
 * last, so that the caller can send it from where it lies. */
#pragma once

#include "common/buffer.h"
#include "common/dtype.h"
#include "protocol/fields.h"

enum carrier {
    CARRIER_NONE,
    CARRIER_DATA,
    CARRIER_CHUNKED,
    CARRIER_NAME,
    CARRIER_REGION,
};

struct wire_place {
    uint64_t region;
    uint64_t offset_bytes; /* A multiple of WIRE_REGION_ALIGNMENT. */
};

struct wire_tensor {
    enum carrier carrier;
    bool has_type; /* Only a name can go without; in results it has one. */
    struct tensor_type type;
    struct span data; /* As many bytes as `type` needs. */
    struct span name;
    struct wire_place place;
};

fw_status wire_tensor_read(const msgpack_object *value, struct wire_tensor *tensor,
                           fw_error *error);

/* With CARRIER_DATA the caller follows with the bytes that `type` needs; `data` is not used. */
void wire_tensor_pack(struct buffer *out, const struct wire_tensor *tensor);

struct wire_target {
    /* A name, a place in a region, or no carrier to send the output back. If it has a type, the
     * output must have that. */
    struct wire_tensor to;
    bool add;
    bool has_start; /* The output replaces the name's rows from `start` on, and no others. */
    uint64_t start;
};

fw_status wire_target_read(const msgpack_object *value, struct wire_target *target,
                           fw_error *error);
void wire_target_pack(struct buffer *out, const struct wire_target *target);

struct wire_chunk {
    uint32_t id;
    struct span input; /* Empty in a chunk of an output. */
    uint32_t output;
    struct span data;
};

/* Reads the arguments of a `chunk` notification. */
fw_status wire_chunk_read(const msgpack_object *arguments, struct wire_chunk *chunk,
                          fw_error *error);

/* Packs the whole notification, for the caller to follow with the `data.size` bytes. */
void wire_chunk_pack(struct buffer *out, const struct wire_chunk *chunk);
