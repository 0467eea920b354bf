/* Who may connect. The file has a line `NAME sha256:DIGEST` for each account, with the digest of
 * its token; tokens are random and long, so a plain hash cannot be searched. */
#pragma once

#include "server/scope.h"

#define ACCOUNT_MAX_NAME_BYTES 64
#define ACCOUNT_DIGEST_BYTES 32

struct account {
    char name[ACCOUNT_MAX_NAME_BYTES + 1];
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    struct scope names; /* Those that start with '/'. */
};

/* A zeroed one has only the owner. */
struct accounts {
    struct account owner; /* Of a Unix connection that has given no token. */
    struct account *listed;
    size_t count;
};

struct token {
    char text[sizeof "fw_" + 2 * (size_t)ACCOUNT_DIGEST_BYTES];
};

/* Whatever it returns, follow with accounts_free. */
fw_status accounts_load(struct accounts *accounts, const char *path, fw_error *error);

/* Releases every account's tensors too. */
void accounts_free(struct accounts *accounts);

/* NULL if the token is nobody's. The time that it takes does not depend on which. */
struct account *accounts_find(const struct accounts *accounts, struct span token);

/* Appends an account with a new token to the file, which is made if it is missing. */
fw_status accounts_add(const char *path, const char *name, struct token *token, fw_error *error);
