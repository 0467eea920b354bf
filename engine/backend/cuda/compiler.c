#include "engine/backend/cuda/compiler.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/arena.h"
#include "engine/codegen/device_headers.h"

#define NVRTC_FUNCTION_TABLE(ROW) \
    ROW(nvrtcVersion)             \
    ROW(nvrtcGetErrorString)      \
    ROW(nvrtcCreateProgram)       \
    ROW(nvrtcDestroyProgram)      \
    ROW(nvrtcCompileProgram)      \
    ROW(nvrtcGetProgramLogSize)   \
    ROW(nvrtcGetProgramLog)       \
    ROW(nvrtcGetCUBINSize)        \
    ROW(nvrtcGetCUBIN)

static const char *const fixed_options[] = {
    "--std=c++17", "--fmad=false", /* a * b + c must round twice, as it does in NumPy. */
    "--minimal",
#if CUDART_VERSION >= 13000
    "--no-cache", /* Or NVRTC keeps a second copy of each kernel in the home directory. */
#endif
};

struct cuda_compiler {
#define ROW(name) __typeof__(name) *name;
    NVRTC_FUNCTION_TABLE(ROW)
#undef ROW
    struct arena arena;
    const char **header_names;
    const char **header_texts;
    char architecture_option[64];
    const char *options[COUNT_OF(fixed_options) + 1];
    struct buffer identity;
};

/* The library is never closed: it keeps state for each thread that has compiled. */
static fw_status find_functions(struct cuda_compiler *compiler, fw_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libnvrtc.so.%d", CUDA_LIBRARY_DIR, CUDART_VERSION / 1000);
    const char *soname = strrchr(path, '/') + 1;
    void *library = dlopen(soname, RTLD_NOW);
    if (!library)
        library = dlopen(path, RTLD_NOW);
    if (!library)
        return error_set(error, FW_UNAVAILABLE,
                         "cannot load NVRTC (%s); install it, or add the folder that holds %s to "
                         "LD_LIBRARY_PATH",
                         dlerror(), soname);

#define ROW(name)                                               \
    compiler->name = (__typeof__(name) *)dlsym(library, #name); \
    if (!compiler->name)                                        \
        return error_set(error, FW_UNAVAILABLE, "%s has no %s", soname, #name);
    NVRTC_FUNCTION_TABLE(ROW)
#undef ROW
    return FW_OK;
}

/* NVRTC asks for this library by name during its first compile, and finds it only on the search
 * path or already loaded. If it is not beside NVRTC either, that compile says so. */
static void preload_builtins(const struct cuda_compiler *compiler, int major, int minor)
{
    Dl_info nvrtc;
    const char *slash =
        dladdr((void *)compiler->nvrtcVersion, &nvrtc) ? strrchr(nvrtc.dli_fname, '/') : NULL;
    if (!slash)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc.dli_fname),
             nvrtc.dli_fname, major, minor);
    dlopen(path, RTLD_NOW);
}

static fw_status list_headers(struct cuda_compiler *compiler, fw_error *error)
{
    compiler->header_names = ARENA_NEW(&compiler->arena, const char *, device_header_count);
    compiler->header_texts = ARENA_NEW(&compiler->arena, const char *, device_header_count);
    if (!compiler->header_names || !compiler->header_texts)
        return error_no_memory(error);
    for (size_t i = 0; i < device_header_count; i++) {
        compiler->header_names[i] = device_headers[i].name;
        compiler->header_texts[i] = device_headers[i].text;
    }
    return FW_OK;
}

static fw_status set_up(struct cuda_compiler *compiler, int architecture, fw_error *error)
{
    TRY(find_functions(compiler, error));
    TRY(list_headers(compiler, error));

    int major;
    int minor;
    if (compiler->nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return error_set(error, FW_UNAVAILABLE, "NVRTC does not tell its version");
    preload_builtins(compiler, major, minor);

    snprintf(compiler->architecture_option, sizeof compiler->architecture_option,
             "--gpu-architecture=sm_%d", architecture);
    compiler->options[0] = compiler->architecture_option;
    memcpy(&compiler->options[1], fixed_options, sizeof fixed_options);

    buffer_printf(&compiler->identity, "NVRTC %d.%d", major, minor);
    for (size_t i = 0; i < COUNT_OF(compiler->options); i++)
        buffer_printf(&compiler->identity, " %s", compiler->options[i]);
    return compiler->identity.failed ? error_no_memory(error) : FW_OK;
}

fw_status cuda_compiler_open(int architecture, struct cuda_compiler **compiler, fw_error *error)
{
    struct cuda_compiler *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    const fw_status status = set_up(opened, architecture, error);
    if (status == FW_OK)
        *compiler = opened;
    else
        cuda_compiler_close(opened);
    return status;
}

void cuda_compiler_close(struct cuda_compiler *compiler)
{
    if (!compiler)
        return;
    arena_free(&compiler->arena);
    buffer_free(&compiler->identity);
    free(compiler);
}

const char *cuda_compiler_identity(const struct cuda_compiler *compiler)
{
    return compiler->identity.bytes;
}

/* For the caller to free. NULL if it cannot be had. */
static char *read_log(const struct cuda_compiler *compiler, nvrtcProgram program)
{
    size_t size = 0;
    char *log = NULL;
    if (program && compiler->nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS)
        log = calloc(size + 1, 1);
    if (log && compiler->nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS)
        return log;
    free(log);
    return NULL;
}

/* Reports a failure with as much of the program's log as fits, on one line. */
static fw_status report(const struct cuda_compiler *compiler, nvrtcProgram program,
                        nvrtcResult result, fw_error *error)
{
    char *log = read_log(compiler, program);
    for (char *end = log; end && (end = strchr(end, '\n'));)
        *end = ' ';
    const fw_status status =
        result == NVRTC_ERROR_OUT_OF_MEMORY ? FW_RESOURCE_EXHAUSTED : FW_INTERNAL;
    error_format(error, status, "cannot compile a kernel (%s): %s",
                 compiler->nvrtcGetErrorString(result), log ? log : "no log");
    free(log);
    return status;
}

static nvrtcResult build_binary(const struct cuda_compiler *compiler, nvrtcProgram program,
                                struct buffer *binary)
{
    size_t size = 0;
    nvrtcResult result =
        compiler->nvrtcCompileProgram(program, COUNT_OF(compiler->options), compiler->options);
    if (result == NVRTC_SUCCESS)
        result = compiler->nvrtcGetCUBINSize(program, &size);
    if (result != NVRTC_SUCCESS)
        return result;

    char *cubin = buffer_reserve(binary, size);
    if (!cubin)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    binary->size += size;
    return compiler->nvrtcGetCUBIN(program, cubin);
}

static nvrtcResult build_report(const struct cuda_compiler *compiler, nvrtcProgram program,
                                struct buffer *text)
{
    const char *options[COUNT_OF(compiler->options) + 1] = {"--ptxas-options=--verbose"};
    memcpy(&options[1], compiler->options, sizeof compiler->options);
    const nvrtcResult result = compiler->nvrtcCompileProgram(program, COUNT_OF(options), options);
    if (result != NVRTC_SUCCESS)
        return result;

    char *log = read_log(compiler, program);
    if (!log)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    buffer_printf(text, "%s", log);
    free(log);
    return text->failed ? NVRTC_ERROR_OUT_OF_MEMORY : NVRTC_SUCCESS;
}

typedef nvrtcResult build_fn(const struct cuda_compiler *compiler, nvrtcProgram program,
                             struct buffer *product);

static fw_status compile(const struct cuda_compiler *compiler, const char *source, build_fn *build,
                         struct buffer *product, fw_error *error)
{
    nvrtcProgram program = NULL;
    nvrtcResult result =
        compiler->nvrtcCreateProgram(&program, source, "kernel.cu", (int)device_header_count,
                                     compiler->header_texts, compiler->header_names);
    if (result == NVRTC_SUCCESS)
        result = build(compiler, program, product);
    const fw_status status =
        result == NVRTC_SUCCESS ? FW_OK : report(compiler, program, result, error);
    if (program)
        compiler->nvrtcDestroyProgram(&program);
    return status;
}

fw_status cuda_compile(const struct cuda_compiler *compiler, const char *source,
                       struct buffer *binary, fw_error *error)
{
    return compile(compiler, source, build_binary, binary, error);
}

fw_status cuda_compile_for_report(const struct cuda_compiler *compiler, const char *source,
                                  struct buffer *text, fw_error *error)
{
    return compile(compiler, source, build_report, text, error);
}
