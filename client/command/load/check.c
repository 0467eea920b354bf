#include "client/command/load/check.h"

#include <string.h>

#include "common/macros.h"

#define SMALLEST_WITH_THREAD_BYTES MIB
#define SPOILED_EVERY_BYTES (64 * KIB)

static bool same_type(const fw_tensor *a, const fw_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0;
}

static bool compare_and_spoil(const fw_tensor *answer, const fw_tensor *expected)
{
    const size_t size_bytes = fw_tensor_bytes(answer);
    const bool is_same =
        same_type(answer, expected) && memcmp(answer->data, expected->data, size_bytes) == 0;
    /* Memory that kept a right answer would pass the next check even if nothing were written. */
    for (size_t at = 0; at < size_bytes; at += SPOILED_EVERY_BYTES)
        ((unsigned char *)answer->data)[at] ^= 1;
    return is_same;
}

static void *compare(void *argument)
{
    struct check *check = argument;
    const size_t count = fw_response_tensor_count(check->answer);
    check->is_same = count == fw_response_tensor_count(check->expected);
    for (size_t i = 0; check->is_same && i < count; i++)
        check->is_same = compare_and_spoil(fw_response_tensor(check->answer, i),
                                           fw_response_tensor(check->expected, i));
    return NULL;
}

void check_begin(struct check *check, const fw_response *answer, const fw_response *expected,
                 size_t size_bytes)
{
    *check = (struct check){.answer = answer, .expected = expected};
    check->has_thread = size_bytes >= SMALLEST_WITH_THREAD_BYTES &&
                        pthread_create(&check->thread, NULL, compare, check) == 0;
    if (!check->has_thread)
        compare(check);
}

void check_end(struct check *check)
{
    if (check->has_thread)
        pthread_join(check->thread, NULL);
    check->has_thread = false;
}
