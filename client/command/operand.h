/* A VALUE on the command line: a .npy file, a number, @/name or float32[1024,3]. */
#pragma once

#include "client/command/files/array.h"

struct operand {
    enum operand_kind {
        OPERAND_FILE,
        OPERAND_RANDOM,
        OPERAND_RESIDENT,
        OPERAND_BOOL,
        OPERAND_INTEGER,
        OPERAND_UNSIGNED,
        OPERAND_FLOAT,
    } kind;
    union {
        const char *path;     /* Borrowed from the text. */
        const char *resident; /* Likewise. */
        bool boolean;
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
    };
    struct array array; /* Of a file or of random data. */
};

/* Reads no file and allocates nothing. */
fw_status operand_parse(const char *text, struct operand *operand, fw_error *error);

/* Fills `array`, for the caller to free. Random data is the same each time for one `name`. */
fw_status operand_load(struct operand *operand, bool with_data, struct span name, fw_error *error);

/* The name in "/name" or "@/name". A private name is refused: it would go with the command. */
fw_status operand_shared_name(const char *text, const char **name, fw_error *error);
