#include "server/accounts/account_file.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/lines.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-@"
#define SPACES " \t\r\n"
#define DIGEST_PREFIX "sha256:"
#define TOKEN_PREFIX "fw_"

static fw_status system_error(fw_error *error)
{
    return error_set(error, FW_INVALID_ARGUMENT, "%s", strerror(errno));
}

const struct account_line *account_file_find(const struct account_file *file, const char *name)
{
    for (size_t i = 0; i < file->count; i++) {
        if (strcmp(name, file->lines[i].name) == 0)
            return &file->lines[i];
    }
    return NULL;
}

static bool digest_of(struct span token, unsigned char *digest)
{
    return SHA256((const unsigned char *)token.bytes, token.size, digest) != NULL;
}

static const struct account_line *find_digest(const struct account_file *file,
                                              const unsigned char *digest)
{
    const struct account_line *found = NULL;
    for (const struct account_line *line = file->lines; line < file->lines + file->count; line++) {
        if (line->has_token && CRYPTO_memcmp(digest, line->digest, sizeof line->digest) == 0)
            found = line;
    }
    return found;
}

const struct account_line *account_file_find_token(const struct account_file *file,
                                                   struct span token)
{
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    return file->count > 0 && digest_of(token, digest) ? find_digest(file, digest) : NULL;
}

/* Reading. */

static bool consists_of(const char *text, const char *characters, size_t most_bytes)
{
    const size_t size_bytes = strspn(text, characters);
    return size_bytes > 0 && size_bytes <= most_bytes && !text[size_bytes];
}

static fw_status check_name(const char *name, fw_error *error)
{
    if (consists_of(name, NAME_CHARACTERS, ACCOUNT_MAX_NAME_BYTES))
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT,
                     "an account's name has 1 to %d letters, digits and . _ - @",
                     ACCOUNT_MAX_NAME_BYTES);
}

static fw_status check_new(const struct account_file *file, const char *name, fw_error *error)
{
    if (!account_file_find(file, name))
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT, "there is already an account %s",
                     quote(span_of(name)).text);
}

static bool read_digest(const char *word, unsigned char *digest)
{
    size_t size_bytes;
    return word && strncmp(word, DIGEST_PREFIX, strlen(DIGEST_PREFIX)) == 0 &&
           OPENSSL_hexstr2buf_ex(digest, ACCOUNT_DIGEST_BYTES, &size_bytes,
                                 word + strlen(DIGEST_PREFIX), '\0') &&
           size_bytes == ACCOUNT_DIGEST_BYTES;
}

static fw_status read_user(struct account_line *line, const char *number, fw_error *error)
{
    if (!consists_of(number, DIGITS, strlen("4294967295")))
        return error_set(error, FW_INVALID_ARGUMENT,
                         ACCOUNT_USER_PREFIX " takes a number, as id -u prints it");
    snprintf(line->name, sizeof line->name, ACCOUNT_USER_PREFIX "%lu", strtoul(number, NULL, 10));
    return FW_OK;
}

/* Reads what comes before the quotas. */
static fw_status read_holder(struct account_line *line, const char *name, char **rest,
                             fw_error *error)
{
    if (strncmp(name, ACCOUNT_USER_PREFIX, strlen(ACCOUNT_USER_PREFIX)) == 0)
        return read_user(line, name + strlen(ACCOUNT_USER_PREFIX), error);
    line->has_token = strcmp(name, ACCOUNT_DEFAULTS) != 0;
    if (line->has_token)
        TRY(check_name(name, error));
    if (line->has_token && !read_digest(strtok_r(NULL, SPACES, rest), line->digest))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "expected NAME " DIGEST_PREFIX "DIGEST, as --add-account writes it");
    memcpy(line->name, name, strlen(name) + 1);
    return FW_OK;
}

/* An error never quotes the line, where someone may have pasted a token. */
static fw_status read_line(void *context, char *text, size_t size_bytes, fw_error *error)
{
    (void)size_bytes;
    struct account_file *file = context;
    char *rest;
    text[strcspn(text, "#")] = '\0';
    const char *name = strtok_r(text, SPACES, &rest);
    if (!name)
        return FW_OK;
    struct account_line line = {0};
    TRY(read_holder(&line, name, &rest, error));
    TRY(check_new(file, line.name, error));
    for (const char *word; (word = strtok_r(NULL, SPACES, &rest));)
        TRY(quotas_read(&line.quotas, word, error));

    struct account_line *lines = reallocarray(file->lines, file->count + 1, sizeof *lines);
    if (!lines)
        return error_no_memory(error);
    file->lines = lines;
    lines[file->count++] = line;
    return FW_OK;
}

static fw_status read_lines(struct account_file *file, FILE *stream, fw_error *error)
{
    struct stat about;
    if (fstat(fileno(stream), &about) != 0)
        return system_error(error);
    if (about.st_mode & S_IWOTH)
        return error_set(error, FW_INVALID_ARGUMENT, "anyone may write to it; chmod it to 600");

    return lines_read(stream, read_line, file, error);
}

static fw_status finish(FILE *stream, const char *path, fw_status status, fw_error *error)
{
    if (stream)
        fclose(stream);
    return status == FW_OK ? FW_OK
                           : error_prefix(error, "accounts file %s: ", quote(span_of(path)).text);
}

fw_status account_file_load(struct account_file *file, const char *path, fw_error *error)
{
    *file = (struct account_file){0};
    FILE *stream = fopen(path, "re");
    const fw_status status = stream ? read_lines(file, stream, error) : system_error(error);
    if (status != FW_OK)
        account_file_free(file);
    return finish(stream, path, status, error);
}

void account_file_free(struct account_file *file)
{
    free(file->lines);
    *file = (struct account_file){0};
}

/* Adding. */

static bool write_hex(char *text, const unsigned char *bytes)
{
    return OPENSSL_buf2hexstr_ex(text, 2 * ACCOUNT_DIGEST_BYTES + 1, NULL, bytes,
                                 ACCOUNT_DIGEST_BYTES, '\0');
}

static fw_status compose(struct buffer *line, const char *name, char *const *words,
                         struct token *token, fw_error *error)
{
    unsigned char secret[ACCOUNT_DIGEST_BYTES];
    unsigned char digest[ACCOUNT_DIGEST_BYTES];
    char digest_text[2 * ACCOUNT_DIGEST_BYTES + 1];
    TRY(check_name(name, error));
    if (getentropy(secret, sizeof secret) != 0 ||
        !write_hex(stpcpy(token->text, TOKEN_PREFIX), secret) ||
        !digest_of(span_of(token->text), digest) || !write_hex(digest_text, digest))
        return error_set(error, FW_INTERNAL, "cannot make a token");

    buffer_printf(line, "%s " DIGEST_PREFIX "%s", name, digest_text);
    for (struct quotas quotas = {0}; *words; words++) {
        TRY(quotas_read(&quotas, *words, error));
        if (strpbrk(*words, SPACES))
            return error_set(error, FW_INVALID_ARGUMENT, "write the quota %s without spaces",
                             quote(span_of(*words)).text);
        buffer_printf(line, " %s", *words);
    }
    return line->failed ? error_no_memory(error) : FW_OK;
}

static fw_status append(FILE *stream, const char *name, const char *line, fw_error *error)
{
    struct account_file file = {0};
    fw_status status = read_lines(&file, stream, error);
    if (status == FW_OK)
        status = check_new(&file, name, error);
    account_file_free(&file);
    TRY(status);

    const bool lacks_newline = fseek(stream, -1, SEEK_END) == 0 && fgetc(stream) != '\n';
    if (dprintf(fileno(stream), "%s%s\n", lacks_newline ? "\n" : "", line) < 0 ||
        fsync(fileno(stream)) != 0)
        return system_error(error);
    return FW_OK;
}

static fw_status add_line(const char *path, const char *name, const char *line, fw_error *error)
{
    const mode_t usual_mask = umask(S_IRWXG | S_IRWXO);
    FILE *stream = fopen(path, "a+e");
    umask(usual_mask);
    const bool is_ready = stream && flock(fileno(stream), LOCK_EX) == 0;
    return finish(stream, path, is_ready ? append(stream, name, line, error) : system_error(error),
                  error);
}

fw_status account_file_add(const char *path, const char *name, char *const *words,
                           struct token *token, fw_error *error)
{
    struct buffer line = {0};
    fw_status status = compose(&line, name, words, token, error);
    if (status == FW_OK)
        status = add_line(path, name, line.bytes, error);
    buffer_free(&line);
    return status;
}
