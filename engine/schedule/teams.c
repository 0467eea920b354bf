/* The general rules for a tile: how many elements a thread takes, how many rows a block, and how
 * many threads a row. */
#include "engine/schedule/survey.h"

/* Loads that each thread issues before it uses the first. Covering memory latency takes about 32
 * KiB in flight on each processor. A scan's blocks wait for each other with their tiles loaded. */
#define BYTES_IN_FLIGHT 64
#define SCAN_BYTES_IN_FLIGHT 128
#define MOST_BUFFERED_BYTES 128

/* Where the most threads fit, half the bytes will do, and beyond this cost that compiles sooner. */
#define MOST_QUICK_TILE_COST 64

/* Column sums took 1.07 times the memory floor in strips this wide, and 1.10 in half as wide. */
#define COLUMN_STRIP_BYTES 256

/* With rows that start anywhere in a line, a scan took 1.35 in strips this wide and 1.9 in 32. */
#define UNEVEN_STRIP_COLUMNS 128
#define FEWEST_UNEVEN_STRIPS 8

/* Held columns take as many registers whatever their dtype. */
#define HELD_COLUMNS 32
#define UNEVEN_HELD_SHARE 2

#define FEWEST_TRANSPOSED_TEAMS 32
#define MOST_TRANSPOSED_TEAMS 64

/* Where the pieces of one row alternate with those of the next, a block takes this much at once. */
#define INTERLEAVED_BYTES 1024
#define HELD_INTERLEAVED_BYTES 256

/* Rows of a stencil that share their lines in a processor's own cache. */
#define SHARING_TEAMS 4

/* Grids aim at this many times the blocks that the device holds. */
#define WAVES 4

static int64_t kept_vectors(const struct schedule *schedule, const struct kernel *kernel)
{
    const int64_t places =
        schedule->bundle ? DIVIDE_UP(kernel->kept.points, schedule->bundle) * schedule->bundle_room
                         : kernel->kept.points;
    return DIVIDE_UP(places, schedule_kept_lanes(schedule));
}

int64_t teams_row_vectors(const struct schedule *schedule, const struct kernel *kernel)
{
    const int lanes = schedule_row_lanes(schedule);
    return DIVIDE_UP(schedule_row_places(schedule, kernel) + MAX(schedule->alignment - 1, 0),
                     lanes);
}

int64_t teams_tiles_along_kept(const struct schedule *schedule, const struct kernel *kernel)
{
    if (schedule->is_stacked)
        return DIVIDE_UP(kernel->kept.points / schedule->bundle, schedule->teams / WARP_THREADS) *
               schedule_stacks_across(schedule);
    return DIVIDE_UP(kept_vectors(schedule, kernel), schedule->teams);
}

int64_t teams_tiles_along_row(const struct schedule *schedule, const struct kernel *kernel)
{
    return DIVIDE_UP(teams_row_vectors(schedule, kernel),
                     (int64_t)schedule->members * schedule->unroll);
}

int64_t teams_wanted_blocks(const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    return (int64_t)WAVES * limits->processors * limits->processor_threads / survey->block_threads;
}

int64_t teams_filling_members(const struct schedule *schedule, const struct survey *survey)
{
    const int64_t threads = (int64_t)survey->limits->processors * survey->limits->processor_threads;
    return power_of_two_above(threads / kept_vectors(schedule, survey->kernel));
}

static int64_t bytes_in_flight(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (survey->scans > 0)
        return SCAN_BYTES_IN_FLIGHT;
    const bool fits_most_threads = kernel->pass_count == 1 && !kernel->kept_is_contiguous &&
                                   !kernel->is_transposed && !survey->has_short_runs &&
                                   !survey->has_large_states;
    const bool is_quick =
        survey->element_cost * BYTES_IN_FLIGHT <= MOST_QUICK_TILE_COST * survey->fresh_bytes;
    return fits_most_threads && !is_quick ? BYTES_IN_FLIGHT / 2 : BYTES_IN_FLIGHT;
}

int64_t teams_usual_elements(const struct survey *survey)
{
    const int64_t for_latency = bytes_in_flight(survey) / survey->fresh_bytes;
    const int64_t for_registers = MIN(MOST_FETCHED_BYTES / survey->fetched_bytes,
                                      MOST_BUFFERED_BYTES / MAX(survey->buffered_bytes, 1));
    return MIN(for_latency, MIN(for_registers, MOST_TILE_COST / survey->element_cost));
}

static int64_t strip_columns(const struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t element_bytes = MIN(survey->element_bytes, WORD_BYTES);
    const int64_t extent = innermost_extent(kernel, &kernel->kept);
    const int64_t by_one_warp = (int64_t)WARP_THREADS * schedule->lanes;
    const bool is_uneven = extent * survey->leading_bytes % SECTOR_BYTES != 0 &&
                           extent >= (int64_t)FEWEST_UNEVEN_STRIPS * UNEVEN_STRIP_COLUMNS;
    if (kernel->pass_count > 1) {
        const int64_t usual = MIN(MAX(HELD_COLUMNS, 2 * SECTOR_BYTES / element_bytes), by_one_warp);
        const int64_t room = held_elements(survey->limits) / UNEVEN_HELD_SHARE /
                             power_of_two_above(kernel->row.points);
        return is_uneven && survey->stored_bytes > 0 ? MAX(usual, MIN(room, UNEVEN_STRIP_COLUMNS))
                                                     : usual;
    }
    if (survey->scans == 0)
        return MIN(COLUMN_STRIP_BYTES / element_bytes, by_one_warp);
    return is_uneven ? UNEVEN_STRIP_COLUMNS : MIN(CACHE_LINE_BYTES / element_bytes, by_one_warp);
}

static int64_t adjacent_rows(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t piece_bytes = innermost_extent(kernel, &kernel->row) * survey->leading_bytes;
    if (stages_can_transpose(kernel))
        return fit(CACHE_LINE_BYTES / survey->leading_bytes, FEWEST_TRANSPOSED_TEAMS,
                   MOST_TRANSPOSED_TEAMS);
    if (kernel->is_transposed || (kernel->row.count > 1 && piece_bytes < CACHE_LINE_BYTES))
        return MIN((kernel->pass_count > 1 ? HELD_INTERLEAVED_BYTES : INTERLEAVED_BYTES) /
                       piece_bytes,
                   MOST_TRANSPOSED_TEAMS);
    return kernel->rows_share_data ? SHARING_TEAMS : 1;
}

int teams_fewest(const struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (!schedule->is_columns)
        return fit(MIN(adjacent_rows(survey), power_of_two_above(kernel->kept.points)), 1,
                   survey->block_threads / 2);
    /* What follows the innermost axis in memory may be the row, and not more of the kept points. */
    const int64_t inner = DIVIDE_UP(innermost_extent(kernel, &kernel->kept), schedule->lanes);
    const int64_t strip = strip_columns(schedule, survey) / schedule->lanes;
    return fit(MIN(strip, power_of_two_above(inner)), 1, survey->block_threads / 2);
}

/* A short contiguous row is better read by more threads with fewer loads each, up to a whole line
 * at a time: 64 floats took 1.08 times the memory floor with 8 members, and 1.15 with 4. Four
 * members between them also make a store worth its sector. */
static int64_t fewest_members(const struct schedule *schedule, const struct survey *survey,
                              int64_t vectors)
{
    const int64_t vector_bytes = schedule->lanes * survey->element_bytes;
    if (schedule->is_columns)
        return 1;
    const int64_t for_loads =
        MIN(CACHE_LINE_BYTES / vector_bytes, vectors * vector_bytes / (BYTES_IN_FLIGHT / 2));
    const bool fills_sector = survey->stored_bytes > 0 && vectors * vector_bytes >= SECTOR_BYTES;
    const int64_t for_stores = fills_sector ? MIN(SECTOR_BYTES / vector_bytes, 4) : 1;
    return MIN(vectors, MAX(for_loads, for_stores));
}

void teams_form(struct schedule *schedule, const struct survey *survey, int64_t most_members,
                int most_threads)
{
    const int64_t exact = teams_row_vectors(schedule, survey->kernel);
    const int64_t vectors = power_of_two_above(exact);
    const int teams = teams_fewest(schedule, survey);
    const int64_t members = MAX(MIN(vectors / schedule->unroll, most_members),
                                fewest_members(schedule, survey, vectors));
    schedule->members = fit(members, 1, most_threads / teams);
    schedule->teams = MAX(survey->block_threads / schedule->members, teams);
    /* Realigned rows are often just past a power of two, and would leave half their steps idle. */
    schedule->unroll = (int)MIN(
        schedule->unroll, DIVIDE_UP(schedule->aligned_in ? exact : vectors, schedule->members));
}
