/* A growing run of bytes or text. A zeroed buffer is empty and ready.
 *
 * Failure is sticky: once memory runs out, appends do nothing, so a writer checks `failed` once,
 * at the end. Unless `bytes` is NULL, a NUL follows whatever was last appended. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "common/macros.h"

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and returns where they go, or NULL. `size` is unchanged. */
char *buffer_reserve(struct buffer *buffer, size_t extra);

/* Inline, since packing a message is mostly appends of a few bytes. */
static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    const bool has_room = size < buffer->capacity - buffer->size && !buffer->failed;
    char *end = has_room ? buffer->bytes + buffer->size : buffer_reserve(buffer, size);
    if (!end)
        return;
    buffer->size += size;
    if (size > 0)
        memcpy(end, bytes, size);
    end[size] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Leaves the buffer empty and ready. */
void buffer_free(struct buffer *buffer);
