#include "client/command/files/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* For the signal handler. It changes only while signals are held. */
static struct list uncommitted = {&uncommitted, &uncommitted};

static struct output_file *file_at(struct list *link)
{
    return CONTAINER_OF(link, struct output_file, link);
}

static void remove_files_and_die(int signal_number)
{
    for (struct list *link = uncommitted.next; link != &uncommitted; link = link->next)
        unlink(file_at(link)->temporary_path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void output_file_handle_signals(void)
{
    static const int fatal[] = {SIGALRM, SIGBUS,  SIGHUP,  SIGINT,  SIGPIPE,
                                SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        if (signal(fatal[i], remove_files_and_die) == SIG_IGN)
            signal(fatal[i], SIG_IGN); /* As under nohup. */
    }
    signal(SIGXFSZ, SIG_IGN); /* The write then fails, and is reported. */
}

static sigset_t hold_signals(void)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    return previous;
}

static fw_status write_failure(const struct output_file *file, fw_error *error)
{
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    const char *cause = strerror(errno);
    return error_set(error, full ? FW_RESOURCE_EXHAUSTED : FW_INVALID_ARGUMENT,
                     "cannot write %s: %s", quote(span_of(file->name)).text, cause);
}

/* The functions that open return a descriptor, or -1 with errno set. */
static int open_temporary(struct output_file *file, mode_t mode)
{
    if (!file->path)
        return -1;
    const int directory_bytes = (int)(basename(file->path) - file->path);
    char *temporary;
    if (asprintf(&temporary, "%.*s.fusewire-XXXXXX", directory_bytes, file->path) < 0)
        return -1;

    const sigset_t previous = hold_signals();
    const int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0) {
        free(temporary);
    } else {
        file->temporary_path = temporary;
        list_append(&uncommitted, &file->link);
        fchmod(descriptor, mode); /* Where the file system has no modes, this may fail. */
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return descriptor;
}

static void remove_temporary(struct output_file *file)
{
    const sigset_t previous = hold_signals();
    unlink(file->temporary_path);
    list_remove(&file->link);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    free(file->temporary_path);
    file->temporary_path = NULL;
}

/* The real path of a file that does not exist yet, or NULL. */
static char *resolve_directory(const char *name)
{
    const char *base = basename(name);
    char *directory = base > name ? strndup(name, (size_t)(base - name)) : strdup(".");
    char real[PATH_MAX];
    char *path;
    if (!directory || !realpath(directory, real) || asprintf(&path, "%s/%s", real, base) < 0)
        path = NULL;
    free(directory);
    return path;
}

static int open_new(struct output_file *file)
{
    /* A link to nothing is refused, as by cp: a rename would replace the link itself. */
    if (lstat(file->name, &(struct stat){0}) == 0) {
        errno = ENOENT;
        return -1;
    }
    const mode_t mask = umask(0);
    umask(mask);
    file->path = resolve_directory(file->name);
    return open_temporary(file, DEFFILEMODE & ~mask);
}

static bool is_standard_output(const struct stat *about)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == about->st_dev &&
           output.st_ino == about->st_ino;
}

static int open_descriptor(struct output_file *file)
{
    struct stat about;
    if (strcmp(file->name, "-") == 0)
        return dup(STDOUT_FILENO);
    if (stat(file->name, &about) != 0)
        return errno == ENOENT && *file->name ? open_new(file) : -1;
    if (is_standard_output(&about))
        return dup(STDOUT_FILENO);
    if (!S_ISREG(about.st_mode))
        return open(file->name, O_WRONLY | O_CLOEXEC);
    if (access(file->name, W_OK) != 0) /* A rename would not respect it. */
        return -1;
    file->path = realpath(file->name, NULL);
    return open_temporary(file, about.st_mode & ACCESSPERMS);
}

fw_status output_file_open(struct output_file *file, const char *name, fw_error *error)
{
    *file = (struct output_file){.name = name};
    const int descriptor = open_descriptor(file);
    if (descriptor < 0)
        return write_failure(file, error);
    file->stream = fdopen(descriptor, "wb");
    if (file->stream)
        return FW_OK;
    const fw_status status = write_failure(file, error);
    close(descriptor);
    return status;
}

fw_status output_file_close(struct output_file *file, bool written, fw_error *error)
{
    if (!written)
        return write_failure(file, error);
    const int closed = fclose(file->stream);
    file->stream = NULL;
    return closed == 0 ? FW_OK : write_failure(file, error);
}

static bool exchange(const struct output_file *file)
{
    return renameat2(AT_FDCWD, file->temporary_path, AT_FDCWD, file->path, RENAME_EXCHANGE) == 0;
}

/* An exchange keeps the old file, in case a later one cannot take its name. */
static bool take_name(struct output_file *file)
{
    struct stat about;
    file->replaced = lstat(file->path, &about) == 0;
    const bool is_last = file->link.next == &uncommitted;
    file->exchanged = !is_last && file->replaced && !S_ISDIR(about.st_mode) && exchange(file);
    return file->exchanged || rename(file->temporary_path, file->path) == 0;
}

/* Where the file system has no exchange, the old file is gone, and the new one is better than none.
 */
static void give_name_back(const struct output_file *file)
{
    if (file->exchanged)
        exchange(file);
    else if (!file->replaced)
        unlink(file->path);
}

fw_status output_file_commit_all(fw_error *error)
{
    const sigset_t previous = hold_signals();
    struct list *link = uncommitted.next;
    while (link != &uncommitted && take_name(file_at(link)))
        link = link->next;

    const fw_status status = link == &uncommitted ? FW_OK : write_failure(file_at(link), error);
    while (status != FW_OK && (link = link->previous) != &uncommitted)
        give_name_back(file_at(link));
    while (!list_is_empty(&uncommitted))
        remove_temporary(file_at(list_shift(&uncommitted)));
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return status;
}

void output_file_free(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary_path)
        remove_temporary(file);
    free(file->path);
    *file = (struct output_file){0};
}
