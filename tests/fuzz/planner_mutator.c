/* Edits the planner's cases a word at a time, since most edits of bytes end in the parser. */
#include <ctype.h>

#include "common/dtype.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/phrases.h"

struct editor {
    struct span text;
    size_t expression_at;
    struct phrases edited;
};

static size_t below(struct editor *editor, size_t end)
{
    return phrases_below(&editor->edited, end);
}

static void keep(struct editor *editor, size_t from, size_t to)
{
    buffer_append(&editor->edited.out, editor->text.bytes + from, to - from);
}

static int byte_at(const struct editor *editor, size_t at)
{
    return at < editor->text.size ? (unsigned char)editor->text.bytes[at] : 0;
}

static bool is_in_word(const struct editor *editor, size_t at)
{
    return isalnum(byte_at(editor, at)) || byte_at(editor, at) == '_';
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

static void add_replacement(struct editor *editor, size_t at, struct span word)
{
    const int follower = byte_at(editor, at + word.size);
    const bool is_value = at >= editor->expression_at && follower != '=' && follower != '(';
    fw_dtype dtype;
    if (is_value && below(editor, 6) == 0)
        phrases_add_odd_value(&editor->edited, word);
    else if (isdigit(byte_at(editor, at)))
        phrases_add_size(&editor->edited);
    else if (dtype_from_name(word, &dtype))
        phrases_add_dtype(&editor->edited);
    else if (follower == '(')
        phrases_add_function_name(&editor->edited);
    else if (is_value)
        phrases_add_use(&editor->edited, word);
    else
        keep(editor, at, at + word.size);
}

/* Keeps the text from `at` on, with each `word` replaced by what was written last, from `from`. */
static void repeat_replacement(struct editor *editor, size_t at, struct span word, size_t from)
{
    struct buffer *out = &editor->edited.out;
    char *replacement = strdup(out->bytes + from);
    REQUIRE(replacement);
    while (at < editor->text.size) {
        const bool repeats = span_equal(word_at(editor, at), word);
        if (repeats)
            buffer_printf(out, "%s", replacement);
        else
            keep(editor, at, at + 1);
        at += repeats ? word.size : 1;
    }
    free(replacement);
}

/* A size often has to match others, so it mostly changes wherever else it follows too. */
static void replace_word(struct editor *editor)
{
    size_t at = below(editor, editor->text.size);
    while (at > 0 && word_at(editor, at).size == 0)
        at--;
    if (at == 0)
        return;
    const struct span word = word_at(editor, at);
    keep(editor, 0, at);
    add_replacement(editor, at, word);
    if (isdigit(byte_at(editor, at)) && below(editor, 3) != 0)
        repeat_replacement(editor, at + word.size, word, at);
    else
        keep(editor, at + word.size, editor->text.size);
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
    keep(editor, 0, (size_t)(colon + 1 - text));
    phrases_add_sizes(&editor->edited);
    keep(editor, end, editor->text.size);
}

/* Names the last expression, and follows it with one that uses the name. */
static void use_result(struct editor *editor)
{
    const char *text = editor->text.bytes;
    const char *semicolon = memrchr(text, ';', editor->text.size);
    const size_t at = MAX(editor->expression_at, semicolon ? (size_t)(semicolon + 1 - text) : 0);
    char name[16];
    snprintf(name, sizeof name, "t%zu", below(editor, 100));
    keep(editor, 0, at);
    buffer_printf(&editor->edited.out, "%s=", name);
    keep(editor, at, editor->text.size);
    buffer_printf(&editor->edited.out, ";");
    phrases_add_use(&editor->edited, span_of(name));
}

/* Short cases run fastest, and the other edits only make them longer. */
static void replace_expression(struct editor *editor)
{
    keep(editor, 0, editor->expression_at);
    phrases_add_use(&editor->edited, word_at(editor, strlen("0 ")));
}

static void replace_device(struct editor *editor)
{
    buffer_printf(&editor->edited.out, "%zu", below(editor, 10));
    keep(editor, 1, editor->text.size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static void (*const edits[])(struct editor *) = {
        replace_word,  replace_word, replace_word,       replace_word,
        replace_shape, use_result,   replace_expression, replace_device,
    };
    struct editor editor = {.text = {(const char *)data, size}, .edited.seed = seed};
    const uint8_t *line_end = memchr(data, '\n', size);
    if (line_end && below(&editor, 8) != 0) {
        editor.expression_at = (size_t)(line_end + 1 - data);
        edits[below(&editor, COUNT_OF(edits))](&editor);
    }
    const size_t edited_size = editor.edited.out.size;
    const bool is_edited = edited_size > 0 && edited_size <= max_size;
    if (is_edited)
        memcpy(data, editor.edited.out.bytes, edited_size);
    buffer_free(&editor.edited.out);
    return is_edited ? edited_size : LLVMFuzzerMutate(data, size, max_size);
}
