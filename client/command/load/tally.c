#include "client/command/load/tally.h"

#include <stdlib.h>

fw_status tally_init(struct tally *tally, size_t entry_count, fw_error *error)
{
    *tally = (struct tally){.latency_ns = calloc(entry_count, sizeof *tally->latency_ns),
                            .entry_count = entry_count};
    return tally->latency_ns ? FW_OK : error_no_memory(error);
}

void tally_free(struct tally *tally)
{
    free(tally->latency_ns);
    *tally = (struct tally){0};
}

void tally_add_errors(struct tally *tally, size_t kind, uint64_t count, const fw_error *error)
{
    if (tally->errors == 0 && count > 0)
        tally->first_error = *error;
    tally->errors += count;
    tally->errors_by_kind[kind] += count;
}

void tally_merge(struct tally *total, const struct tally *part)
{
    for (size_t i = 0; i < part->entry_count; i++)
        histogram_merge(&total->latency_ns[i], &part->latency_ns[i]);
    for (size_t kind = 0; kind < TALLY_KINDS; kind++)
        tally_add_errors(total, kind, part->errors_by_kind[kind], &part->first_error);
    total->checking_ns += part->checking_ns;
    total->unsent += part->unsent;
    total->elapsed_ns = MAX(total->elapsed_ns, part->elapsed_ns);
}

const char *tally_kind_name(size_t kind)
{
    return kind == TALLY_WRONG_ANSWER ? "wrong_answer" : fw_status_name((fw_status)kind);
}
