/* The daemon's command line. */
#pragma once

#include <limits.h>

#include "common/address.h"

#define SETTINGS_MAX_ADDRESSES 16
#define SETTINGS_MAX_LOOPS 256

struct settings {
    enum {
        SETTINGS_SERVE,
        SETTINGS_ADD_ACCOUNT,
        SETTINGS_HELP,
        SETTINGS_VERSION
    } action;
    struct address addresses[SETTINGS_MAX_ADDRESSES];
    size_t address_count;
    const char *device;
    char cache_dir[PATH_MAX]; /* Empty if the user has no home to keep it in. */
    size_t max_device_bytes;
    size_t max_shared_bytes;
    size_t loop_count;
    const char *accounts_path; /* Or NULL. */
    const char *new_account;
};

extern const char settings_help[];

/* Fills in the default of whatever is not given. */
fw_status settings_parse(struct settings *settings, int argc, char **argv, fw_error *error);
