/* What the server counts. Each set is changed by one worker alone, and any thread may read it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define COUNTER_TABLE(ROW) \
    ROW(requests)          \
    ROW(requests_failed)   \
    ROW(bytes_received)    \
    ROW(bytes_sent)        \
    ROW(evals)             \
    ROW(eval_queue_ns)     \
    ROW(eval_compile_ns)   \
    ROW(eval_run_ns)

struct counters {
#define ROW(name) _Atomic uint64_t name;
    COUNTER_TABLE(ROW)
#undef ROW
    char apart[64]; /* So that no two workers write to one line of the cache. */
};

/* Having one writer spares it a locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t more)
{
    const uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, before + more, memory_order_relaxed);
}

static inline void counters_add(struct counters *sums, const struct counters *more)
{
#define ROW(name) counter_add(&sums->name, more->name);
    COUNTER_TABLE(ROW)
#undef ROW
}

/* Evals are counted by how long they took. Each bucket ends at four times the one before. */
#define LATENCY_BUCKETS 14
#define LATENCY_FIRST_NS UINT64_C(10000)

static inline uint64_t latency_bucket_end_ns(int bucket)
{
    return bucket < LATENCY_BUCKETS - 1 ? LATENCY_FIRST_NS << 2 * bucket : UINT64_MAX;
}

static inline int latency_bucket(uint64_t ns)
{
    int bucket = 0;
    while (ns > latency_bucket_end_ns(bucket))
        bucket++;
    return bucket;
}
