#include "common/utf8.h"

size_t utf8_character_length(const char *bytes, size_t available)
{
    static const unsigned smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned lead = (unsigned char)bytes[0];
    if (lead < 0x80)
        return 1;

    const size_t length = (size_t)__builtin_clz(~(lead << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    unsigned code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

bool utf8_is_valid(struct span text)
{
    for (size_t done = 0, length; done < text.size; done += length) {
        const bool is_ascii = (unsigned char)text.bytes[done] < 0x80;
        length = is_ascii ? 1 : utf8_character_length(text.bytes + done, text.size - done);
        if (length == 0)
            return false;
    }
    return true;
}

size_t utf8_mark_bytes(const char *string)
{
    const size_t size_bytes = strlen(UTF8_BYTE_ORDER_MARK);
    return strncmp(string, UTF8_BYTE_ORDER_MARK, size_bytes) == 0 ? size_bytes : 0;
}
