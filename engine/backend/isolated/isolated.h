/* A compiler that runs in other processes, so that it can be stopped at any moment, and can crash
 * or run out of memory alone. NVRTC asks its own callback for stopping only between phases, and
 * these have taken up to 2.8 s.
 *
 * One child, the template, sets the compiler up and forks the workers. A worker serves compile
 * after compile, and exits as soon as its socket closes. So none of them outlives the daemon. */
#pragma once

#include <pthread.h>

#include "engine/backend/isolated/children.h"

#define ISOLATED_MAX_WORKERS 32

struct isolated_compiler {
    pid_t template_id;
    int template_socket;
    struct buffer identity; /* What `set_up` gave. */

    pthread_mutex_t lock;
    size_t kept_count;
    size_t idle_count;
    int idle[ISOLATED_MAX_WORKERS]; /* Their sockets. The last has the warmest memory. */
};

/* Forks, so call it before there are other threads or a driver. After a failure there is nothing to
 * close. */
fw_status isolated_open(struct isolated_compiler *compiler,
                        const struct isolated_functions *functions, fw_error *error);

/* Call it once, before any compile. From then on `kept_count` workers stand ready. */
fw_status isolated_set_up(struct isolated_compiler *compiler, const char *setting,
                          size_t kept_count, fw_error *error);

/* As a back end's `compile`. FW_UNAVAILABLE means that the template is lost, and with it all hope
 * of new workers. */
fw_status isolated_compile(struct isolated_compiler *compiler, const char *source,
                           const atomic_bool *stop, struct buffer *binary, fw_error *error);

/* Waits for all the processes to end. No compile may be under way. */
void isolated_close(struct isolated_compiler *compiler);
