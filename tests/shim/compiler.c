#include "tests/shim/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "engine/codegen/device_headers.h"

#define HOST_INTRINSICS "#include \"" SHIM_DIR "/intrinsics.h\"\n"
#define NAP_US 2000
#define EPILOGUE "\nEXPORT_KERNEL(" PLAN_KERNEL_NAME ")\n"

/* Without unique symbols, each kernel has its own shared memory and can be unloaded. Fibers must
 * keep their variables on their own stacks, which the check for use after return would not. */
#define COMPILE_COMMAND                                                                       \
    "g++", "-std=c++17", "-O0", "-g1", "-pipe", "-ffp-contract=off", "-fno-exceptions",       \
        "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all",      \
        "--param=asan-use-after-return=0", "-fvisibility=hidden", "-fno-gnu-unique", "-fPIC", \
        "-shared", "-nostdlib"

static fw_status file_error(const char *path, fw_error *error)
{
    return error_set(error, FW_INTERNAL, "%s: %s", path, strerror(errno));
}

static fw_status write_file(const char *path, struct span content, const char *ending,
                            fw_error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return file_error(path, error);
    const bool written =
        fwrite(content.bytes, 1, content.size, file) == content.size && fputs(ending, file) >= 0;
    return fclose(file) == 0 && written ? FW_OK : file_error(path, error);
}

static fw_status read_file(const char *path, struct buffer *content, fw_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return file_error(path, error);
    while (!feof(file) && !ferror(file)) {
        char piece[16 * KIB];
        buffer_append(content, piece, fread(piece, 1, sizeof piece, file));
    }
    const bool complete = !ferror(file);
    fclose(file);
    if (!complete)
        return file_error(path, error);
    return content->failed ? error_no_memory(error) : FW_OK;
}

static void name_file(struct compiler *compiler, const char *extension, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%u.%s", compiler->directory, compiler->files_named++, extension);
}

fw_status compiler_open(struct compiler *compiler, fw_error *error)
{
    const char *parent = getenv("TMPDIR");
    snprintf(compiler->directory, sizeof compiler->directory, "%s/fusewire-shim-XXXXXX",
             parent ? parent : P_tmpdir);
    if (!mkdtemp(compiler->directory))
        return file_error(compiler->directory, error);

    for (size_t i = 0; i < device_header_count; i++) {
        const struct device_header *header = &device_headers[i];
        const bool replaced = strcmp(header->name, "intrinsics.cuh") == 0;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", compiler->directory, header->name);
        TRY(write_file(path, span_of(replaced ? HOST_INTRINSICS : header->text), "", error));
    }
    return FW_OK;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void compiler_close(struct compiler *compiler)
{
    nftw(compiler->directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

/* In a process group of its own, since the work is done by its children. */
static fw_status spawn(char *const *command, pid_t *child, fw_error *error)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int failure = posix_spawnp(child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return error_set(error, FW_INTERNAL, "cannot run %s: %s", command[0], strerror(failure));
    return FW_OK;
}

static fw_status run_compiler(char *source_path, char *binary_path, const atomic_bool *stop,
                              fw_error *error)
{
    char *const command[] = {COMPILE_COMMAND, source_path, "-lgcc", "-o", binary_path, NULL};
    pid_t child;
    TRY(spawn(command, &child, error));
    int status;
    for (pid_t ended; (ended = waitpid(child, &status, WNOHANG)) != child; usleep(NAP_US)) {
        if (ended < 0)
            return error_set(error, FW_INTERNAL, "lost %s: %s", command[0], strerror(errno));
        if (*stop)
            kill(-child, SIGKILL);
    }
    if (status != 0 && *stop)
        return error_set(error, FW_CANCELLED, "the compile was stopped");
    if (status != 0)
        return error_set(error, FW_INTERNAL, "%s failed: see the daemon's log", command[0]);
    return FW_OK;
}

fw_status compiler_compile(struct compiler *compiler, const char *source, const atomic_bool *stop,
                           struct buffer *binary, fw_error *error)
{
    char source_path[PATH_MAX];
    char binary_path[PATH_MAX];
    name_file(compiler, "cpp", source_path);
    name_file(compiler, "out", binary_path);
    TRY(write_file(source_path, span_of(source), EPILOGUE, error));
    TRY(run_compiler(source_path, binary_path, stop, error));
    return read_file(binary_path, binary, error);
}

fw_status compiler_load(struct compiler *compiler, struct span binary, void **library,
                        fw_error *error)
{
    char path[PATH_MAX];
    name_file(compiler, "so", path);
    TRY(write_file(path, binary, "", error));
    *library = dlopen(path, RTLD_NOW);
    return *library ? FW_OK : error_set(error, FW_INTERNAL, "%s", dlerror());
}
