/* Where the tensors of a response go: to the TARGETs of -o, or with none to standard output. */
#pragma once

#include "client/command/files/output_file.h"
#include "client/command/options.h"
#include "client/include/fusewire.h"

struct targets {
    struct target {
        char *resident; /* Owned. NULL for a file. */
        bool has_start;
        uint64_t start;
        struct output_file file;
    } * items;
    size_t count;
};

fw_status targets_check(const struct words *words, bool json, fw_error *error);

/* Creates the files, so that no work is done for one that cannot be written. Call targets_free
 * afterwards, whatever the status. */
fw_status targets_open(struct targets *targets, const struct words *words, fw_error *error);
void targets_free(struct targets *targets);

/* Tells the daemon which outputs to keep. It refuses a wrong count before it runs anything. */
void targets_direct(const struct targets *targets, fw_request *request);

/* Saves the response's tensors or, unless `json`, prints them. No file takes its name until all
 * are written. */
fw_status targets_deliver(struct targets *targets, const fw_response *response, bool json,
                          fw_error *error);

/* Prints a delivered tensor's dtype and shape, with its "name", "file" or "data". */
fw_status targets_print_json(const struct targets *targets, const fw_response *response,
                             size_t index, fw_error *error);
