/* Borrowed bytes. They have no terminator and, coming from a client, may hold anything. */
#pragma once

#include <stdbool.h>
#include <string.h>

struct span {
    const char *bytes;
    size_t size;
};

static inline struct span span_of(const char *string)
{
    return (struct span){string, strlen(string)};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static inline bool span_is(struct span span, const char *string)
{
    /* Most strings that are tried differ at once, so measuring them first would be wasted. */
    size_t same = 0;
    while (same < span.size && string[same] && string[same] == span.bytes[same])
        same++;
    return same == span.size && !string[same];
}
