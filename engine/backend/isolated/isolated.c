#include "engine/backend/isolated/isolated.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static fw_status report_no_process(fw_error *error)
{
    return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot start a process for the compiler: %s",
                     strerror(errno));
}

static fw_status open_sockets(int sockets[2], fw_error *error)
{
    const int result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets);
    return result == 0 ? FW_OK : report_no_process(error);
}

fw_status isolated_open(struct isolated_compiler *compiler,
                        const struct isolated_functions *functions, fw_error *error)
{
    int sockets[2];
    TRY(open_sockets(sockets, error));
    *compiler = (struct isolated_compiler){
        .template_id = children_fork_template(sockets[1], functions),
        .template_socket = sockets[0],
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    const fw_status status = compiler->template_id > 0 ? FW_OK : report_no_process(error);
    close(sockets[1]);
    if (status != FW_OK)
        close(sockets[0]);
    return status;
}

/* Does not wait for the fork. If that fails, the worker seems to have died. */
static fw_status start_worker(struct isolated_compiler *compiler, int *worker, fw_error *error)
{
    int sockets[2];
    TRY(open_sockets(sockets, error));
    const fw_status status = channel_send_descriptor(compiler->template_socket, sockets[1], error);
    close(sockets[1]);
    if (status == FW_OK)
        *worker = sockets[0];
    else
        close(sockets[0]);
    return status;
}

static void keep_worker(struct isolated_compiler *compiler, int worker)
{
    pthread_mutex_lock(&compiler->lock);
    const bool has_room = compiler->idle_count < compiler->kept_count;
    if (has_room)
        compiler->idle[compiler->idle_count++] = worker;
    pthread_mutex_unlock(&compiler->lock);
    if (!has_room)
        close(worker);
}

static fw_status add_worker(struct isolated_compiler *compiler, fw_error *error)
{
    int worker;
    TRY(start_worker(compiler, &worker, error));
    keep_worker(compiler, worker);
    return FW_OK;
}

static fw_status take_worker(struct isolated_compiler *compiler, int *worker, fw_error *error)
{
    pthread_mutex_lock(&compiler->lock);
    *worker = compiler->idle_count > 0 ? compiler->idle[--compiler->idle_count] : -1;
    pthread_mutex_unlock(&compiler->lock);
    if (*worker < 0)
        return start_worker(compiler, worker, error);
    if (!channel_has_ended(*worker, 0))
        return FW_OK;
    close(*worker);
    return start_worker(compiler, worker, error);
}

/* Fails only for a fault of the channel. The answer's own status goes to `outcome`. */
static fw_status ask(int socket, const char *text, const atomic_bool *stop, struct buffer *answer,
                     fw_error *outcome)
{
    static const fw_error none;
    TRY(channel_send(socket, span_of(text), &none, stop, outcome));
    return channel_receive(socket, answer, outcome, stop, outcome);
}

fw_status isolated_set_up(struct isolated_compiler *compiler, const char *setting,
                          size_t kept_count, fw_error *error)
{
    TRY(ask(compiler->template_socket, setting, NULL, &compiler->identity, error));
    TRY(error->status);
    compiler->kept_count = MIN(kept_count, ISOLATED_MAX_WORKERS);
    for (size_t i = 0; i < compiler->kept_count; i++)
        TRY(add_worker(compiler, error));
    return FW_OK;
}

fw_status isolated_compile(struct isolated_compiler *compiler, const char *source,
                           const atomic_bool *stop, struct buffer *binary, fw_error *error)
{
    int worker;
    TRY(take_worker(compiler, &worker, error));
    const fw_status status = ask(worker, source, stop, binary, error);
    if (status == FW_OK) {
        keep_worker(compiler, worker);
        return error->status;
    }

    close(worker);
    fw_error ignored; /* A compile that finds no worker tries again. */
    (void)add_worker(compiler, &ignored);
    if (status != FW_UNAVAILABLE)
        return status;
    return error_set(error, FW_INTERNAL,
                     "cannot compile a kernel: the compiler crashed or ran out of memory");
}

void isolated_close(struct isolated_compiler *compiler)
{
    while (compiler->idle_count > 0)
        close(compiler->idle[--compiler->idle_count]);
    close(compiler->template_socket);
    while (waitpid(compiler->template_id, NULL, 0) < 0 && errno == EINTR)
        continue;
    buffer_free(&compiler->identity);
}
