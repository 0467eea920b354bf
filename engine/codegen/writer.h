/* Writes a kernel's body as indented lines, and its argument struct as the body asks for members.
 * Failure is sticky, and checked once at the end. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/dtype.h"

struct writer {
    struct buffer body;
    int depth;

    bool is_wide;            /* Whether an Index takes 64 bits. */
    struct buffer members;   /* The struct's declarations. */
    struct buffer arguments; /* Its bytes. */
    const char **names;
    size_t name_count;

    struct arena scratch;
};

bool writer_failed(const struct writer *writer);
void writer_free(struct writer *writer);

/* A string that lasts as long as the writer. */
const char *writer_format(struct writer *writer, const char *format, ...) PRINTF_LIKE(2);

void writer_line(struct writer *writer, const char *format, ...) PRINTF_LIKE(2);

/* Ends a paragraph, if one has begun. */
void writer_gap(struct writer *writer);

/* The line, then a brace that writer_close matches. */
void writer_open(struct writer *writer, const char *format, ...) PRINTF_LIKE(2);
void writer_close(struct writer *writer);

/* Adds to the last line. */
void writer_end_with(struct writer *writer, const char *ending);

/* Each adds a member, unless the struct has one of that name, and returns how the body spells it.
 * Pointers must come before all else; step_bind fills them in. */
const char *writer_pointer(struct writer *writer, const char *target_type, const char *name);
const char *writer_number(struct writer *writer, const char *type, const char *name,
                          const void *value, size_t size_bytes);
const char *writer_struct(struct writer *writer, const char *type, const char *name,
                          const uint64_t *fields, size_t count);
const char *writer_index(struct writer *writer, const char *name, int64_t value);
const char *writer_divisor(struct writer *writer, const char *name, int64_t divisor);

/* Pads the arguments as the compiler pads the struct. */
void writer_end_arguments(struct writer *writer);
