#include "server/accounts/quotas.h"

#include <ctype.h>
#include <stdlib.h>

static const struct {
    const char *key;
    bool is_size;
} kinds[QUOTA_COUNT] = {
#define ROW(id, key, is_size) {key, is_size},
    QUOTA_TABLE(ROW)
#undef ROW
};

bool quotas_is_size(enum quota quota)
{
    return kinds[quota].is_size;
}

/* As in GNU tools: K and KiB are 1024, and KB is 1000. Returns 0 for anything else. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    const bool is_decimal = strcasecmp(unit + 1, "B") == 0;
    if (!prefix || (unit[1] && !is_decimal && strcasecmp(unit + 1, "iB") != 0))
        return 0;
    double bytes = 1;
    for (const char *step = prefixes; step <= prefix; step++)
        bytes *= is_decimal ? 1000 : 1024;
    return bytes;
}

bool quotas_read_size(const char *text, size_t *size_bytes)
{
    char *unit;
    const double number = strtod(text, &unit);
    const double scale = unit_bytes(unit + (*unit == ' '));
    if (unit == text || scale == 0 || !(number >= 0 && number * scale < 0x1p63))
        return false;
    *size_bytes = (size_t)(number * scale);
    return true;
}

static bool read_count(const char *text, size_t *count)
{
    char *end;
    *count = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end;
}

static fw_status read_value(struct quotas *quotas, enum quota quota, const char *text,
                            fw_error *error)
{
    const char *key = kinds[quota].key;
    if (quotas->is_given[quota])
        return error_set(error, FW_INVALID_ARGUMENT, "%s= is given twice", key);
    if (!(kinds[quota].is_size ? quotas_read_size : read_count)(text, &quotas->of[quota]))
        return error_set(error, FW_INVALID_ARGUMENT, "%s= takes %s", key,
                         kinds[quota].is_size ? "a size such as 512M or 1.5GiB" : "a whole number");
    quotas->is_given[quota] = true;
    return FW_OK;
}

fw_status quotas_read(struct quotas *quotas, const char *word, fw_error *error)
{
    const struct span key = {word, strcspn(word, "=")};
    for (enum quota quota = 0; quota < QUOTA_COUNT && word[key.size] == '='; quota++) {
        if (span_is(key, kinds[quota].key))
            return read_value(quotas, quota, word + key.size + 1, error);
    }
#define ROW(id, key, is_size) " " key "="
    return error_set(error, FW_INVALID_ARGUMENT, "expected a quota, which starts with one of%s",
                     QUOTA_TABLE(ROW));
#undef ROW
}

void quotas_override(struct quotas *quotas, const struct quotas *given)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        if (given->is_given[quota])
            quotas->of[quota] = given->of[quota];
    }
}
