#include "server/accounts.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/lines.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"
#define SPACES " \t\r\n"
#define DIGEST_PREFIX "sha256:"
#define TOKEN_PREFIX "fw_"

static fw_status system_error(fw_error *error)
{
    return error_set(error, FW_INVALID_ARGUMENT, "%s", strerror(errno));
}

static fw_status check_new_name(const struct accounts *accounts, const char *name, fw_error *error)
{
    const struct span span = span_of(name);
    if (span.size == 0 || span.size > ACCOUNT_MAX_NAME_BYTES ||
        strspn(name, NAME_CHARACTERS) != span.size)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "an account's name has 1 to %d letters, digits and . _ - @",
                         ACCOUNT_MAX_NAME_BYTES);
    for (size_t i = 0; i < accounts->count; i++) {
        if (span_is(span, accounts->listed[i].name))
            return error_set(error, FW_INVALID_ARGUMENT, "there is already an account %s",
                             quote(span).text);
    }
    return FW_OK;
}

static bool read_digest(const char *word, unsigned char *digest)
{
    size_t size_bytes;
    return word && strncmp(word, DIGEST_PREFIX, strlen(DIGEST_PREFIX)) == 0 &&
           OPENSSL_hexstr2buf_ex(digest, ACCOUNT_DIGEST_BYTES, &size_bytes,
                                 word + strlen(DIGEST_PREFIX), '\0') &&
           size_bytes == ACCOUNT_DIGEST_BYTES;
}

/* An error never quotes the line, where someone may have pasted a token. */
static fw_status read_line(void *context, char *line, size_t size_bytes, fw_error *error)
{
    (void)size_bytes;
    struct accounts *accounts = context;
    char *rest;
    line[strcspn(line, "#")] = '\0';
    const char *name = strtok_r(line, SPACES, &rest);
    if (!name)
        return FW_OK;
    struct account account = {0};
    TRY(check_new_name(accounts, name, error));
    if (!read_digest(strtok_r(NULL, SPACES, &rest), account.digest) ||
        strtok_r(NULL, SPACES, &rest))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected NAME " DIGEST_PREFIX "DIGEST, as --add-account writes it");
    memcpy(account.name, name, strlen(name) + 1);

    struct account *listed = reallocarray(accounts->listed, accounts->count + 1, sizeof *listed);
    if (!listed)
        return error_no_memory(error);
    accounts->listed = listed;
    listed[accounts->count++] = account;
    return FW_OK;
}

static fw_status read_file(struct accounts *accounts, FILE *file, fw_error *error)
{
    struct stat about;
    if (fstat(fileno(file), &about) != 0)
        return system_error(error);
    if (about.st_mode & S_IWOTH)
        return error_set(error, FW_INVALID_ARGUMENT, "anyone may write to it; chmod it to 600");

    TRY(lines_read(file, read_line, accounts, error));
    return ferror(file) ? system_error(error) : FW_OK;
}

static fw_status finish(FILE *file, const char *path, fw_status status, fw_error *error)
{
    if (file)
        fclose(file);
    return status == FW_OK ? FW_OK
                           : error_prefix(error, "accounts file %s: ", quote(span_of(path)).text);
}

fw_status accounts_load(struct accounts *accounts, const char *path, fw_error *error)
{
    FILE *file = fopen(path, "re");
    fw_status status = file ? read_file(accounts, file, error) : system_error(error);
    if (status == FW_OK && accounts->count == 0)
        status = error_set(error, FW_INVALID_ARGUMENT, "it is empty; see --add-account");
    return finish(file, path, status, error);
}

void accounts_free(struct accounts *accounts)
{
    scope_clear(&accounts->owner.names);
    for (size_t i = 0; i < accounts->count; i++)
        scope_clear(&accounts->listed[i].names);
    free(accounts->listed);
    *accounts = (struct accounts){0};
}

static bool digest_of(struct span token, unsigned char *digest)
{
    return SHA256((const unsigned char *)token.bytes, token.size, digest) != NULL;
}

struct account *accounts_find(const struct accounts *accounts, struct span token)
{
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    if (!digest_of(token, digest))
        return NULL;
    struct account *found = NULL;
    for (size_t i = 0; i < accounts->count; i++) {
        if (CRYPTO_memcmp(digest, accounts->listed[i].digest, sizeof digest) == 0)
            found = &accounts->listed[i];
    }
    return found;
}

static bool write_hex(char *text, const unsigned char *bytes)
{
    return OPENSSL_buf2hexstr_ex(text, 2 * ACCOUNT_DIGEST_BYTES + 1, NULL, bytes,
                                 ACCOUNT_DIGEST_BYTES, '\0');
}

static fw_status append(FILE *file, const char *name, struct token *token, fw_error *error)
{
    unsigned char secret[ACCOUNT_DIGEST_BYTES];
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    char digest_text[2 * ACCOUNT_DIGEST_BYTES + 1];
    if (getentropy(secret, sizeof secret) != 0 ||
        !write_hex(stpcpy(token->text, TOKEN_PREFIX), secret) ||
        !digest_of(span_of(token->text), digest) || !write_hex(digest_text, digest))
        return error_set(error, FW_INTERNAL, "cannot make a token");

    const bool lacks_newline = fseek(file, -1, SEEK_END) == 0 && fgetc(file) != '\n';
    if (dprintf(fileno(file), "%s%s " DIGEST_PREFIX "%s\n", lacks_newline ? "\n" : "", name,
                digest_text) < 0 ||
        fsync(fileno(file)) != 0)
        return system_error(error);
    return FW_OK;
}

static fw_status add_to(FILE *file, const char *name, struct token *token, fw_error *error)
{
    struct accounts accounts = {0};
    fw_status status = read_file(&accounts, file, error);
    if (status == FW_OK)
        status = check_new_name(&accounts, name, error);
    accounts_free(&accounts);
    return status == FW_OK ? append(file, name, token, error) : status;
}

fw_status accounts_add(const char *path, const char *name, struct token *token, fw_error *error)
{
    const mode_t usual_mask = umask(S_IRWXG | S_IRWXO);
    FILE *file = fopen(path, "a+e");
    umask(usual_mask);
    const bool is_ready = file && flock(fileno(file), LOCK_EX) == 0;
    return finish(file, path, is_ready ? add_to(file, name, token, error) : system_error(error),
                  error);
}
