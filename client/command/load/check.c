#include "client/command/load/check.h"

#include <string.h>

#include "common/macros.h"

#define SMALLEST_WITH_THREAD_BYTES MIB
#define SPOILED_EVERY_BYTES (64 * KIB)

static bool same_tensor(const fw_tensor *a, const fw_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0 &&
           memcmp(a->data, b->data, fw_tensor_bytes(a)) == 0;
}

/* Memory that kept a right answer would pass the next check even if nothing were written to it. */
static void spoil(const fw_tensor *tensor)
{
    const size_t size_bytes = fw_tensor_bytes(tensor);
    for (size_t at = 0; at < size_bytes; at += SPOILED_EVERY_BYTES)
        ((unsigned char *)tensor->data)[at] ^= 1;
}

static void *compare(void *argument)
{
    struct check *check = argument;
    const size_t count = fw_response_tensor_count(check->answer);
    check->is_same = count == fw_response_tensor_count(check->expected);
    for (size_t i = 0; check->is_same && i < count; i++) {
        const fw_tensor *tensor = fw_response_tensor(check->answer, i);
        check->is_same = same_tensor(tensor, fw_response_tensor(check->expected, i));
        spoil(tensor);
    }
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
