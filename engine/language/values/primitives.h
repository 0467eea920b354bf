/* The graph's operations, on tensors and weak numbers alike. Operands are promoted and broadcast,
 * and an operation on numbers alone is folded. Every function of the language is written in these.
 */
#pragma once

#include "engine/language/values/value.h"

/* The promoted dtype is in the operation's domain. */
struct value value_unary(struct translation *t, enum op op, struct value x);
struct value value_binary(struct translation *t, enum op op, struct value x, struct value y);

/* `condition` is a bool. */
struct value value_select(struct translation *t, struct value condition, struct value x,
                          struct value y);

/* Whether `x` is not zero. */
struct value value_truth(struct translation *t, struct value x);

/* A tensor of `dtype`, as promotion makes it: nothing is rounded to 16 bits. */
struct value value_convert(struct translation *t, struct value x, fw_dtype dtype);

/* A tensor of `dtype`, as `astype` makes it. */
struct value value_cast(struct translation *t, struct value x, fw_dtype dtype);

/* A number rounded to the precision of a 16-bit float or a bool, and still weak. */
struct value value_round_number(struct translation *t, struct value x, fw_dtype dtype);

/* Gives a number or a list its default dtype. */
struct value value_to_tensor(struct translation *t, struct value x);

/* `x` has the dtype and shape of `like`, or is weak if that is. */
struct value value_full_like(struct translation *t, struct value like, struct value x);

/* `x` converted and broadcast. */
struct value value_fill(struct translation *t, struct value x, fw_dtype dtype,
                        const struct shape *shape);

/* These take tensors. `axes` has one bit for each axis, and `shape` fits `x`. */
struct value value_reshape(struct translation *t, struct value x, const struct shape *shape);
struct value value_broadcast(struct translation *t, struct value x, const struct shape *shape);
struct value value_reduce(struct translation *t, enum op fold, struct value x, uint32_t axes);
struct value value_scan(struct translation *t, enum op fold, struct value x, int64_t axis);

/* As graph_store. */
struct value value_store(struct translation *t, struct value x);

/* What a fold of no elements gives. */
struct value value_identity(struct translation *t, enum op fold, fw_dtype dtype);

/* `x`, but a run fails with `message` if it computes an element for which `is_valid` is false.
 * If that is a number, it is the translation that fails. */
struct value value_guard(struct translation *t, struct value x, struct value is_valid,
                         const char *message);
