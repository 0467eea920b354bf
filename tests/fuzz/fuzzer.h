/* What libFuzzer calls and offers, and how a target reports a broken promise. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Unlike assert, it stays under NDEBUG. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzzer_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fuzzer_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: required: %s\n", file, line, condition);
    abort();
}

/* Whether a call succeeded. Bad input may be refused, but with a reason and never as our fault. */
static inline bool is_accepted(fw_status status, const fw_error *error)
{
    if (status == FW_OK)
        return true;
    if (status == FW_INTERNAL)
        fuzzer_fail(__FILE__, __LINE__, error->message);
    REQUIRE(error->status == status && error->message[0] != '\0');
    return false;
}
