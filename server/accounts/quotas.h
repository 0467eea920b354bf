/* What an account may hold at once, and how an operator writes that. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Columns: id, key, whether it is a size. */
#define QUOTA_TABLE(ROW)                   \
    ROW(DEVICE, "device", true)            \
    ROW(SHARED, "shared", true)            \
    ROW(HOST, "host", true)                \
    ROW(CONNECTIONS, "connections", false) \
    ROW(REGIONS, "regions", false)         \
    ROW(NAMES, "names", false)

enum quota {
#define ROW(id, key, is_size) QUOTA_##id,
    QUOTA_TABLE(ROW)
#undef ROW
    QUOTA_COUNT
};

struct quotas {
    bool is_given[QUOTA_COUNT];
    size_t of[QUOTA_COUNT];
};

bool quotas_is_size(enum quota quota);

/* As in "512M" or "1.5GiB". False if the text is no size. */
bool quotas_read_size(const char *text, size_t *size_bytes);

/* Takes a word such as "device=4G". An error does not quote it, since it may be a stray token. */
fw_status quotas_read(struct quotas *quotas, const char *word, fw_error *error);

/* Replaces those that `given` has. */
void quotas_override(struct quotas *quotas, const struct quotas *given);
