/* Each file in this folder that has no header declares one group of functions, and ends with its
 * table.
 *
 * A builder gets its operands as the type rule has left them. C leaves the order of a call's
 * arguments open, so no call here has two that add nodes: the graph must not depend on the
 * compiler.
 */
#pragma once

#include "engine/language/call.h"
#include "engine/language/values/arguments.h"
#include "engine/language/values/axes.h"
#include "engine/language/values/primitives.h"

/* In the order for reading. */
#define FUNCTION_GROUP_TABLE(ROW) \
    ROW(arithmetic)               \
    ROW(comparisons)              \
    ROW(bits)                     \
    ROW(conversions)              \
    ROW(floats)                   \
    ROW(activations)              \
    ROW(reductions)               \
    ROW(statistics)               \
    ROW(quantiles)                \
    ROW(keyed)                    \
    ROW(histograms)               \
    ROW(ordering)                 \
    ROW(searching)                \
    ROW(scans)                    \
    ROW(products)                 \
    ROW(einsum)                   \
    ROW(views)                    \
    ROW(windows)                  \
    ROW(indexing)                 \
    ROW(joining)                  \
    ROW(tiling)                   \
    ROW(creation)                 \
    ROW(random)                   \
    ROW(inspection)

#define ROW(name) extern const struct function_group name##_group;
FUNCTION_GROUP_TABLE(ROW)
#undef ROW
