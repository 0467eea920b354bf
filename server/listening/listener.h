/* A listening socket and, for a Unix one, its file. */
#pragma once

#include <sys/stat.h>

#include "common/address.h"

struct listener {
    struct address address; /* With the port that the system chose. */
    int socket;             /* Does not block. */
    struct stat file;
};

/* Only this user can connect to a Unix socket, and `group` unless that is NULL. One that is in use,
 * or a file of another kind, is an error; a stale socket is replaced. After a failure there is
 * nothing to close. */
fw_status listener_open(struct listener *listener, const struct address *address,
                        const gid_t *group, fw_error *error);

/* Removes the file too, unless it has become someone else's. */
void listener_close(struct listener *listener);
