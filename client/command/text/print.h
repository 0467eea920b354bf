/* Results for people to read. Write errors are left on the stream. */
#pragma once

#include <stdio.h>

#include "client/include/fusewire.h"

/* Has a terminal's current line written over. */
#define PRINT_CLEAR_LINE "\r\033[K"

/* Laid out as NumPy does it: in columns, wrapped, and with a large tensor's long axes elided. */
void print_tensor(FILE *out, const fw_tensor *tensor);

/* float32[1024,3]. Returns the columns that it took. */
int print_type(FILE *out, const fw_tensor *tensor);

/* 12 B, 1.5 KiB */
void print_size(FILE *out, uint64_t size_bytes);

/* Someone else's text, with control characters and invalid UTF-8 shown as "?". Returns the
 * columns that it took. */
int print_text(FILE *out, const char *text);

/* The same for text that has NULs of its own before its terminator. */
int print_bytes(FILE *out, const char *text, size_t size);

/* If `message` starts with "line L, column C: ", shows that line with a caret under the place.
 * Returns whether it did. */
bool print_place(FILE *out, const char *expression, const char *message);
