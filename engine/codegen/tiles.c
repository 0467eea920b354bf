/* Shapes the tile that one block takes: how many rows, how many threads to a row, and how many
 * elements to a thread. */
#include "engine/codegen/survey.h"

/* Loads that each thread issues before it uses the first. Covering memory latency takes about
 * 32 KiB in flight on each processor. */
#define BYTES_IN_FLIGHT 64
#define SCAN_BYTES_IN_FLIGHT 128 /* Its blocks wait for each other with their tiles loaded. */
#define FEWEST_BYTES_IN_FLIGHT 16
#define MOST_FETCHED_BYTES 128
#define MOST_BUFFERED_BYTES 128
#define MOST_LIGHT_STATE_WORDS 3
#define MOST_LIGHT_TILE_COST 64
#define MOST_UNROLL 16
#define MOST_STAGED_UNROLL 32

/* Column sums took 1.07 times the memory floor in strips this wide, and 1.10 in half as wide. */
#define COLUMN_STRIP_BYTES 256

/* Where rows start anywhere in a line, a scan took 1.35 in strips this wide, and 1.9 in a quarter.
 */
#define UNEVEN_STRIP_BYTES 512
#define FEWEST_UNEVEN_STRIPS 8

/* Held columns take as many registers whatever their dtype. */
#define HELD_COLUMNS 32

#define FEWEST_TRANSPOSED_TEAMS 32
#define MOST_TRANSPOSED_TEAMS 64

/* Where the pieces of one row alternate with those of the next, a block takes this much at a time.
 */
#define INTERLEAVED_BYTES 1024

/* Teams that are not a power of two combine without shuffles, which is slow with many members. */
#define FEWEST_EXACT_TEAMS 8

/* Rows of a stencil that share their lines in a processor's own cache. */
#define SHARING_TEAMS 4

/* Long rows took 1.15 times the memory floor in clusters of such blocks, and 1.3 in larger ones. */
#define CLUSTER_BLOCK_THREADS 256

/* What combining totals may take of a block's shared memory, where nothing is staged. */
#define MOST_COMBINING_BYTES 32768

#define PAIRED_LANES 4
#define MOST_PAIRED_POINTS 256

/* By the length of the vectors. The sum of a very short pair ends before the next begins, and that
 * of a long one keeps three registers. */
static const struct pair_tile {
    int pairs; /* For each thread, if a pair's totals take one word. */
    int teams;
    int threads;
} pair_tiles[] = {{64, 64, 128}, {32, 32, 256}, {16, 16, 256}};

/* Grids aim at this many times the blocks that the device holds. */
#define WAVES 4

static int64_t kept_vectors(const struct schedule *schedule, const struct kernel *kernel)
{
    const int64_t places =
        schedule->bundle ? DIVIDE_UP(kernel->kept.points, schedule->bundle) * schedule->bundle_room
                         : kernel->kept.points;
    return DIVIDE_UP(places, schedule_kept_lanes(schedule));
}

static int64_t row_vectors(const struct schedule *schedule, const struct kernel *kernel)
{
    const int lanes = schedule_row_lanes(schedule);
    return DIVIDE_UP(schedule_row_places(schedule, kernel) + MAX(schedule->alignment - 1, 0),
                     lanes);
}

int64_t tiles_along_kept(const struct schedule *schedule, const struct kernel *kernel)
{
    return DIVIDE_UP(kept_vectors(schedule, kernel), schedule->teams);
}

int64_t tiles_along_row(const struct schedule *schedule, const struct kernel *kernel)
{
    return DIVIDE_UP(row_vectors(schedule, kernel), (int64_t)schedule->members * schedule->unroll);
}

int64_t tiles_wanted(const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    return (int64_t)WAVES * limits->processors * limits->processor_threads / survey->block_threads;
}

/* How many elements a thread should take of a tile. */
static int64_t usual_elements(const struct survey *survey)
{
    /* Half the bytes will do where the most threads fit, and half the code compiles sooner. */
    const bool is_light =
        survey->kernel->pass_count == 1 && !survey->kernel->kept_is_contiguous &&
        !survey->kernel->is_transposed && !survey->has_short_runs &&
        survey->state_words <= MOST_LIGHT_STATE_WORDS &&
        survey->element_cost * BYTES_IN_FLIGHT > MOST_LIGHT_TILE_COST * survey->fresh_bytes;
    const int64_t in_flight = survey->scans > 0 ? SCAN_BYTES_IN_FLIGHT
                              : is_light        ? BYTES_IN_FLIGHT / 2
                                                : BYTES_IN_FLIGHT;
    const int64_t for_latency = in_flight / survey->fresh_bytes;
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
    if (kernel->pass_count > 1)
        return MIN(MAX(HELD_COLUMNS, 2 * SECTOR_BYTES / element_bytes), by_one_warp);
    if (survey->scans == 0)
        return MIN(COLUMN_STRIP_BYTES / element_bytes, by_one_warp);
    const int64_t wide = UNEVEN_STRIP_BYTES / WORD_BYTES;
    if (extent * element_bytes % SECTOR_BYTES != 0 && extent >= FEWEST_UNEVEN_STRIPS * wide)
        return wide;
    return MIN(CACHE_LINE_BYTES / element_bytes, by_one_warp);
}

/* Where rows are adjacent in memory, a block takes at least this many, to read whole lines. */
static int fewest_teams(const struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t all = power_of_two_above(kept_vectors(schedule, kernel));
    if (stages_can_transpose(kernel))
        return fit(MIN(MAX(CACHE_LINE_BYTES / survey->leading_bytes, FEWEST_TRANSPOSED_TEAMS), all),
                   1, MIN(MOST_TRANSPOSED_TEAMS, survey->block_threads / 2));
    if (!schedule->is_columns) {
        const int64_t piece_bytes = innermost_extent(kernel, &kernel->row) * survey->leading_bytes;
        const bool has_pieces =
            kernel->is_transposed || (kernel->row.count > 1 && piece_bytes < CACHE_LINE_BYTES);
        const int64_t teams = has_pieces                ? INTERLEAVED_BYTES / piece_bytes
                              : kernel->rows_share_data ? SHARING_TEAMS
                                                        : 1;
        return kernel->pass_count == 1 ? fit(MIN(teams, all), 1, survey->block_threads / 4) : 1;
    }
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

/* Gives a row as many threads as it can keep busy, up to `most_threads` for the block. */
static void form_teams(struct schedule *schedule, const struct survey *survey, int most_threads)
{
    const int64_t vectors = power_of_two_above(row_vectors(schedule, survey->kernel));
    const int64_t members =
        MAX(vectors / schedule->unroll, fewest_members(schedule, survey, vectors));
    schedule->members = fit(members, 1, most_threads / fewest_teams(schedule, survey));
    schedule->teams =
        MAX(survey->block_threads / schedule->members, fewest_teams(schedule, survey));
    /* Realigned rows are often just past a power of two, and would leave half their steps idle. */
    const int64_t needed = schedule->aligned_in ? row_vectors(schedule, survey->kernel) : vectors;
    schedule->unroll = (int)MIN(schedule->unroll, DIVIDE_UP(needed, schedule->members));
}

/* Where a thread would have little to load of its one short column, it takes several. */
static void add_lanes(struct schedule *schedule, const struct survey *survey, int64_t elements)
{
    const int64_t threads = (int64_t)schedule->teams * survey->limits->processors;
    const int64_t lanes = MIN(elements / schedule->unroll, survey->kernel->kept.points / threads);
    schedule->lanes = fit(lanes, 1, vectors_most(schedule, survey));
}

/* Lets each tile lie within the innermost kept axis. */
static void keep_tiles_in_axis(struct schedule *schedule, const struct kernel *kernel)
{
    if (kernel->kept.count < 2)
        return;
    schedule->bundle = innermost_extent(kernel, &kernel->kept);
    schedule->bundle_room = ROUND_UP(schedule->bundle, schedule_kept_tile(schedule));
}

/* Each of these makes the tile of one kind of kernel. */

/* Threads take single elements from shared memory, so they need not follow the order in memory. */
static bool form_for_spans(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t length = kernel->row.points;
    const int64_t room = MOST_FETCHED_BYTES / (survey->element_bytes + survey->stored_bytes);
    const int elements = fit(MIN(usual_elements(survey), room), 1, MOST_STAGED_UNROLL);
    const int64_t columns = innermost_extent(kernel, &kernel->kept);
    const bool is_narrow = kernel->kept_is_contiguous && columns <= survey->block_threads;
    const int64_t width = is_narrow && length > elements ? power_of_two_above(columns) : 1;
    struct schedule trial = *schedule;
    trial.is_columns = kernel->kept_is_contiguous || length <= elements;
    trial.members =
        fit(power_of_two_above(length) / elements, 1, (int)MAX(survey->block_threads / width, 1));
    trial.teams = survey->block_threads / trial.members;
    if (trial.teams == width && columns > FEWEST_EXACT_TEAMS && 4 * columns <= 3 * width) {
        trial.teams = (int)columns;
        trial.members = survey->block_threads / trial.teams;
    }
    trial.unroll = (int)MIN(elements, DIVIDE_UP(length, trial.members));
    if (trial.is_columns)
        add_lanes(&trial, survey, elements);
    if (!stages_choose_spans(&trial, survey))
        return false;
    vectors_lay_out(&trial, survey);
    *schedule = trial;
    return true;
}

static void form_for_pairs(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t width = innermost_extent(kernel, &kernel->kept);
    const int64_t length = power_of_two_above(kernel->row.points);

    const int64_t depth = kernel->domain.axes[__builtin_ctz(kernel->paired_axes)].extent;
    const struct pair_tile *tile =
        &pair_tiles[(depth > SCHEDULE_UNROLLED_PAIRS) + (depth > KERNEL_SHORT_REDUCTION)];
    const int64_t words = DIVIDE_UP(survey->paired_bytes, WORD_BYTES);
    const int64_t pairs = MIN(tile->pairs / words, MOST_TILE_COST / survey->element_cost);
    schedule->lanes = fit(pairs, 1, MIN(PAIRED_LANES, vectors_most(schedule, survey)));
    schedule->teams = fit(power_of_two_above(DIVIDE_UP(width, schedule->lanes)), 1,
                          MIN(tile->teams, survey->block_threads / 2));
    schedule->members = MIN(tile->threads, survey->block_threads) / schedule->teams;
    const int64_t steps = MIN(length, MOST_PAIRED_POINTS) / schedule->members;
    schedule->unroll = fit(MIN(pairs / schedule->lanes, steps), 1, MOST_UNROLL);
    keep_tiles_in_axis(schedule, kernel);
    vectors_lay_out(schedule, survey);
    stages_choose_paired(schedule, survey);
}

/* Down columns, each member has totals to combine for all its lanes, so there are no more of them
 * than it takes to fill the device. */
static int64_t filling_members(const struct schedule *schedule, const struct survey *survey)
{
    const int64_t threads = (int64_t)survey->limits->processors * survey->limits->processor_threads;
    return power_of_two_above(threads / kept_vectors(schedule, survey->kernel));
}

/* The teams of one warp take a strip. */
static void form_for_strips(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t extent = power_of_two_above(innermost_extent(kernel, &kernel->kept));
    const int64_t width = MIN(extent, kernel->strip_width);
    schedule->lanes = (int)MIN(kernel->strip_width / WARP_THREADS, width);
    schedule->unroll = fit(usual_elements(survey) / schedule->lanes, 1,
                           (int)MIN(MOST_UNROLL, power_of_two_above(kernel->row.points)));
    const int64_t in_strip = width / schedule->lanes;
    const int64_t for_combining = MOST_COMBINING_BYTES /
                                  (width * survey->state_words * WORD_BYTES) *
                                  (WARP_THREADS / in_strip);
    const int64_t members = MIN(filling_members(schedule, survey),
                                power_of_two_above(kernel->row.points) / schedule->unroll);
    const int64_t threads = MIN(survey->block_threads, for_combining * in_strip);
    schedule->teams =
        fit(MIN(threads / members, extent / schedule->lanes), (int)in_strip, survey->block_threads);
    schedule->members = fit(threads / schedule->teams, 1, survey->block_threads);
    keep_tiles_in_axis(schedule, kernel);
    vectors_lay_out(schedule, survey);
}

/* Spreads a row that needs `threads` over a cluster, with twice the usual registers for each thread
 * if that keeps the blocks small. Returns false if it is too short or too long for one. */
static bool form_cluster(struct schedule *schedule, const struct survey *survey, int64_t threads)
{
    const struct device_limits *limits = survey->limits;
    const int block_threads = MIN(CLUSTER_BLOCK_THREADS, limits->block_threads / 2);
    if (schedule->is_columns || survey->scans > 0 || limits->cluster_blocks == 1 ||
        threads <= block_threads ||
        threads > (int64_t)limits->block_threads * limits->cluster_blocks)
        return false;
    const int64_t tile_cost = survey->element_cost * schedule->unroll * schedule->lanes;
    if (threads > (int64_t)block_threads * limits->cluster_blocks &&
        2 * tile_cost <= MOST_HELD_TILE_COST) {
        schedule->unroll *= 2;
        threads /= 2;
    }
    schedule->cluster_blocks = fit(threads / block_threads, 1, limits->cluster_blocks);
    return true;
}

/* Holds the row if it can: with more registers for each thread, larger blocks, or a cluster. */
static void form_for_chain(struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const int teams = fewest_teams(schedule, survey);
    const int64_t vectors = power_of_two_above(row_vectors(schedule, survey->kernel));
    const int64_t held_bytes = schedule->lanes * MAX(survey->element_bytes, (int64_t)sizeof(float));
    const int64_t most_unroll = MIN(limits->held_bytes_per_thread / held_bytes,
                                    MOST_HELD_TILE_COST / (schedule->lanes * survey->element_cost));
    const int64_t warp_bytes =
        (int64_t)teams * schedule_kept_lanes(schedule) * survey->state_words * WORD_BYTES;
    const int most_threads =
        fit(MOST_COMBINING_BYTES / warp_bytes * WARP_THREADS, 1, limits->block_threads);

    struct schedule held = *schedule;
    const int64_t for_usual_block = vectors * teams / survey->block_threads;
    held.unroll = fit(MIN(MAX(schedule->unroll, for_usual_block), most_unroll), 1, INT32_MAX);
    const int64_t threads = vectors / held.unroll * teams;
    const bool is_held = form_cluster(&held, survey, threads) || threads <= most_threads;
    if (is_held)
        *schedule = held;
    /* A row that is read again needs no block so large that it is short of registers. */
    form_teams(schedule, survey,
               is_held ? most_threads * schedule->cluster_blocks
                       : MIN(most_threads, limits->block_threads / 2));
}

/* A team's members wait for each other at every tile, so where there are rows enough it is a warp
 * along a row, or one thread down a column. */
static void form_for_scan(struct schedule *schedule, const struct survey *survey)
{
    struct schedule small = *schedule;
    const int members = schedule->is_columns ? 1 : WARP_THREADS;
    form_teams(&small, survey,
               MIN(members * fewest_teams(schedule, survey), survey->block_threads));
    if (tiles_along_kept(&small, survey->kernel) >= tiles_wanted(survey))
        *schedule = small;
    else
        form_teams(schedule, survey, survey->block_threads);
}

/* A few rows cannot fill the device anyway, so they take whole blocks whatever their length. */
static void form_for_one_pass(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (!kernel->is_transposed && !schedule->is_columns && fewest_teams(schedule, survey) == 1 &&
        kernel->kept.points <= survey->limits->processors) {
        schedule->teams = 1;
        schedule->members = survey->block_threads;
        schedule->may_split = true;
        return;
    }
    const int64_t threads = schedule->is_columns
                                ? filling_members(schedule, survey) * fewest_teams(schedule, survey)
                                : INT32_MAX;
    form_teams(schedule, survey, (int)MIN(threads, survey->block_threads));
}

/* Pieces of a row that are smaller than a sector share theirs with the next row. */
static bool has_tiny_pieces(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t piece_bytes = innermost_extent(kernel, &kernel->row) * survey->leading_bytes;
    return survey->has_short_runs && !kernel->is_transposed && piece_bytes < SECTOR_BYTES &&
           (kernel->row.count > 1 || !survey->stored_bytes);
}

static void form_for_vectors(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    schedule->is_columns |= has_tiny_pieces(survey);
    vectors_choose(schedule, survey);
    schedule->unroll = fit(usual_elements(survey) / schedule->lanes, 1, MOST_UNROLL);
    if (kernel->pass_count > 1)
        form_for_chain(schedule, survey);
    else if (survey->scans > 0)
        form_for_scan(schedule, survey);
    else
        form_for_one_pass(schedule, survey);

    if (kernel->is_transposed)
        stages_choose_transposed(schedule, survey);
    const int64_t loaded_bytes = (int64_t)schedule->unroll * schedule->lanes * survey->fresh_bytes;
    if (schedule->is_columns && schedule->members == 1 &&
        (schedule->lanes == 1 || loaded_bytes < FEWEST_BYTES_IN_FLIGHT)) {
        schedule->bundle = schedule->bundle_room = 0;
        schedule->is_ragged = false;
        add_lanes(schedule, survey, MIN(usual_elements(survey), MOST_STAGED_UNROLL));
        vectors_lay_out(schedule, survey);
    }
}

/* Left to itself, the compiler may give a block of half the largest size a whole processor, and may
 * spill to fit a fourth block of a scan down columns. */
static int fewest_resident(const struct schedule *schedule, const struct survey *survey)
{
    const int threads = schedule->teams * schedule->members;
    if (2 * threads == survey->limits->block_threads)
        return 2;
    return survey->scans > 0 && schedule->is_columns && schedule->members > 1 ? 3 : 0;
}

void tiles_choose(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    schedule->is_columns = kernel->kept_is_contiguous;
    if (kernel->paired_axes)
        form_for_pairs(schedule, survey);
    else if (kernel->strip_width > 0)
        form_for_strips(schedule, survey);
    else if (!survey->has_short_runs || kernel->is_transposed || !form_for_spans(schedule, survey))
        form_for_vectors(schedule, survey);
    schedule->fewest_resident = fewest_resident(schedule, survey);
}
