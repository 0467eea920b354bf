#include "tests/fuzz/phrases.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/dtype.h"
#include "engine/language/catalog.h"

#define PICK(phrases, items) (items)[phrases_below(phrases, COUNT_OF(items))]

/* In a pattern, $ is the operand, # a size, @ an axis, & a dtype and ? an odd value. */
static const char *const uses[] = {
    "sort($)",
    "sort($, axis=@, descending=True)",
    "sort($, axis=None)[#:#]",
    "sort($)[..., -#:]",
    "sort($, axis=0)[#]",
    "argsort($, axis=@)",
    "argsort($)[..., :#]",
    "argsort($)[..., ::-1][..., :#]",
    "top_k($, #)[0]",
    "top_k($, #, axis=@, largest=False)[1]",
    "median($)",
    "nanmedian($, axis=@)",
    "quantile($, [0, 0.3, 1], axis=@)",
    "nanpercentile($, 99, axis=@, keepdims=True)",
    "quantile($, linspace(0, 1, #), method='nearest')",
    "bincount($.astype(int32).ravel(), minlength=#)",
    "bincount(arange($.size) % 3, $.ravel(), #)",
    "segment_sum($, arange($.shape[0]) // 2, #)",
    "segment_mean($, zeros($.shape[0], int8), #)",
    "segment_max($, argsort($.ravel())[:$.shape[0]], #)",
    "histogram($, #)[0]",
    "histogram($, #, (0, #), weights=$)[0]",
    "histogram($, arange(#))[0]",
    "histogram2d($.ravel(), $.ravel(), (#, #))[0]",
    "searchsorted(arange(#), $)",
    "searchsorted($.ravel(), $, side='right')",
    "sliding_window_view($, #, axis=@)",
    "sliding_window_view($, #, axis=@).sum(-1)",
    "sliding_window_view($, #, axis=@).max(-1)",
    "sliding_window_view($, (#, #), axis=(@, @)).mean((-2, -1))",
    "take($, arange(#), axis=@)",
    "$.astype(&)",
    "$.T",
    "$[::-#]",
    "$[#:]",
    "$[..., :#]",
    "$[..., None]",
    "$.reshape(#, -1)",
    "broadcast_to($, (#,) + $.shape)",
    "sum($, axis=@)",
    "cumsum($, axis=@)",
    "softmax($, axis=@)",
    "concat([$, $], axis=@)",
    "($ * $)",
    "($ > #)",
    "($[:, None] - $[None])",
    "($[1:] + $[:-1])",
    "matmul($, $.T)",
    "($ - mean($, axis=@, keepdims=True))",
    "(sum($, axis=0), max($, axis=-1))",
    "$[?]",
    "$[?, ?]",
    "$[?:?:?]",
    "($ ** ?)",
    "(? // $)",
    "($ << ?)",
    "($, $ + 1)",
};

/* clang-format off */
static const char *const odd_values[] = {
    "#", "#", "-#", "@", "0", "2 ** 63", "-2 ** 63", "2 ** 64", "2 ** 126", "-2 ** 126",
    "0.5", "-0.0", "#.0", "1e308", "5e-324", "inf", "-inf", "nan", "True", "False",
    "None", "...", "&", "int", "''", "'same'", "'edge'", "sum", "np", "finfo(float16)",
    "()", "[]", "[[]]", "(#,)", "(#, #)", "(@, @)", "(?, ?)", "[?, ?]", "[[#, #], [#, #]]",
    "$", "$.shape", "$[0]", "$[:0]", "$.ravel()", "$.sum()", "($ > 0)", "[$, $]", "&($)",
    "&(#)", "arange(#)", "zeros((#, #), &)",
};
/* clang-format on */

/* What suits a parameter, by the start of its name. */
static const struct {
    const char *name;
    const char *pattern;
} usual_values[] = {
    {"x", "$"},
    {"obj", "$"},
    {"values", "$"},
    {"weights", "$"},
    {"arrays", "[$, $]"},
    {"where", "$ > 0"},
    {"axis", "@"},
    {"dtype", "&"},
    {"keep", "True"},
    {"q", "0.5"},
    {"shape", "(#, #)"},
    {"ids", "int8($)"},
    {"indices", "[0, @]"},
    {"range", "(-#, #)"},
};

size_t phrases_below(struct phrases *phrases, size_t end)
{
    return (size_t)rand_r(&phrases->seed) % end;
}

/* Schedules change at powers of two and just beside them. */
void phrases_add_size(struct phrases *phrases)
{
    static const size_t bit_counts[] = {3, 3, 8, 14, 14, 24, 34, 64};
    const uint64_t power = UINT64_C(1) << phrases_below(phrases, PICK(phrases, bit_counts));
    const size_t spread = phrases_below(phrases, 3) ? 3 : power;
    buffer_printf(&phrases->out, "%" PRIu64, power - 1 + phrases_below(phrases, spread));
}

/* A shape of many axes needs short ones, or it has too many elements. */
void phrases_add_sizes(struct phrases *phrases)
{
    static const size_t ranks[] = {0, 1, 1, 2, 2, 2, 3, 3, 4, FW_MAX_RANK - 1, FW_MAX_RANK};
    const size_t rank = PICK(phrases, ranks);
    for (size_t axis = 0; axis < rank; axis++) {
        buffer_append(&phrases->out, ",", axis > 0);
        if (phrases_below(phrases, rank) < 3)
            phrases_add_size(phrases);
        else
            buffer_printf(&phrases->out, "%zu", 1 + phrases_below(phrases, 2));
    }
}

void phrases_add_dtype(struct phrases *phrases)
{
    const fw_dtype dtype = (fw_dtype)phrases_below(phrases, DTYPE_COUNT);
    buffer_printf(&phrases->out, "%s", fw_dtype_name(dtype));
}

static struct catalog_entry pick_function(struct phrases *phrases)
{
    return catalog_get(phrases_below(phrases, catalog_count()));
}

void phrases_add_function_name(struct phrases *phrases)
{
    buffer_printf(&phrases->out, "%s", pick_function(phrases).name);
}

static void add_pattern(struct phrases *phrases, const char *pattern, struct span operand)
{
    for (const char *next = pattern; *next; next++) {
        if (*next == '$')
            buffer_append(&phrases->out, operand.bytes, operand.size);
        else if (*next == '#')
            phrases_add_size(phrases);
        else if (*next == '@')
            buffer_printf(&phrases->out, "%d", (int)phrases_below(phrases, 4) - 2);
        else if (*next == '&')
            phrases_add_dtype(phrases);
        else if (*next == '?')
            phrases_add_odd_value(phrases, operand);
        else
            buffer_append(&phrases->out, next, 1);
    }
}

void phrases_add_odd_value(struct phrases *phrases, struct span operand)
{
    add_pattern(phrases, PICK(phrases, odd_values), operand);
}

static const char *usual_pattern(const char *parameter)
{
    for (size_t i = 0; i < COUNT_OF(usual_values); i++)
        if (strncmp(parameter, usual_values[i].name, strlen(usual_values[i].name)) == 0)
            return usual_values[i].pattern;
    return "#";
}

/* `parameter` is as in a signature. One that has a default is mostly left out. */
static void add_argument(struct phrases *phrases, const char *parameter, struct span operand)
{
    const char *equals = strchr(parameter, '=');
    if (strcmp(parameter, "*") == 0 || (equals && phrases_below(phrases, 3) != 0))
        return;
    if (equals)
        buffer_append(&phrases->out, parameter, (size_t)(equals + 1 - parameter));
    add_pattern(phrases, phrases_below(phrases, 3) ? usual_pattern(parameter) : "?", operand);
    buffer_printf(&phrases->out, ",");
}

/* Most functions are elementwise and much alike, so the longer of two signatures is taken. */
static void add_call(struct phrases *phrases, struct span operand)
{
    struct catalog_entry function = pick_function(phrases);
    const struct catalog_entry other = pick_function(phrases);
    if (strlen(other.signature) > strlen(function.signature))
        function = other;

    char *rest = function.signature;
    buffer_printf(&phrases->out, "%s(", strsep(&rest, "("));
    for (const char *parameter; (parameter = strtok_r(rest, ", )", &rest));)
        add_argument(phrases, parameter, operand);
    buffer_printf(&phrases->out, ")");
}

void phrases_add_use(struct phrases *phrases, struct span operand)
{
    if (phrases_below(phrases, 2))
        add_call(phrases, operand);
    else
        add_pattern(phrases, PICK(phrases, uses), operand);
}
