/* MessagePack values appended to a buffer. Check the buffer's `failed` once, at the end. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "common/span.h"

void pack_nil(struct buffer *out);
void pack_bool(struct buffer *out, bool value);
void pack_integer(struct buffer *out, int64_t value);
void pack_unsigned(struct buffer *out, uint64_t value);
void pack_double(struct buffer *out, double value);

/* As a str, or as a bin if it is not UTF-8, which a strict decoder would refuse. */
void pack_text(struct buffer *out, struct span text);
void pack_string(struct buffer *out, const char *string);

/* A literal of fewer than 32 ASCII characters, which needs neither measuring nor checking. */
#define PACK_KEY(out, literal) pack_key(out, (struct span){"" literal, sizeof(literal) - 1})

static inline void pack_key(struct buffer *out, struct span key)
{
    buffer_append(out, &(char){(char)(0xa0 | key.size)}, 1);
    buffer_append(out, key.bytes, key.size);
}

/* Headers only: the caller follows with the bytes, the items, or the keys and values. */
void pack_bin_header(struct buffer *out, size_t size_bytes);
void pack_array(struct buffer *out, size_t count);
void pack_map(struct buffer *out, size_t count);
