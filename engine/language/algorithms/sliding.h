/* Folds of long sliding windows, in a time that does not grow with their length. */
#pragma once

#include "engine/language/values/value.h"

/* As value_reduce, which it calls unless `x` is elementwise work on such windows. */
struct value sliding_reduce(struct translation *t, enum op fold, struct value x, uint32_t axes);
