#include "client/command/load/histogram.h"

#include "common/macros.h"

#define STEPS (UINT64_C(1) << HISTOGRAM_BITS)

static size_t bucket_of(uint64_t value)
{
    const unsigned dropped_bits = 63 - HISTOGRAM_BITS - (unsigned)__builtin_clzll(value | STEPS);
    return dropped_bits * STEPS + (value >> dropped_bits);
}

static uint64_t largest_in(size_t bucket)
{
    const size_t dropped_bits = MAX(bucket / STEPS, 1) - 1;
    return ((bucket - dropped_bits * STEPS + 1) << dropped_bits) - 1;
}

void histogram_record(struct histogram *histogram, uint64_t value)
{
    histogram->count++;
    histogram->total += (double)value;
    histogram->max = MAX(histogram->max, value);
    histogram->buckets[bucket_of(value)]++;
}

void histogram_merge(struct histogram *total, const struct histogram *part)
{
    total->count += part->count;
    total->total += part->total;
    total->max = MAX(total->max, part->max);
    for (size_t i = 0; i <= bucket_of(part->max); i++)
        total->buckets[i] += part->buckets[i];
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= bucket_of(value); i++)
        count += histogram->buckets[i];
    return count;
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if (seen > 0 && 100 * (double)seen >= percent * (double)histogram->count)
            return MIN(largest_in(i), histogram->max);
    }
    return histogram->max;
}
