/* A sweep as an SVG chart of latency against throughput. Write errors are left on the stream. */
#pragma once

#include "client/command/load/figures.h"

struct plot_point {
    size_t clients;
    double requests_per_second;
    double p50_us, p99_us;
};

/* Each `line_length` points are joined. Runs that got no answer are left out. */
void plot_write(FILE *out, const struct plot_point *points, size_t count, size_t line_length);
