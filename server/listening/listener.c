#include "server/listening/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#define LOCK_TRIES 500
#define LOCK_PAUSE_MS 10

static fw_status system_error(const char *action, fw_error *error)
{
    return error_set(error, FW_UNAVAILABLE, "%s: %s", action, strerror(errno));
}

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static fw_status check_stale(const struct sockaddr_un *name, fw_error *error)
{
    const int probe = new_socket(AF_UNIX);
    if (probe < 0)
        return system_error("socket", error);
    fw_status status = FW_OK;
    if (connect(probe, (const struct sockaddr *)name, sizeof *name) == 0 || errno == EAGAIN)
        status = error_set(error, FW_UNAVAILABLE, "another daemon is already listening there");
    else if (errno != ECONNREFUSED && errno != ENOENT)
        status = system_error("checking whether the socket is in use", error);
    close(probe);
    return status;
}

static fw_status remove_stale(const struct sockaddr_un *name, fw_error *error)
{
    struct stat file;
    if (lstat(name->sun_path, &file) != 0)
        return FW_OK;
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, FW_INVALID_ARGUMENT, "the file exists and is not a socket");
    TRY(check_stale(name, error));
    if (unlink(name->sun_path) != 0 && errno != ENOENT)
        return system_error("removing the stale socket", error);
    return FW_OK;
}

static fw_status bind_and_listen(struct listener *listener, const gid_t *group, fw_error *error)
{
    const struct sockaddr_un *name = &listener->address.socket.local;
    TRY(remove_stale(name, error));
    /* Linux gives the file the socket's mode, less the mask. Nobody can connect until it also has
     * its group. */
    if (fchmod(listener->socket, S_IRUSR | S_IWUSR | (group ? S_IRGRP | S_IWGRP : 0)) != 0)
        return system_error("setting its mode", error);
    const mode_t usual_mask = umask(0);
    const int result = bind(listener->socket, (const struct sockaddr *)name, sizeof *name);
    umask(usual_mask);
    if (result != 0 || lstat(name->sun_path, &listener->file) != 0)
        return system_error("bind", error);
    if (group && lchown(name->sun_path, (uid_t)-1, *group) != 0)
        return system_error("giving it to the group, which this user must be in", error);
    if (listen(listener->socket, SOMAXCONN) != 0)
        return system_error("listen", error);
    return FW_OK;
}

/* The wait is bounded because anyone who can read the directory can lock it. */
static fw_status lock(int directory, fw_error *error)
{
    for (int tries = 1; flock(directory, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return system_error("locking its directory", error);
        uv_sleep(LOCK_PAUSE_MS);
    }
    return FW_OK;
}

/* Without the lock, daemons that start together could each take the other's socket for stale. */
static fw_status take_path(struct listener *listener, const gid_t *group, fw_error *error)
{
    struct sockaddr_un name = listener->address.socket.local;
    const int directory = open(dirname(name.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return system_error("opening its directory", error);
    fw_status status = lock(directory, error);
    if (status == FW_OK)
        status = bind_and_listen(listener, group, error);
    close(directory);
    return status;
}

static fw_status take_port(struct listener *listener, fw_error *error)
{
    struct address *address = &listener->address;
    /* Or a restart would have to wait for the last run's connections to time out. */
    if (setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener->socket, &address->socket.any, address->socket_bytes) != 0)
        return system_error("bind", error);
    if (listen(listener->socket, SOMAXCONN) != 0)
        return system_error("listen", error);
    address_of_socket(listener->socket, address);
    return FW_OK;
}

fw_status listener_open(struct listener *listener, const struct address *address,
                        const gid_t *group, fw_error *error)
{
    TRY(address_check_directory(address, true, error));
    *listener =
        (struct listener){.address = *address, .socket = new_socket(address->socket.any.sa_family)};
    if (listener->socket < 0)
        return system_error("socket", error);
    if ((address_is_unix(address) ? take_path(listener, group, error)
                                  : take_port(listener, error)) == FW_OK)
        return FW_OK;
    listener_close(listener);
    return error_prefix(error, "cannot listen on %s: ", quote(span_of(address->text)).text);
}

void listener_close(struct listener *listener)
{
    /* The file goes first: while the socket listens, no other daemon will replace it. */
    const char *path = listener->address.socket.local.sun_path;
    struct stat file;
    if (address_is_unix(&listener->address) && lstat(path, &file) == 0 &&
        file.st_dev == listener->file.st_dev && file.st_ino == listener->file.st_ino)
        unlink(path);
    close(listener->socket);
}
