#include "engine/backend/cpu/interpreter/division.h"

/* In units of an operation's cost: 50 to 100 us, a few times what it takes to wake a thread. */
#define PART_COST 1e6

/* With fewer blocks of kept points than this, threads would finish unevenly, and rows are cut. */
#define ENOUGH_PARTS 16

/* In all rows together. Each has its results saved. */
#define MOST_SAVED_PIECES 64

/* For all threads' copies of a kernel's tables. */
#define MOST_COPIED_BYTES (32 * MIB)

static double estimate_cost(const struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    double cost = (double)kernel->kept.points * (double)kernel->row.points;
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        cost += value_cost(value) * domain_points(domain, domain_context(domain, value->axes));
    }
    return cost;
}

/* A copy of a table has to be cleared and added up, so it must be smaller than its terms. */
static int threads_for_tables(const struct kernel *kernel, int threads)
{
    double copy_bytes = 0;
    for (int i = 0; i < kernel->store_count; i++)
        copy_bytes += (double)division_table_bytes(kernel, &kernel->stores[i]);
    const double term_bytes = (double)kernel->kept.points * (double)kernel->row.points *
                              kernel->store_count * sizeof(int64_t);
    return (int)MIN(threads, 1 + MIN(term_bytes / 2, MOST_COPIED_BYTES) / copy_bytes);
}

/* A spread has to count each piece's digits first, which pays only with threads. Its result is the
 * same either way. */
static bool can_cut_rows(const struct kernel *kernel, int threads)
{
    if (kernel_has(kernel, VALUE_SPREAD))
        return threads > 1 && kernel->store_count == 1;
    return !kernel_has(kernel, VALUE_SCAN);
}

static bool saves_results(const struct kernel *kernel)
{
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel_is_row_reduction(kernel, &kernel->values[id]))
            return true;
    return kernel_spreads(kernel);
}

struct division division_choose(const struct kernel *kernel, const struct layout *layout,
                                int threads)
{
    struct division division = {
        .kept_blocks = layout_count_blocks(layout, &kernel->domain, &kernel->kept),
        .row_blocks = layout_count_blocks(layout, &kernel->domain, &kernel->row),
        .pieces = 1,
        .threads = threads,
    };
    const int64_t wanted = (int64_t)MIN(estimate_cost(kernel) / PART_COST + 1, INT32_MAX);
    division.parts = MIN(wanted, division.kept_blocks);
    if (division.kept_blocks >= ENOUGH_PARTS || !can_cut_rows(kernel, threads))
        return division;

    const int64_t parts = saves_results(kernel) ? MIN(wanted, MOST_SAVED_PIECES) : wanted;
    const int64_t pieces = MIN(parts / division.kept_blocks, division.row_blocks);
    if (pieces > 1) {
        division.pieces = pieces;
        division.parts = division.kept_blocks * pieces;
        division.threads = kernel_tallies(kernel) ? threads_for_tables(kernel, threads) : threads;
    }
    return division;
}
