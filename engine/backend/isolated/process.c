#include "engine/backend/isolated/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/backend/isolated/channel.h"

/* It stays the program that is running, even after an upgrade has replaced the file. */
#define OWN_PROGRAM "/proc/self/exe"

/* A terminal or a supervisor sends these to the whole group, and the daemon works on after them.
 * To ignore them would not do, since NVRTC sets handlers of its own. */
static void block_daemon_signals(posix_spawnattr_t *attributes)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    posix_spawnattr_setsigmask(attributes, &blocked);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK);
}

/* The child keeps the standard output and error, for its last words. Returns an error number. */
static int spawn(pid_t *id, char *const arguments[], int socket)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    block_daemon_signals(&attributes);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);

    int result = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (result == 0)
        result = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (result == 0)
        result = posix_spawn(id, OWN_PROGRAM, &actions, &attributes, arguments, environ);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static fw_status report_no_process(int code, fw_error *error)
{
    return error_set(error, FW_RESOURCE_EXHAUSTED,
                     "cannot start " OWN_PROGRAM " as the compiler's process: %s", strerror(code));
}

/* Returns its wait status. One that was dying already keeps its own. */
static int kill_and_reap(struct process *process)
{
    int status = 0;
    kill(process->id, SIGKILL);
    while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
        continue;
    close(process->socket);
    *process = (struct process){0};
    return status;
}

/* After the channel has failed with `error`. */
static fw_status give_up(struct process *process, fw_error *error)
{
    const int status = kill_and_reap(process);
    if (error->status != FW_UNAVAILABLE)
        return error->status;
    if (WIFSIGNALED(status))
        return error_set(error, FW_INTERNAL, "the compiler's process died of signal %d (%s)",
                         WTERMSIG(status), strsignal(WTERMSIG(status)));
    return error_set(error, FW_INTERNAL, "the compiler's process exited with status %d",
                     WEXITSTATUS(status));
}

static fw_status await_answer(struct process *process, const atomic_bool *stop,
                              struct buffer *answer, fw_error *error)
{
    if (channel_receive((struct channel){process->socket, stop}, answer, error, error) != FW_OK)
        return give_up(process, error);
    return error->status;
}

fw_status process_start(struct process *process, const char *name, const char *setting,
                        const atomic_bool *stop, struct buffer *identity, fw_error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return report_no_process(errno, error);
    pid_t id;
    const int result = spawn(&id, (char *[]){(char *)name, (char *)setting, NULL}, sockets[1]);
    close(sockets[1]);
    if (result != 0) {
        close(sockets[0]);
        return report_no_process(result, error);
    }

    *process = (struct process){id, sockets[0]};
    const fw_status status = await_answer(process, stop, identity, error);
    if (status != FW_OK)
        process_end(process);
    return status;
}

fw_status process_compile(struct process *process, const char *source, const atomic_bool *stop,
                          struct buffer *binary, fw_error *error)
{
    const struct channel channel = {process->socket, stop};
    if (channel_send(channel, span_of(source), &(fw_error){0}, error) != FW_OK)
        return give_up(process, error);
    return await_answer(process, stop, binary, error);
}

bool process_is_alive(const struct process *process)
{
    siginfo_t death = {0};
    return process->id != 0 &&
           waitid(P_PID, (id_t)process->id, &death, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           death.si_pid == 0;
}

void process_end(struct process *process)
{
    if (process->id != 0)
        kill_and_reap(process);
}
