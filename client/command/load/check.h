/* Compares an answer with the first. A large one takes as long to compare as to receive, so it gets
 * a thread, and the client goes on. */
#pragma once

#include <pthread.h>

#include "client/include/fusewire.h"

struct check {
    const fw_response *answer;
    const fw_response *expected;
    bool is_same; /* Once it has ended. */
    bool has_thread;
    pthread_t thread;
};

/* The answer's data is spoiled afterwards. Unless `has_thread`, the check has ended already. */
void check_begin(struct check *check, const fw_response *answer, const fw_response *expected,
                 size_t size_bytes);
void check_end(struct check *check);
