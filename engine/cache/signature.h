/* The bytes that tell one program from another. */
#pragma once

#include "common/buffer.h"
#include "common/program.h"

/* Writes over `scratch`, which is the caller's so that nothing need be allocated. The result is
 * empty when there is no memory. */
struct span signature_write(struct buffer *scratch, const struct program *program);
