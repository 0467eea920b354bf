/* They leave by _exit, since the exit handlers and the buffered output are the daemon's. */
#include "engine/backend/isolated/children.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/cache/workers.h"

#define SOCKET (STDERR_FILENO + 1)

struct child {
    const struct isolated_functions *functions;
    void *compiler;
};

/* Others would keep the daemon's listeners open, or hide from a worker that its socket has closed.
 */
static void keep_only(int socket)
{
    if (dup2(socket, SOCKET) < 0)
        _exit(EXIT_FAILURE);
    closefrom(SOCKET + 1);
}

static void answer(struct child *child, isolated_fn *function)
{
    struct buffer text = {0};
    struct buffer product = {0};
    fw_error outcome;
    fw_error error;
    if (channel_receive(SOCKET, &text, &outcome, NULL, &error) != FW_OK)
        _exit(EXIT_SUCCESS);
    outcome.status = function(&child->compiler, text.bytes, &product, &outcome);
    if (channel_send(SOCKET, (struct span){product.bytes, product.size}, &outcome, NULL, &error) !=
        FW_OK)
        _exit(EXIT_SUCCESS);
    buffer_free(&text);
    buffer_free(&product);
}

static void *serve_compiles(void *context)
{
    struct child *child = context;
    for (;;)
        answer(child, child->functions->compile);
    return NULL;
}

/* When the machine runs out of memory, a compile is the cheapest thing to lose. */
static void volunteer_for_the_oom_killer(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "w");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static _Noreturn void run_worker(int socket, struct child *child)
{
    keep_only(socket);
    volunteer_for_the_oom_killer();
    pthread_t thread;
    fw_error error;
    if (worker_thread_start(&thread, serve_compiles, child, &error) == FW_OK)
        while (!channel_has_ended(SOCKET, -1))
            continue;
    _exit(EXIT_SUCCESS);
}

static _Noreturn void run_template(int socket, struct child *child)
{
    keep_only(socket);
    prctl(PR_SET_NAME, "fusewire-cc");
    signal(SIGCHLD, SIG_IGN); /* Workers leave no zombies, and `wait` lasts until all have gone. */
    answer(child, child->functions->set_up);

    for (int worker; channel_receive_descriptor(SOCKET, &worker);) {
        if (worker < 0)
            continue;
        if (fork() == 0)
            run_worker(worker, child);
        close(worker);
    }
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    _exit(EXIT_SUCCESS);
}

pid_t children_fork_template(int socket, const struct isolated_functions *functions)
{
    /* A terminal or a supervisor sends these to the whole group, and the daemon works on after
     * them. */
    sigset_t blocked;
    sigset_t own;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, &own);
    const pid_t template_id = fork();
    if (template_id == 0)
        run_template(socket, &(struct child){.functions = functions});
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    return template_id;
}
