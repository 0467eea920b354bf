#include "engine/language/algorithms/keys.h"

#include <limits.h>

#include "engine/language/call.h"
#include "engine/language/values/primitives.h"

int keys_bits(fw_dtype dtype)
{
    return dtype == FW_BOOL ? 1 : CHAR_BIT * (int)fw_dtype_size(dtype_computed(dtype));
}

static fw_dtype unsigned_for(fw_dtype dtype)
{
    return fw_dtype_size(dtype) == sizeof(uint64_t) ? FW_UINT64 : FW_UINT32;
}

static struct value reinterpret(struct translation *t, struct value x, fw_dtype dtype)
{
    return failed(t) ? FAILURE : value_of_node(graph_reinterpret(t->graph, x.node, dtype));
}

struct value keys_float_bits(struct translation *t, struct value x)
{
    return reinterpret(t, x, unsigned_for(value_dtype(x)));
}

/* Names for formulas on the keys of a dtype. */
static struct call names_for(struct translation *t, fw_dtype dtype)
{
    const fw_dtype key = unsigned_for(dtype);
    struct call names = {.t = t};
    call_set(&names, "key", value_of_dtype(key));
    call_set(&names, "signed", value_of_dtype(key == FW_UINT64 ? FW_INT64 : FW_INT32));
    call_set(&names, "top", value_of_integer(keys_bits(dtype) - 1));
    return names;
}

struct value keys_of(struct translation *t, struct value x)
{
    const enum dtype_kind kind = dtype_kind(value_dtype(x));
    struct call names = names_for(t, value_dtype(x));
    call_set(&names, "x", x);
    if (kind != KIND_FLOAT)
        return call_formula(&names, kind == KIND_SIGNED ? "key(x) + (1 << top)" : "key(x)");
    call_set(&names, "bits", keys_float_bits(t, x));
    return call_formula(&names, "flips = key(signed(bits) >> top) | 1 << top;"
                                "where(x == x, bits ^ flips, iinfo(key).max)");
}

struct value keys_to_values(struct translation *t, struct value keys, fw_dtype dtype)
{
    struct call names = names_for(t, dtype);
    call_set(&names, "keys", keys);
    if (dtype_kind(dtype) == KIND_SIGNED)
        keys = call_formula(&names, "keys - (1 << top)");
    if (dtype_kind(dtype) == KIND_FLOAT)
        keys = reinterpret(t, call_formula(&names, "keys ^ (key(signed(~keys) >> top) | 1 << top)"),
                           dtype_computed(dtype));
    return value_convert(t, keys, dtype);
}
