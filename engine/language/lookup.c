#include "engine/language/lookup.h"

#include <strings.h>

#include "engine/language/functions/groups.h"

#define LONGEST_COMPARED_NAME 32

static const struct function_group *const groups[] = {
#define ROW(name) &name##_group,
    FUNCTION_GROUP_TABLE(ROW)
#undef ROW
};

#define BY_DATA "its shape would depend on data; use where(condition, a, b) and a reduction"
#define BY_STARTS "(x, searchsorted(starts[1:], arange(len(x)), 'right'), len(starts))"

/* NumPy's functions that have no near name here. */
static const struct {
    const char *name;
    const char *advice;
} missing[] = {
    {"nonzero", BY_DATA},
    {"argwhere", BY_DATA},
    {"flatnonzero", BY_DATA},
    {"compress", BY_DATA},
    {"extract", BY_DATA},
    {"unique", "its shape would depend on data; use bincount, or s = sort(x); s[1:] != s[:-1]"},
    {"random", "write uniform(shape, seed=s) or normal(shape, seed=s)"},
    {"diagonal", "write i = arange(len(x)); x[i, i]"},
    {"trace", "write i = arange(len(x)); sum(x[i, i])"},
    {"select", "nest calls of where(condition, a, b)"},
    {"isin", "write any(x[..., None] == values, axis=-1), or for many values use searchsorted"},
    {"lexsort", "for lexsort((b, a)), write i = argsort(b); i[argsort(a[i])]"},
    {"add.at", "write x + segment_sum(values, indices, len(x))"},
    {"minimum.at", "write minimum(x, segment_min(values, indices, len(x)))"},
    {"maximum.at", "write maximum(x, segment_max(values, indices, len(x)))"},
    {"add.reduceat", "write segment_sum" BY_STARTS},
    {"minimum.reduceat", "write segment_min" BY_STARTS},
    {"maximum.reduceat", "write segment_max" BY_STARTS},
    {"histogramdd", "use histogram2d, or combine each axis's digitize into one key for bincount"},
    {"lib.stride_tricks.as_strided", "use sliding_window_view and slices"},
};

const struct function *function_at(size_t index, const struct function_group **group)
{
    for (size_t i = 0; i < COUNT_OF(groups); index -= groups[i++]->count) {
        if (index >= groups[i]->count)
            continue;
        if (group)
            *group = groups[i];
        return &groups[i]->functions[index];
    }
    return NULL;
}

static bool has_name(const struct function *function, struct span name)
{
    for (size_t i = 0; i < FUNCTION_MAX_NAMES && function->names[i]; i++) {
        if (function->names[i][0] == name.bytes[0] && span_is(name, function->names[i]))
            return true;
    }
    return false;
}

const struct function *function_find(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(groups) && name.size > 0; i++) {
        for (size_t j = 0; j < groups[i]->count; j++) {
            if (has_name(&groups[i]->functions[j], name))
                return &groups[i]->functions[j];
        }
    }
    return NULL;
}

const char *function_advice(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(missing); i++) {
        if (span_is(name, missing[i].name))
            return missing[i].advice;
    }
    return NULL;
}

/* Swapping two neighbors is one edit, and a change of case is none. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t edits[LONGEST_COMPARED_NAME + 1][LONGEST_COMPARED_NAME + 1];
    const size_t rows = MIN(a.size, LONGEST_COMPARED_NAME);
    const size_t columns = MIN(b.size, LONGEST_COMPARED_NAME);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            const bool differ = strncasecmp(&a.bytes[i - 1], &b.bytes[j - 1], 1) != 0;
            size_t best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a.bytes[i - 1] == b.bytes[j - 2] &&
                a.bytes[i - 2] == b.bytes[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][columns];
}

const char *function_nearest(struct span name)
{
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    const struct function *function;
    for (size_t i = 0; (function = function_at(i, NULL)); i++) {
        const char *const *names = function->names;
        for (size_t j = 0; j < FUNCTION_MAX_NAMES && names[j]; j++) {
            const size_t edits = edit_distance(name, span_of(names[j]));
            if (edits < fewest) {
                nearest = names[j];
                fewest = edits;
            }
        }
    }
    return nearest;
}
