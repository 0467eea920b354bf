#include "common/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra > SIZE_MAX / 4 - buffer->size)
        buffer->failed = true;
    if (buffer->failed)
        return NULL;

    const size_t needed = buffer->size + extra + 1;
    if (needed > buffer->capacity) {
        const size_t capacity = MAX(needed, MAX(2 * buffer->capacity, FIRST_CAPACITY));
        char *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) {
            buffer->failed = true;
            return NULL;
        }
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->size;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    /* A first try into the space at hand saves formatting most text twice. */
    for (size_t room = 0; buffer_reserve(buffer, room);) {
        const size_t available = buffer->capacity - buffer->size;
        va_list copy;
        va_copy(copy, arguments);
        room = (size_t)vsnprintf(buffer->bytes + buffer->size, available, format, copy);
        va_end(copy);
        if (room < available) {
            buffer->size += room;
            return;
        }
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
