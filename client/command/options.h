/* The command line. Options may come anywhere, and only an exact -f, -o or -h is a short option,
 * so that an expression may start with a minus sign. Everything after "--" is an operand. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/error.h"

enum option {
    OPTION_FILE,
    OPTION_OUTPUT,
    OPTION_MIX,
    OPTION_CLIENTS,
    OPTION_DEPTH,
    OPTION_RATE,
    OPTION_POISSON,
    OPTION_CARRIER,
    OPTION_DURATION,
    OPTION_WARMUP,
    OPTION_NO_CHECK,
    OPTION_PLOT,
    OPTION_ADDRESS,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

#define OPTION_BIT(name) (1U << OPTION_##name)

struct words {
    const char **items; /* Borrowed from argv, and followed by NULL. */
    size_t count;
};

#define SERIES_MAX_VALUES 64

/* Numbers with commas between them. There is at least one. */
struct series {
    double values[SERIES_MAX_VALUES];
    size_t count;
};

struct options {
    unsigned given; /* OPTION_BITs. */
    const char *command;
    struct words operands;
    struct words targets;
    const char *file; /* If given, it is also the first operand. */
    const char *address;
    bool json, help, version;

    const char *mix, *carrier, *plot;
    struct series clients;
    struct series rate; /* 0 for no limit. */
    size_t depth;
    double duration_s, warmup_s;
    bool poisson, no_check;
};

/* Call options_free afterwards, whatever the status. */
fw_status options_parse(struct options *options, int argc, char *const *argv, fw_error *error);
void options_free(struct options *options);

/* Refuses the options that were given and are not among the bits of `allowed`. */
fw_status options_restrict(const struct options *options, unsigned allowed, fw_error *error);

void options_print_help(FILE *out, unsigned shown);
