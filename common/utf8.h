#pragma once

#include "common/span.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the byte order mark that the string starts with, or 0. */
size_t utf8_mark_bytes(const char *string);

/* The length of the well-formed character at `bytes`, or 0. `available` is at least 1. */
size_t utf8_character_length(const char *bytes, size_t available);

bool utf8_is_valid(struct span text);
