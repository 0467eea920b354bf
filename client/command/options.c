#include "client/command/options.h"

#include <ctype.h>
#include <stdlib.h>

#define HELP_COLUMN 25
#define DEFAULT_DURATION_S 5
#define DEFAULT_WARMUP_SHARE 0.1

enum option_type {
    FLAG,
    TEXT,
    LIST,
    COUNT,
    REAL,
    COUNTS, /* These two are a series. */
    REALS,
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_row {
    const char *name, *letter, *placeholder;
    enum option_type type;
    size_t offset;
    const char *help;
    double min, max;
} rows[OPTION_COUNT] = {
    [OPTION_FILE] = {"--file", "-f", "FILE", TEXT, FIELD(file), .help = "read EXPR from a file"},
    [OPTION_OUTPUT] = {"--output", "-o", "TARGET", LIST, FIELD(targets),
                       .help = "where an output goes; give one for each, or none to print"},
    [OPTION_MIX] = {"--mix", NULL, "FILE", TEXT, FIELD(mix),
                    .help = "in place of EXPR, draw requests from a file"},
    [OPTION_CLIENTS] = {"--clients", NULL, "N,...", COUNTS, FIELD(clients),
                        "connections, each with a thread (default 1)", 1, 10000},
    [OPTION_DEPTH] = {"--depth", NULL, "N", COUNT, FIELD(depth),
                      "requests in flight on each connection (default 1)", 1, 1024},
    [OPTION_RATE] = {"--rate", NULL, "R,...", REALS, FIELD(rate),
                     "requests a second, in total (default: no limit)", 1e-3, 1e9},
    [OPTION_POISSON] = {"--poisson", NULL, NULL, FLAG, FIELD(poisson),
                        .help = "send at random times, not evenly spaced"},
    [OPTION_CARRIER] = {"--carrier", NULL, "NAME", TEXT, FIELD(carrier),
                        .help = "auto (default), inline, chunked, shared or resident"},
    [OPTION_DURATION] = {"--duration", NULL, "SECONDS", REAL, FIELD(duration_s),
                         "how long to measure (default 5)", 1e-3, 1e6},
    [OPTION_WARMUP] = {"--warmup", NULL, "SECONDS", REAL, FIELD(warmup_s),
                       "how long to run first (default: a tenth of that)", 0, 1e6},
    [OPTION_NO_CHECK] = {"--no-check", NULL, NULL, FLAG, FIELD(no_check),
                         .help = "allow replies to differ from the first"},
    [OPTION_PLOT] = {"--plot", NULL, "FILE", TEXT, FIELD(plot),
                     .help = "draw a sweep's latency against its throughput, as SVG"},
    [OPTION_ADDRESS] = {"--address", NULL, "ADDRESS", TEXT, FIELD(address),
                        .help =
                            "unix:PATH, tcp:// or tls://HOST:PORT (default: $FUSEWIRE_ADDRESS)"},
    [OPTION_JSON] = {"--json", NULL, NULL, FLAG, FIELD(json),
                     .help = "print results and errors as JSON"},
    [OPTION_HELP] = {"--help", "-h", NULL, FLAG, FIELD(help), .help = "show this help"},
    [OPTION_VERSION] = {"--version", NULL, NULL, FLAG, FIELD(version), .help = "show the version"},
};

static const struct option_row *find_row(const char *word)
{
    const struct span name = {word, strcspn(word, "=")};
    for (const struct option_row *row = rows; row < rows + OPTION_COUNT; row++) {
        if (span_is(name, row->name) || (row->letter && strcmp(word, row->letter) == 0))
            return row;
    }
    return NULL;
}

static fw_status read_number(const struct option_row *row, struct span text, double *number,
                             fw_error *error)
{
    const bool is_whole = row->type == COUNT || row->type == COUNTS;
    char *end;
    *number = strtod(text.bytes, &end);
    const bool in_range = text.size > 0 && end == text.bytes + text.size && *number >= row->min &&
                          *number <= row->max;
    if (!in_range || (is_whole && *number != (double)(size_t)*number))
        return error_set(error, FW_INVALID_ARGUMENT, "%s takes a %s from %.10g to %.10g, not %s",
                         row->name, is_whole ? "whole number" : "number", row->min, row->max,
                         quote(text).text);
    return FW_OK;
}

static fw_status read_series(const struct option_row *row, const char *text, struct series *series,
                             fw_error *error)
{
    for (series->count = 0; series->count < SERIES_MAX_VALUES; text += strcspn(text, ",") + 1) {
        const struct span item = {text, strcspn(text, ",")};
        /* 1,000 is a thousand to many people, and no sweep that anyone means. */
        if (series->count > 0 && item.size == 3 && text[0] == '0' &&
            isdigit((unsigned char)text[1]))
            return error_set(
                error, FW_INVALID_ARGUMENT,
                "in %s, a comma separates the values of a sweep; write a thousand as 1000",
                row->name);
        TRY(read_number(row, item, &series->values[series->count++], error));
        if (!text[item.size])
            return FW_OK;
    }
    return error_set(error, FW_INVALID_ARGUMENT, "%s takes at most %d values", row->name,
                     SERIES_MAX_VALUES);
}

static fw_status store_numbers(const struct option_row *row, const char *text, void *field,
                               fw_error *error)
{
    if (row->type == COUNTS || row->type == REALS)
        return read_series(row, text, field, error);
    double number;
    TRY(read_number(row, span_of(text), &number, error));
    if (row->type == COUNT)
        *(size_t *)field = (size_t)number;
    else
        *(double *)field = number;
    return FW_OK;
}

static void append_word(struct words *words, const char *word)
{
    words->items[words->count++] = word;
}

static void prepend_word(struct words *words, const char *word)
{
    memmove(words->items + 1, words->items, words->count++ * sizeof *words->items);
    words->items[0] = word;
}

/* `value` is NULL if none was given. */
static fw_status store(struct options *options, const struct option_row *row, const char *value,
                       fw_error *error)
{
    void *field = (char *)options + row->offset;
    options->given |= 1U << (row - rows);
    if (row->type == FLAG) {
        *(bool *)field = true;
        return value ? error_set(error, FW_INVALID_ARGUMENT, "%s takes no value", row->name)
                     : FW_OK;
    }
    if (!value || !*value)
        return error_set(error, FW_INVALID_ARGUMENT, "%s needs its %s", row->name,
                         row->placeholder);
    if (row->type == TEXT)
        *(const char **)field = value;
    else if (row->type == LIST)
        append_word(field, value);
    else
        return store_numbers(row, value, field, error);
    return FW_OK;
}

static void add_operand(struct options *options, const char *word)
{
    if (options->command)
        append_word(&options->operands, word);
    else
        options->command = word;
}

static fw_status parse_words(struct options *options, int argc, char *const *argv, fw_error *error)
{
    int next = 1;
    while (next < argc && strcmp(argv[next], "--") != 0) {
        const char *word = argv[next++];
        const struct option_row *row = find_row(word);
        if (row) {
            const char *equals = strchr(word, '=');
            const char *value = equals ? equals + 1 : NULL;
            if (!equals && row->type != FLAG && next < argc)
                value = argv[next++];
            TRY(store(options, row, value, error));
        } else if (strncmp(word, "--", 2) == 0 && isalpha((unsigned char)word[2])) {
            return error_set(error, FW_INVALID_ARGUMENT, "unknown option %s",
                             quote(span_of(word)).text);
        } else {
            add_operand(options, word);
        }
    }
    while (++next < argc)
        add_operand(options, argv[next]);
    return FW_OK;
}

fw_status options_parse(struct options *options, int argc, char *const *argv, fw_error *error)
{
    *options = (struct options){.clients = {{1}, 1},
                                .rate.count = 1,
                                .carrier = "auto",
                                .depth = 1,
                                .duration_s = DEFAULT_DURATION_S};
    options->operands.items = calloc((size_t)argc + 1, sizeof(char *));
    options->targets.items = calloc((size_t)argc + 1, sizeof(char *));
    if (!options->operands.items || !options->targets.items)
        return error_no_memory(error);
    TRY(parse_words(options, argc, argv, error));
    if (options->file)
        prepend_word(&options->operands, options->file);
    if (!(options->given & OPTION_BIT(WARMUP)))
        options->warmup_s = options->duration_s * DEFAULT_WARMUP_SHARE;
    return FW_OK;
}

void options_free(struct options *options)
{
    free(options->operands.items);
    free(options->targets.items);
}

fw_status options_restrict(const struct options *options, unsigned allowed, fw_error *error)
{
    const unsigned refused = options->given & ~allowed;
    if (refused)
        return error_set(error, FW_INVALID_ARGUMENT, "%s does not take %s", options->command,
                         rows[__builtin_ctz(refused)].name);
    return FW_OK;
}

void options_print_help(FILE *out, unsigned shown)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const struct option_row *row = &rows[i];
        if (!(shown & 1U << i))
            continue;
        const int width =
            fprintf(out, "  %2s%c %s %s", row->letter ? row->letter : "", row->letter ? ',' : ' ',
                    row->name, row->placeholder ? row->placeholder : "");
        fprintf(out, "%*s %s\n", HELP_COLUMN - width, "", row->help);
    }
}
