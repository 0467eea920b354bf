/* Counts of values, each kept to within 1%, in constant space. A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

/* Each power of two is split into 2^HISTOGRAM_BITS buckets. */
#define HISTOGRAM_BITS 7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS)

struct histogram {
    uint64_t count;
    uint64_t max;
    double total;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_record(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *total, const struct histogram *part);

/* How many values are at most `value`, or within 1% above it. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value);

/* The least value that `percent` of the values do not exceed, rounded up; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
