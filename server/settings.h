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
    bool has_socket_group;
    gid_t socket_group;
    const char *certificate_path; /* Both NULL without TLS. */
    const char *key_path;
    bool has_metrics;
    struct address metrics_address;

    const char *device;
    char cache_dir[PATH_MAX]; /* Empty if the user has no home to keep it in. */
    size_t max_device_bytes;  /* These three are 0 for a share of what there is. */
    size_t max_shared_bytes;
    size_t max_host_bytes;
    size_t loop_count;
    const char *accounts_path; /* Or NULL. */
    const char *new_account;
    char **new_quotas; /* They end with NULL. */
};

extern const char settings_help[];

/* Fills in the default of whatever is not given. */
fw_status settings_parse(struct settings *settings, int argc, char **argv, fw_error *error);
