#include "protocol/framer.h"

#define NEVER_USED 0xc1
#define FIRST_TAGGED 0xc0
#define BIN_32 0xc6

enum meaning {
    MEANS_NOTHING,
    MEANS_UNSIGNED,
    MEANS_SIGNED,
    MEANS_BYTES,
    MEANS_ITEMS,
    MEANS_PAIRS,
};

/* What follows a value's first byte: a big-endian number, then some bytes that it leaves out. */
struct format {
    uint8_t meaning;
    uint8_t number_bytes;
    uint8_t fixed_bytes;
};

static const struct format tagged_formats[] = {
    {MEANS_NOTHING, 0, 0},  {MEANS_NOTHING, 0, 0},  /* nil, never used */
    {MEANS_NOTHING, 0, 0},  {MEANS_NOTHING, 0, 0},  /* false, true */
    {MEANS_BYTES, 1, 0},    {MEANS_BYTES, 2, 0},    /* bin 8, bin 16 */
    {MEANS_BYTES, 4, 0},    {MEANS_BYTES, 1, 1},    /* bin 32, ext 8 */
    {MEANS_BYTES, 2, 1},    {MEANS_BYTES, 4, 1},    /* ext 16, ext 32 */
    {MEANS_NOTHING, 0, 4},  {MEANS_NOTHING, 0, 8},  /* float 32, float 64 */
    {MEANS_UNSIGNED, 1, 0}, {MEANS_UNSIGNED, 2, 0}, /* uint 8, uint 16 */
    {MEANS_UNSIGNED, 4, 0}, {MEANS_UNSIGNED, 8, 0}, /* uint 32, uint 64 */
    {MEANS_SIGNED, 1, 0},   {MEANS_SIGNED, 2, 0},   /* int 8, int 16 */
    {MEANS_SIGNED, 4, 0},   {MEANS_SIGNED, 8, 0},   /* int 32, int 64 */
    {MEANS_NOTHING, 0, 2},  {MEANS_NOTHING, 0, 3},  /* fixext 1, fixext 2 */
    {MEANS_NOTHING, 0, 5},  {MEANS_NOTHING, 0, 9},  /* fixext 4, fixext 8 */
    {MEANS_NOTHING, 0, 17}, {MEANS_BYTES, 1, 0},    /* fixext 16, str 8 */
    {MEANS_BYTES, 2, 0},    {MEANS_BYTES, 4, 0},    /* str 16, str 32 */
    {MEANS_ITEMS, 2, 0},    {MEANS_ITEMS, 4, 0},    /* array 16, array 32 */
    {MEANS_PAIRS, 2, 0},    {MEANS_PAIRS, 4, 0},    /* map 16, map 32 */
};

struct header {
    enum meaning meaning;
    uint64_t number;
    uint64_t size_bytes; /* Of the whole value, but for the values inside it. */
};

static bool read_tagged_header(const uint8_t *bytes, size_t available, struct header *header)
{
    const struct format format = tagged_formats[bytes[0] - FIRST_TAGGED];
    if (available <= format.number_bytes)
        return false;
    *header = (struct header){format.meaning, 0, 1U + format.number_bytes + format.fixed_bytes};
    for (size_t i = 1; i <= format.number_bytes; i++)
        header->number = header->number << 8 | bytes[i];
    if (format.meaning == MEANS_BYTES)
        header->size_bytes += header->number;
    if (format.meaning == MEANS_SIGNED && bytes[1] < 0x80)
        header->meaning = MEANS_UNSIGNED;
    return true;
}

/* False if the header at `offset` has not all arrived. */
static inline bool read_header(struct span bytes, uint64_t offset, struct header *header)
{
    if (offset >= bytes.size)
        return false;
    const uint8_t *start = (const uint8_t *)bytes.bytes + offset;
    const uint8_t first = *start;
    if (first < 0x80)
        *header = (struct header){MEANS_UNSIGNED, first, 1};
    else if (first < 0xa0)
        *header = (struct header){first < 0x90 ? MEANS_PAIRS : MEANS_ITEMS, first & 0xfU, 1};
    else if (first < FIRST_TAGGED)
        *header = (struct header){MEANS_BYTES, first & 0x1fU, 1 + (first & 0x1fU)};
    else if (first >= FIRST_TAGGED + COUNT_OF(tagged_formats))
        *header = (struct header){MEANS_SIGNED, first, 1};
    else
        return read_tagged_header(start, bytes.size - offset, header);
    return true;
}

static bool is_container(const struct header *header)
{
    return header->meaning == MEANS_ITEMS || header->meaning == MEANS_PAIRS;
}

static uint64_t values_inside(const struct header *header)
{
    if (!is_container(header))
        return 0;
    return header->meaning == MEANS_PAIRS ? 2 * header->number : header->number;
}

static bool wants_value(const struct framer *framer)
{
    return framer->values == 0 || framer->owed > 0;
}

static inline fw_status pass_value(struct framer *framer, struct span bytes,
                                   const struct header *header, fw_error *error)
{
    if ((uint8_t)bytes.bytes[framer->scanned_bytes] == NEVER_USED)
        return error_set(error, FW_INVALID_ARGUMENT, "the byte 0xc1 is not MessagePack");
    framer->owed += values_inside(header) - (framer->values > 0);
    framer->values++;
    framer->last_value_at = framer->scanned_bytes;
    framer->scanned_bytes += header->size_bytes;
    return FW_OK;
}

/* Called once the framer has passed the container's header. */
static fw_status enter_container(struct framer *framer, const struct header *header,
                                 fw_error *error)
{
    if (framer->values + framer->owed > WIRE_MAX_VALUES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the message declares %ju values or more, over the limit of %zu",
                         (uintmax_t)(framer->values + framer->owed), WIRE_MAX_VALUES);
    const uint64_t owed_outside = framer->owed - values_inside(header);
    while (framer->depth > 0 && framer->owed_outside[framer->depth - 1] > owed_outside)
        framer->depth--;
    if (framer->depth == WIRE_MAX_DEPTH)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the message nests deeper than the limit of %d", WIRE_MAX_DEPTH);
    framer->owed_outside[framer->depth++] = owed_outside;
    return FW_OK;
}

/* Each value that is owed takes a byte or more. */
static fw_status check_size(const struct framer *framer, fw_error *error)
{
    const uint64_t least_bytes = framer->scanned_bytes + framer->owed;
    if (framer->reads_stranger && least_bytes > WIRE_MAX_STRANGER_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "a message before authentication is over the limit of %zu KiB",
                         WIRE_MAX_STRANGER_BYTES / KIB);
    if (least_bytes > WIRE_MAX_MESSAGE_BYTES)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "the message has %ju bytes or more, over the limit of %zu MiB; "
                         "send large tensors in chunks",
                         (uintmax_t)least_bytes, WIRE_MAX_MESSAGE_BYTES / MIB);
    return FW_OK;
}

void framer_restart(struct framer *framer)
{
    framer->scanned_bytes = framer->values = framer->owed = framer->depth = 0;
}

fw_status framer_scan(struct framer *restrict framer, struct span bytes, size_t *message_bytes,
                      fw_error *error)
{
    *message_bytes = 0;
    struct header header;
    while (wants_value(framer) && read_header(bytes, framer->scanned_bytes, &header)) {
        TRY(pass_value(framer, bytes, &header, error));
        if (is_container(&header))
            TRY(enter_container(framer, &header, error));
    }
    TRY(check_size(framer, error));
    if (!wants_value(framer) && framer->scanned_bytes <= bytes.size) {
        *message_bytes = framer->scanned_bytes;
        framer_restart(framer);
    }
    return FW_OK;
}

fw_status framer_skip(struct framer *framer, struct span bytes, size_t *dropped_bytes, bool *ended,
                      fw_error *error)
{
    struct header header;
    while (wants_value(framer) && read_header(bytes, framer->scanned_bytes, &header))
        TRY(pass_value(framer, bytes, &header, error));
    *dropped_bytes = MIN(framer->scanned_bytes, bytes.size);
    framer->scanned_bytes -= *dropped_bytes;
    *ended = !wants_value(framer) && framer->scanned_bytes == 0;
    if (*ended)
        framer_restart(framer);
    return FW_OK;
}

size_t framer_last_payload_bytes(const struct framer *framer, struct span bytes)
{
    struct header header;
    if (wants_value(framer) || !read_header(bytes, framer->last_value_at, &header))
        return 0;
    return (uint8_t)bytes.bytes[framer->last_value_at] == BIN_32 ? header.number : 0;
}

bool framer_peek_request(struct span bytes, struct request_head *head)
{
    struct header array, kind, number;
    if (!read_header(bytes, 0, &array) || array.meaning != MEANS_ITEMS || array.number < 2)
        return false;
    if (!read_header(bytes, array.size_bytes, &kind) || kind.meaning != MEANS_UNSIGNED ||
        kind.number != 0)
        return false;
    if (!read_header(bytes, array.size_bytes + kind.size_bytes, &number) ||
        number.meaning != MEANS_UNSIGNED || number.number > UINT32_MAX)
        return false;
    const size_t head_bytes = array.size_bytes + kind.size_bytes + number.size_bytes;
    head->id = (uint32_t)number.number;
    head->rest =
        (struct span){bytes.bytes + head_bytes, array.number == 4 ? bytes.size - head_bytes : 0};
    return true;
}
