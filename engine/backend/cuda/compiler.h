/* NVRTC, opened at run time so that the daemon also starts where it is missing. It needs no GPU. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct cuda_compiler;

/* `architecture` is a compute capability without its dot, such as 90. */
fw_status cuda_compiler_open(int architecture, struct cuda_compiler **compiler, fw_error *error);
void cuda_compiler_close(struct cuda_compiler *compiler); /* NULL is ignored. */

/* Its version and options, the architecture among them. */
const char *cuda_compiler_identity(const struct cuda_compiler *compiler);

/* Appends a CUBIN to `binary`. The source may include the embedded headers. Any number of threads
 * may compile at once. */
fw_status cuda_compile(const struct cuda_compiler *compiler, const char *source,
                       struct buffer *binary, fw_error *error);

/* Compiles likewise, but appends as text what the assembler says of registers and spills. */
fw_status cuda_compile_for_report(const struct cuda_compiler *compiler, const char *source,
                                  struct buffer *text, fw_error *error);
