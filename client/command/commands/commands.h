/* The subcommands. */
#pragma once

#include "client/command/options.h"

#define ANY_NUMBER SIZE_MAX

struct command {
    const char *name;
    const char *synopsis; /* Of its operands. */
    const char *summary;
    const char *details; /* With examples. */
    size_t min_operands, max_operands;
    /* The OPTION_BITs that it takes beyond those that all do. With FILE among them, its first
     * operand is an expression. */
    unsigned options;

    /* Finds the mistakes in usage that take no daemon to see. May be NULL. */
    fw_status (*check)(const struct options *options, fw_error *error);
    fw_status (*run)(const struct options *options, fw_error *error);
};

extern const struct command command_eval, command_explain, command_load, command_functions;
extern const struct command command_put, command_get, command_drop, command_list, command_stats;
extern const struct command command_doctor;
