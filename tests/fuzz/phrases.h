/* Writes random pieces of the planner's cases. Most are valid, and the rest nearly so. */
#pragma once

#include "common/buffer.h"
#include "common/span.h"

struct phrases {
    struct buffer out;
    unsigned seed;
};

/* A random number from 0 up to `end`, which is left out. */
size_t phrases_below(struct phrases *phrases, size_t end);

void phrases_add_size(struct phrases *phrases);
void phrases_add_sizes(struct phrases *phrases); /* Of a shape, with commas between them. */
void phrases_add_dtype(struct phrases *phrases);
void phrases_add_function_name(struct phrases *phrases);

/* Anything that might be passed where something else belongs. It may use `operand`. */
void phrases_add_odd_value(struct phrases *phrases, struct span operand);

/* An expression that computes something from `operand`. */
void phrases_add_use(struct phrases *phrases, struct span operand);
