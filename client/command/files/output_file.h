/* A file that appears whole or not at all: it is written under a hidden name beside its own, then
 * renamed. Pipes, devices and standard output ("-") are written directly. */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "common/list.h"

/* A zeroed one is closed. An open one must not move. */
struct output_file {
    FILE *stream;
    const char *name; /* As the user gave it; borrowed. */
    char *path;       /* Absolute, with links followed; NULL if written directly. */
    char *temporary_path;
    bool replaced;  /* An old file had its name. */
    bool exchanged; /* That file now has the temporary path. */
    struct list link;
};

/* Call output_file_free afterwards, whatever the status. */
fw_status output_file_open(struct output_file *file, const char *name, fw_error *error);

/* Closes the stream. `written` is false, with errno set, if a write to it has failed. */
fw_status output_file_close(struct output_file *file, bool written, fw_error *error);

/* Gives every file that has not been freed its name, or else none. All must be closed. A signal
 * waits until it is done. */
fw_status output_file_commit_all(fw_error *error);

/* Removes the file unless it was committed. */
void output_file_free(struct output_file *file);

/* Makes the signals that end a process remove the uncommitted files first. */
void output_file_handle_signals(void);
