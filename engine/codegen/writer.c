#include "engine/codegen/writer.h"

#include <stdio.h>

#define INDENT 4

bool writer_failed(const struct writer *writer)
{
    return writer->body.failed || writer->members.failed || writer->arguments.failed;
}

void writer_free(struct writer *writer)
{
    buffer_free(&writer->body);
    buffer_free(&writer->members);
    buffer_free(&writer->arguments);
    arena_free(&writer->scratch);
}

const char *writer_format(struct writer *writer, const char *format, ...)
{
    /* The end of the body serves as a pad, and is then taken back. */
    struct buffer *pad = &writer->body;
    const size_t start = pad->size;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(pad, format, arguments);
    va_end(arguments);
    if (pad->failed)
        return "";

    const char *text = arena_copy(&writer->scratch, pad->bytes + start, pad->size - start + 1, 1);
    pad->size = start;
    pad->bytes[start] = '\0';
    pad->failed = !text;
    return text ? text : "";
}

static void write_line(struct writer *writer, const char *ending, const char *format,
                       va_list arguments)
{
    for (int i = 0; i < writer->depth; i++)
        buffer_append(&writer->body, "    ", INDENT);
    buffer_vprintf(&writer->body, format, arguments);
    buffer_append(&writer->body, ending, strlen(ending));
}

void writer_line(struct writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(writer, "\n", format, arguments);
    va_end(arguments);
}

void writer_gap(struct writer *writer)
{
    const struct buffer *body = &writer->body;
    if (body->size >= 2 && !strchr("{\n", body->bytes[body->size - 2]))
        buffer_append(&writer->body, "\n", 1);
}

void writer_open(struct writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(writer, " {\n", format, arguments);
    va_end(arguments);
    writer->depth++;
}

void writer_close(struct writer *writer)
{
    writer->depth--;
    writer_line(writer, "}");
}

void writer_end_with(struct writer *writer, const char *ending)
{
    if (!writer->body.failed)
        writer->body.size--;
    buffer_printf(&writer->body, "%s\n", ending);
}

static void align_arguments(struct writer *writer, size_t alignment)
{
    static const char zeros[sizeof(uint64_t)];
    const size_t size = writer->arguments.size;
    buffer_append(&writer->arguments, zeros, ROUND_UP(size, alignment) - size);
}

/* A member is `count` numbers of one size. `type` ends in a space or a star. */
static const char *add_member(struct writer *writer, const char *type, const char *name,
                              const void *numbers, size_t number_bytes, size_t count)
{
    for (size_t i = 0; i < writer->name_count; i++)
        if (strcmp(writer->names[i] + strlen("args."), name) == 0)
            return writer->names[i];

    const char *spelled = writer_format(writer, "args.%s", name);
    const char **names =
        arena_grow(&writer->scratch, writer->names, writer->name_count, sizeof *names);
    writer->members.failed |= !names;
    if (writer_failed(writer))
        return "";
    writer->names = names;
    names[writer->name_count++] = spelled;

    buffer_printf(&writer->members, "    %s%s;\n", type, name);
    align_arguments(writer, number_bytes);
    buffer_append(&writer->arguments, numbers, number_bytes * count);
    return spelled;
}

const char *writer_pointer(struct writer *writer, const char *target_type, const char *name)
{
    const void *unbound = NULL;
    return add_member(writer, writer_format(writer, "%s *", target_type), name, &unbound,
                      sizeof unbound, 1);
}

const char *writer_number(struct writer *writer, const char *type, const char *name,
                          const void *value, size_t size_bytes)
{
    return add_member(writer, writer_format(writer, "%s ", type), name, value, size_bytes, 1);
}

const char *writer_struct(struct writer *writer, const char *type, const char *name,
                          const uint64_t *fields, size_t count)
{
    return add_member(writer, writer_format(writer, "%s ", type), name, fields, sizeof *fields,
                      count);
}

/* An Index is unsigned, so a negative stride wraps, and the sum that it is part of wraps back. */
static const char *add_indexes(struct writer *writer, const char *type, const char *name,
                               const uint64_t *values, size_t count)
{
    if (writer->is_wide)
        return add_member(writer, type, name, values, sizeof *values, count);
    uint32_t narrow[3];
    for (size_t i = 0; i < count; i++)
        narrow[i] = (uint32_t)values[i];
    return add_member(writer, type, name, narrow, sizeof *narrow, count);
}

const char *writer_index(struct writer *writer, const char *name, int64_t value)
{
    return add_indexes(writer, "Index ", name, &(uint64_t){(uint64_t)value}, 1);
}

/* Granlund and Montgomery's method. The multiplier's top bit is left out; Divisor adds it back. */
const char *writer_divisor(struct writer *writer, const char *name, int64_t divisor)
{
    const uint64_t value = (uint64_t)divisor;
    const uint64_t shift = value > 1 ? 64 - (uint64_t)__builtin_clzll(value - 1) : 0;
    const unsigned __int128 excess = (UINT64_C(1) << shift) - value;
    const uint64_t multiplier = (uint64_t)((excess << (writer->is_wide ? 64 : 32)) / value) + 1;
    return add_indexes(writer, "Divisor<Index> ", name, (uint64_t[]){value, multiplier, shift}, 3);
}

void writer_end_arguments(struct writer *writer)
{
    align_arguments(writer, sizeof(void *));
}
