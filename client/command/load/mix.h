/* What a load sends: one expression from the command line, or several from a file. */
#pragma once

#include <jansson.h>

#include "client/command/job.h"

#define MIX_MAX_ENTRIES 256

struct mix_entry {
    struct job job;
    double weight;
    json_t *words; /* From a file: the strings that the job borrows. */

    fw_response *first_answer;
    size_t received_bytes; /* Of tensor data in an answer. */
};

/* A zeroed mix is empty. */
struct mix {
    struct mix_entry *entries;
    size_t count;
    double total_weight;
};

/* Call mix_free afterwards, whatever the status. */
fw_status mix_build(struct mix *mix, const struct options *options, fw_error *error);
void mix_free(struct mix *mix);

/* The first answers also pay for compiling, and find any mistake in an expression. */
fw_status mix_get_first_answers(struct mix *mix, fw_client *client, fw_error *error);

/* The index of an entry, for a `draw` in [0, 1). */
size_t mix_choose(const struct mix *mix, double draw);
