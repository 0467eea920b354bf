/* Unsigned keys that are in the order of the values that they stand for. */
#pragma once

#include "engine/language/values/value.h"

/* uint32 or uint64. -0 comes before +0, and any NaN has the highest key of all. */
struct value keys_of(struct translation *t, struct value x);
struct value keys_to_values(struct translation *t, struct value keys, fw_dtype dtype);

/* How many of the keys' low bits can be set. */
int keys_bits(fw_dtype dtype);

/* The bits of a float as an unsigned integer. */
struct value keys_float_bits(struct translation *t, struct value x);
