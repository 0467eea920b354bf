/* The bytes that tell one program from another. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/program.h"

/* Writes over `scratch`, which is the caller's so that nothing need be allocated. The result is
 * empty when there is no memory. */
struct span signature_write(struct buffer *scratch, const struct program *program);

/* Gives back the program, which borrows from the signature and from the arena. */
fw_status signature_read(struct span signature, struct arena *arena, struct program *program,
                         fw_error *error);
