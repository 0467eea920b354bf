/* Edits the planner's cases a word at a time. Nearly every edit of bytes ends in the parser. */
#include <ctype.h>
#include <inttypes.h>

#include "common/buffer.h"
#include "common/dtype.h"
#include "engine/language/catalog.h"
#include "tests/fuzz/fuzzer.h"

/* In these, $ is the operand, # a size, @ an axis and & a dtype. */
static const char *const wrappers[] = {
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
    "($, $ + 1)",
};

struct editor {
    struct span text;
    size_t expression_at;
    unsigned seed;
    struct buffer out;
};

static size_t below(struct editor *editor, size_t end)
{
    return (size_t)rand_r(&editor->seed) % end;
}

/* Schedules change at powers of two and just beside them. */
static void append_size(struct editor *editor)
{
    static const size_t bit_counts[] = {3, 3, 8, 14, 14, 24, 34, 64};
    const size_t bits = below(editor, bit_counts[below(editor, COUNT_OF(bit_counts))]);
    const uint64_t power = UINT64_C(1) << bits;
    const uint64_t size = power - 1 + below(editor, below(editor, 3) ? 3 : power);
    buffer_printf(&editor->out, "%" PRIu64, size);
}

static void append_dtype(struct editor *editor)
{
    buffer_printf(&editor->out, "%s", fw_dtype_name((fw_dtype)below(editor, DTYPE_COUNT)));
}

static void append_function(struct editor *editor)
{
    buffer_printf(&editor->out, "%s", catalog_get(below(editor, catalog_count())).name);
}

static void append_wrapped(struct editor *editor, struct span operand)
{
    for (const char *next = wrappers[below(editor, COUNT_OF(wrappers))]; *next; next++) {
        if (*next == '$')
            buffer_append(&editor->out, operand.bytes, operand.size);
        else if (*next == '#')
            append_size(editor);
        else if (*next == '@')
            buffer_printf(&editor->out, "%d", (int)below(editor, 4) - 2);
        else if (*next == '&')
            append_dtype(editor);
        else
            buffer_append(&editor->out, next, 1);
    }
}

static void append_shape(struct editor *editor)
{
    const bool is_deep = below(editor, 6) == 0;
    for (size_t rank = is_deep ? FW_MAX_RANK - below(editor, 3) : below(editor, 4); rank; rank--) {
        if (is_deep && below(editor, 8) != 0)
            buffer_printf(&editor->out, "%zu", 1 + below(editor, 2));
        else
            append_size(editor);
        buffer_append(&editor->out, ",", rank > 1);
    }
}

static void append_text(struct editor *editor, size_t from, size_t to)
{
    buffer_append(&editor->out, editor->text.bytes + from, to - from);
}

static bool is_in_word(const struct editor *editor, size_t at)
{
    return at < editor->text.size &&
           (isalnum((unsigned char)editor->text.bytes[at]) || editor->text.bytes[at] == '_');
}

/* Empty unless a word starts there. */
static struct span word_at(const struct editor *editor, size_t at)
{
    size_t end = at;
    if (at == 0 || !is_in_word(editor, at - 1))
        while (is_in_word(editor, end))
            end++;
    return (struct span){editor->text.bytes + at, end - at};
}

static void append_replacement(struct editor *editor, struct span word, size_t end)
{
    fw_dtype dtype;
    const int follower = end < editor->text.size ? editor->text.bytes[end] : 0;
    if (isdigit((unsigned char)word.bytes[0]))
        append_size(editor);
    else if (dtype_from_name(word, &dtype))
        append_dtype(editor);
    else if (follower == '(')
        append_function(editor);
    else if (end > editor->expression_at && follower != '=')
        append_wrapped(editor, word);
    else
        buffer_append(&editor->out, word.bytes, word.size);
}

/* A size often has to match others, so it mostly changes wherever else it follows too. */
static void replace_word(struct editor *editor)
{
    size_t at = below(editor, editor->text.size);
    while (at > 0 && word_at(editor, at).size == 0)
        at--;
    const struct span word = word_at(editor, at);
    append_text(editor, 0, at);
    if (at == 0)
        return;
    append_replacement(editor, word, at + word.size);

    char size[32] = "";
    if (isdigit((unsigned char)word.bytes[0]) && below(editor, 3) != 0)
        snprintf(size, sizeof size, "%s", editor->out.bytes + at);
    for (at += word.size; at < editor->text.size;) {
        const bool repeats = size[0] && span_equal(word_at(editor, at), word);
        buffer_append(&editor->out, repeats ? size : editor->text.bytes + at,
                      repeats ? strlen(size) : 1);
        at += repeats ? word.size : 1;
    }
}

static void replace_shape(struct editor *editor)
{
    const char *text = editor->text.bytes;
    size_t end = below(editor, editor->expression_at);
    while (text[end] != ' ' && text[end] != '\n')
        end++;
    const char *colon = memrchr(text, ':', end);
    if (!colon)
        return;
    append_text(editor, 0, (size_t)(colon + 1 - text));
    append_shape(editor);
    append_text(editor, end, editor->text.size);
}

static void wrap_result(struct editor *editor)
{
    const char *text = editor->text.bytes;
    const char *semicolon = memrchr(text, ';', editor->text.size);
    const size_t at = MAX(editor->expression_at, semicolon ? (size_t)(semicolon + 1 - text) : 0);
    char name[16];
    snprintf(name, sizeof name, "t%zu", below(editor, 100));
    append_text(editor, 0, at);
    buffer_printf(&editor->out, "%s=", name);
    append_text(editor, at, editor->text.size);
    buffer_printf(&editor->out, ";");
    append_wrapped(editor, span_of(name));
}

static void replace_device(struct editor *editor)
{
    buffer_printf(&editor->out, "%zu", below(editor, 8));
    append_text(editor, 1, editor->text.size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static void (*const edits[])(struct editor *) = {
        replace_word,  replace_word, replace_word,   replace_word,
        replace_shape, wrap_result,  replace_device,
    };
    struct editor editor = {.text = {(const char *)data, size}, .seed = seed};
    const uint8_t *line_end = memchr(data, '\n', size);
    if (line_end && below(&editor, 5) != 0) {
        editor.expression_at = (size_t)(line_end + 1 - data);
        edits[below(&editor, COUNT_OF(edits))](&editor);
    }
    const size_t edited_size = editor.out.size;
    const bool is_edited = edited_size > 0 && edited_size <= max_size;
    if (is_edited)
        memcpy(data, editor.out.bytes, edited_size);
    buffer_free(&editor.out);
    return is_edited ? edited_size : LLVMFuzzerMutate(data, size, max_size);
}
