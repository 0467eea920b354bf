#include "engine/language/syntax/tokenizer.h"

#include <stdlib.h>

#include "common/utf8.h"

#define NOT_A_DIGIT 36

/* -1 past the end. */
static int peek(const struct tokenizer *tokenizer, size_t ahead)
{
    const size_t left = (size_t)(tokenizer->end - tokenizer->next);
    return ahead < left ? (unsigned char)tokenizer->next[ahead] : -1;
}

static bool skip(struct tokenizer *tokenizer, const char *text)
{
    size_t size = 0;
    for (; text[size]; size++) {
        if (peek(tokenizer, size) != (unsigned char)text[size])
            return false;
    }
    tokenizer->next += size;
    return true;
}

static bool is_one_of(int c, const char *set)
{
    return c > 0 && strchr(set, c);
}

static bool skip_line_break(struct tokenizer *tokenizer)
{
    return skip(tokenizer, "\r\n") || skip(tokenizer, "\n") || skip(tokenizer, "\r");
}

static int digit_value(int c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    const int lower = c | ('a' ^ 'A');
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : NOT_A_DIGIT;
}

/* As in Python, names are not confined to ASCII. */
static bool is_name_byte(int c)
{
    return digit_value(c) != NOT_A_DIGIT || c == '_' || c >= 0x80;
}

static void skip_name(struct tokenizer *tokenizer)
{
    while (is_name_byte(peek(tokenizer, 0)))
        tokenizer->next++;
}

static bool at_line_end(const struct tokenizer *tokenizer)
{
    return tokenizer->next == tokenizer->end || is_one_of(peek(tokenizer, 0), "\r\n");
}

static void skip_blanks(struct tokenizer *tokenizer)
{
    for (;;) {
        const int c = peek(tokenizer, 0);
        if (is_one_of(c, tokenizer->open_brackets > 0 ? " \t\f\r\n" : " \t\f")) {
            tokenizer->next++;
        } else if (c == '\\' && is_one_of(peek(tokenizer, 1), "\r\n")) {
            tokenizer->next++;
            skip_line_break(tokenizer);
        } else if (c == '#') {
            while (!at_line_end(tokenizer))
                tokenizer->next++;
        } else {
            return;
        }
    }
}

static struct span text_since(const struct tokenizer *tokenizer, const char *start)
{
    return (struct span){start, (size_t)(tokenizer->next - start)};
}

/* Digits with single underscores between them. Returns whether there were any. */
static bool skip_digits(struct tokenizer *tokenizer, int base)
{
    if (digit_value(peek(tokenizer, 0)) >= base)
        return false;
    while (digit_value(peek(tokenizer, peek(tokenizer, 0) == '_')) < base)
        tokenizer->next++;
    return true;
}

static struct number integer_from(struct span digits, int base)
{
    wide_int exact = 0;
    long double approximate = 0;
    bool overflowed = false;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.bytes[i] == '_')
            continue;
        const int digit = digit_value(digits.bytes[i]);
        approximate = approximate * base + digit;
        overflowed = overflowed || __builtin_mul_overflow(exact, base, &exact) ||
                     __builtin_add_overflow(exact, digit, &exact);
    }
    return overflowed ? number_huge((double)approximate, ORIGIN_LITERAL)
                      : number_integer(exact, ORIGIN_LITERAL);
}

static fw_status float_from(struct span text, struct arena *arena, struct number *number,
                            fw_error *error)
{
    char *plain = ARENA_NEW(arena, char, text.size + 1);
    if (!plain)
        return error_no_memory(error);
    for (size_t i = 0, size = 0; i < text.size; i++) {
        if (text.bytes[i] != '_')
            plain[size++] = text.bytes[i];
    }
    *number = number_float(strtod(plain, NULL), ORIGIN_LITERAL);
    return FW_OK;
}

static int skip_base_prefix(struct tokenizer *tokenizer)
{
    if (skip(tokenizer, "0x") || skip(tokenizer, "0X"))
        return 16;
    if (skip(tokenizer, "0o") || skip(tokenizer, "0O"))
        return 8;
    return skip(tokenizer, "0b") || skip(tokenizer, "0B") ? 2 : 10;
}

/* Returns whether there was a fraction or an exponent. */
static bool skip_float_tail(struct tokenizer *tokenizer)
{
    const bool has_point = skip(tokenizer, ".");
    if (has_point)
        skip_digits(tokenizer, 10);
    const size_t marker_size = is_one_of(peek(tokenizer, 1), "+-") ? 2 : 1;
    if (!is_one_of(peek(tokenizer, 0), "eE") || digit_value(peek(tokenizer, marker_size)) >= 10)
        return has_point;
    tokenizer->next += marker_size;
    return skip_digits(tokenizer, 10);
}

static fw_status read_number(struct tokenizer *tokenizer, struct number *number, fw_error *error)
{
    const char *start = tokenizer->next;
    const int base = skip_base_prefix(tokenizer);
    if (base != 10)
        skip(tokenizer, "_");
    const char *digits = tokenizer->next;
    const bool has_digits = skip_digits(tokenizer, base);
    const bool is_float = base == 10 && skip_float_tail(tokenizer);

    const char *suffix_start = tokenizer->next;
    skip_name(tokenizer);
    const struct span suffix = text_since(tokenizer, suffix_start);
    const struct span text = text_since(tokenizer, start);
    if (span_is(suffix, "j") || span_is(suffix, "J"))
        return error_set(error, FW_UNIMPLEMENTED, "complex numbers such as %s are not supported",
                         quote(text).text);
    if (suffix.size > 0 || !(has_digits || is_float))
        return error_set(error, FW_INVALID_ARGUMENT, "%s is not a number", quote(text).text);
    if (is_float)
        return float_from(text, tokenizer->arena, number, error);

    *number = integer_from(text_since(tokenizer, digits), base);
    if (base == 10 && *start == '0' && number->integer != 0)
        return error_set(error, FW_INVALID_ARGUMENT, "the integer %s has a leading zero",
                         quote(text).text);
    return FW_OK;
}

static fw_status read_name(struct tokenizer *tokenizer, fw_error *error)
{
    const char *start = tokenizer->next;
    skip_name(tokenizer);
    const struct span name = text_since(tokenizer, start);
    if (name.size > PROGRAM_MAX_NAME_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "the name %s is over the limit of %d bytes",
                         quote(name).text, PROGRAM_MAX_NAME_BYTES);
    return FW_OK;
}

/* Strings only name dtypes and modes, so they have no escapes. */
static fw_status read_string(struct tokenizer *tokenizer, fw_error *error)
{
    const char delimiter = *tokenizer->next++;
    while (!at_line_end(tokenizer)) {
        if (*tokenizer->next++ == delimiter)
            return FW_OK;
    }
    return error_set(error, FW_INVALID_ARGUMENT, "this string is never closed");
}

static fw_status read_symbol(struct tokenizer *tokenizer, fw_error *error)
{
    static const char *const long_symbols[] = {
        "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    for (size_t i = 0; i < COUNT_OF(long_symbols); i++) {
        if (skip(tokenizer, long_symbols[i]))
            return FW_OK;
    }
    const int c = peek(tokenizer, 0);
    if (!is_one_of(c, "+-*/%@&|^~<>=!?.,:;()[]"))
        return error_set(error, FW_INVALID_ARGUMENT, "unexpected character %s",
                         quote((struct span){tokenizer->next, 1}).text);
    tokenizer->next++;
    if (is_one_of(c, "(["))
        tokenizer->open_brackets++;
    else if (is_one_of(c, ")]") && tokenizer->open_brackets > 0)
        tokenizer->open_brackets--;
    return FW_OK;
}

struct tokenizer tokenizer_start(struct span text, struct arena *arena)
{
    struct tokenizer tokenizer = {text.bytes, text.bytes + text.size, .arena = arena};
    skip(&tokenizer, UTF8_BYTE_ORDER_MARK);
    tokenizer.last = (struct mark){{tokenizer.next, 0}, {1, 1}};
    return tokenizer;
}

static struct text_place locate(struct tokenizer cursor, const char *start)
{
    struct text_place place = cursor.last.place;
    for (cursor.next = cursor.last.text.bytes; cursor.next < start;) {
        if (skip_line_break(&cursor)) {
            place = (struct text_place){place.line + 1, 1};
        } else {
            const bool continues_character = (*cursor.next++ & 0xc0) == 0x80;
            place.column += !continues_character;
        }
    }
    return place;
}

fw_status tokenizer_next(struct tokenizer *tokenizer, struct token *token, fw_error *error)
{
    skip_blanks(tokenizer);
    const char *start = tokenizer->next;
    const int c = peek(tokenizer, 0);
    fw_status status = FW_OK;
    if (c < 0) {
        token->kind = TOKEN_END;
    } else if (skip_line_break(tokenizer)) {
        token->kind = TOKEN_NEWLINE;
    } else if (digit_value(peek(tokenizer, c == '.')) < 10) {
        token->kind = TOKEN_NUMBER;
        status = read_number(tokenizer, &token->number, error);
    } else if (is_name_byte(c)) {
        token->kind = TOKEN_NAME;
        status = read_name(tokenizer, error);
    } else if (is_one_of(c, "'\"")) {
        token->kind = TOKEN_STRING;
        status = read_string(tokenizer, error);
    } else {
        token->kind = TOKEN_SYMBOL;
        status = read_symbol(tokenizer, error);
    }
    token->mark = (struct mark){text_since(tokenizer, start), locate(*tokenizer, start)};
    tokenizer->last = token->mark;
    return status;
}

bool tokenizer_sees_assignment(struct tokenizer tokenizer)
{
    skip_blanks(&tokenizer);
    return peek(&tokenizer, 0) == '=' && peek(&tokenizer, 1) != '=';
}
