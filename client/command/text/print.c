#include "client/command/text/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <wchar.h>

#include "client/command/files/array.h"
#include "client/command/text/element.h"
#include "common/utf8.h"

/* NumPy's defaults. */
#define LINE_WIDTH 75
#define ELIDE_ABOVE 1000
#define EDGE_ITEMS INT64_C(3)

/* Of a long line of an expression, the characters shown on each side of the place. */
#define CONTEXT_CHARACTERS 60

/* The daemon does not count it as a column. */

struct table {
    FILE *out;
    const fw_tensor *tensor;
    bool elide;
    int whole_width, fraction_width; /* A fraction starts at the point or the exponent. */
    int column;
};

struct cell {
    struct element_text printed;
    int whole_width, fraction_width;
};

static struct cell cell_at(const struct table *table, size_t index)
{
    struct cell cell = {.printed = element_print(table->tensor, index)};
    char *text = cell.printed.text;
    char *fraction = text + strcspn(text, table->tensor->dtype == FW_BOOL ? "" : ".e");
    if (strcmp(fraction, ".0") == 0)
        fraction[1] = '\0';
    cell.whole_width = (int)(fraction - text);
    cell.fraction_width = (int)strlen(fraction);
    return cell;
}

static int64_t next_shown(const struct table *table, int axis, int64_t i)
{
    const int64_t size = table->tensor->shape[axis];
    const bool skips = table->elide && size > 2 * EDGE_ITEMS && i + 1 == EDGE_ITEMS;
    return skips ? size - EDGE_ITEMS : i + 1;
}

/* `block` is the position in C order among the axes before `axis`. */
static void measure_block(struct table *table, int axis, int64_t block)
{
    if (axis == table->tensor->rank) {
        const struct cell cell = cell_at(table, (size_t)block);
        table->whole_width = MAX(table->whole_width, cell.whole_width);
        table->fraction_width = MAX(table->fraction_width, cell.fraction_width);
        return;
    }
    const int64_t size = table->tensor->shape[axis];
    for (int64_t i = 0; i < size; i = next_shown(table, axis, i))
        measure_block(table, axis + 1, block * size + i);
}

/* Moves on to the next item of `axis`, which is `width` wide if it is an element. */
static void print_gap(struct table *table, int axis, int width)
{
    const int rank = table->tensor->rank;
    if (axis == rank - 1 && table->column + 1 + width <= LINE_WIDTH - rank) {
        table->column += fprintf(table->out, " ");
        return;
    }
    for (int i = 0; i < MAX(rank - 1 - axis, 1); i++)
        fputc('\n', table->out);
    table->column = fprintf(table->out, "%*s", axis + 1, "");
}

static void print_block(struct table *table, int axis, int64_t block)
{
    if (axis == table->tensor->rank) {
        const struct cell cell = cell_at(table, (size_t)block);
        table->column += fprintf(table->out, "%*s%-*s", table->whole_width - cell.whole_width, "",
                                 cell.whole_width + table->fraction_width, cell.printed.text);
        return;
    }
    const int64_t size = table->tensor->shape[axis];
    table->column += fprintf(table->out, "[");
    for (int64_t i = 0, previous = -1; i < size; previous = i, i = next_shown(table, axis, i)) {
        if (i > previous + 1) {
            print_gap(table, axis, (int)strlen("..."));
            table->column += fprintf(table->out, "...");
        }
        if (i > 0)
            print_gap(table, axis, table->whole_width + table->fraction_width);
        print_block(table, axis + 1, block * size + i);
    }
    fputc(']', table->out);
}

void print_tensor(FILE *out, const fw_tensor *tensor)
{
    const size_t count = array_count(tensor);
    if (tensor->rank == 0 || count == 0) {
        fprintf(out, "%s\n", count == 0 ? "[]" : element_print(tensor, 0).text);
        return;
    }
    struct table table = {.out = out, .tensor = tensor, .elide = count > ELIDE_ABOVE};
    if (tensor->dtype == FW_BOOL)
        table.whole_width = (int)strlen("False");
    measure_block(&table, 0, 0);
    print_block(&table, 0, 0);
    fputc('\n', out);
}

int print_type(FILE *out, const fw_tensor *tensor)
{
    int width = fprintf(out, "%s[", fw_dtype_name(tensor->dtype));
    for (int i = 0; i < tensor->rank; i++)
        width += fprintf(out, "%s%" PRId64, i > 0 ? "," : "", tensor->shape[i]);
    return width + fprintf(out, "]");
}

void print_size(FILE *out, uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    double size = (double)size_bytes;
    for (; size >= KIB; unit++)
        size /= KIB;
    fprintf(out, "%.*f %s", unit > 0, size, units[unit]);
}

/* Prints the character at `*text` and steps over it. Returns the columns that it took. */
static int print_character(FILE *out, const char **text)
{
    wchar_t character = 0;
    const size_t length = mbrtowc(&character, *text, MB_CUR_MAX, &(mbstate_t){0});
    const bool valid = length > 0 && length <= MB_CUR_MAX;
    const int width = valid ? wcwidth(character) : -1;
    if (width >= 0)
        fwrite(*text, 1, length, out);
    else
        fputc(character == L'\t' ? ' ' : '?', out);
    *text += valid ? length : 1;
    return width >= 0 ? width : 1;
}

int print_bytes(FILE *out, const char *text, size_t size)
{
    int width = 0;
    for (size_t done = 0; done < size;) {
        const char *next = text + done;
        width += print_character(out, &next);
        done = (size_t)(next - text);
    }
    return width;
}

int print_text(FILE *out, const char *text)
{
    return print_bytes(out, text, strlen(text));
}

/* Reads a word and the positive number after it. */
static bool take_number(const char **text, const char *word, long *number)
{
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    char *end;
    *number = strtol(*text + strlen(word), &end, 10);
    *text = end;
    return *number > 0;
}

static const char *skip_characters(const char *text, const char *end, long count)
{
    for (; count > 0 && text < end; count--) {
        do
            text++;
        while ((*text & 0xc0) == 0x80);
    }
    return text;
}

static const char *find_line(const char *text, long line)
{
    text += utf8_mark_bytes(text);
    for (; line > 1; line--) {
        text += strcspn(text, "\r\n");
        if (!*text)
            return NULL;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : 1;
    }
    return text;
}

bool print_place(FILE *out, const char *expression, const char *message)
{
    long line;
    long column;
    if (!take_number(&message, "line ", &line) || !take_number(&message, ", column ", &column))
        return false;
    const char *start = find_line(expression, line);
    if (!start)
        return false;
    const char *end = start + strcspn(start, "\r\n");
    const char *next = skip_characters(start, end, column - 1 - CONTEXT_CHARACTERS);
    const char *place = skip_characters(start, end, column - 1);
    const char *last = skip_characters(place, end, CONTEXT_CHARACTERS);

    int indent = fprintf(out, "    %s", next > start ? "..." : "");
    while (next < place)
        indent += print_character(out, &next);
    while (next < last)
        print_character(out, &next);
    fprintf(out, "%s\n%*s^\n", last < end ? "..." : "", indent, "");
    return true;
}
