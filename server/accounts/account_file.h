/* The accounts file. A line is `NAME sha256:DIGEST` for an account with a token, `uid:NUMBER` for a
 * user of a Unix socket, or `*` for everyone's defaults, and then any quotas. Tokens are random and
 * long, so a plain hash of one cannot be searched. */
#pragma once

#include "server/accounts/quotas.h"

#define ACCOUNT_MAX_NAME_BYTES 64
#define ACCOUNT_DIGEST_BYTES 32
#define ACCOUNT_USER_PREFIX "uid:"
#define ACCOUNT_DEFAULTS "*"

struct account_line {
    char name[ACCOUNT_MAX_NAME_BYTES + 1];
    bool has_token;
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    struct quotas quotas;
};

/* A zeroed one is empty. */
struct account_file {
    struct account_line *lines;
    size_t count;
};

struct token {
    char text[sizeof "fw_" + 2 * (size_t)ACCOUNT_DIGEST_BYTES];
};

/* After a failure it is empty. */
fw_status account_file_load(struct account_file *file, const char *path, fw_error *error);
void account_file_free(struct account_file *file);

/* Both give NULL if there is no such line. The time that the second takes does not depend on how
 * much of a token is right. */
const struct account_line *account_file_find(const struct account_file *file, const char *name);
const struct account_line *account_file_find_token(const struct account_file *file,
                                                   struct span token);

/* Appends an account with a new token to the file, which is made if it is missing. `words` are its
 * quotas, and end with NULL. */
fw_status account_file_add(const char *path, const char *name, char *const *words,
                           struct token *token, fw_error *error);
