/* Shapes the tile that one block takes, for each kind of kernel. */
#include "engine/schedule/survey.h"

#define FEWEST_BYTES_IN_FLIGHT 16
#define MOST_UNROLL 16
#define MOST_STAGED_UNROLL 32
#define ANY_MEMBERS INT32_MAX

/* Where there are rows enough, a thread reduces this much before it combines its totals.
 */
#define FEWEST_REDUCED_ELEMENTS 16
#define FEWEST_SMALL_REDUCED_VECTORS 8

/* A row's last tile is partly empty, which matters less if the row has at least this many. */
#define FEWEST_UNEVEN_TILES 8

/* Teams that are not a power of two combine without shuffles, which is slow with many members. */
#define FEWEST_EXACT_TEAMS 8

/* Long rows took 1.15 times the memory floor in clusters of such blocks, and 1.3 in larger ones. */
#define CLUSTER_BLOCK_THREADS 256

/* What combining totals may take of a block's shared memory, where nothing is staged. */
#define MOST_COMBINING_BYTES 32768

#define PATH_UNROLL 4

#define SCAN_RESIDENT 3
#define LARGE_STATES_RESIDENT 2

#define PAIRED_LANES 4
#define MOST_PAIRED_POINTS 256

/* By the length of the vectors. The sum of a very short pair ends before the next begins, and that
 * of a long one keeps two registers, or three. */
static const struct pair_tile {
    int pairs; /* For each thread, if a pair's totals take one word. */
    int teams;
    int threads;
} pair_tiles[] = {{64, 64, 128}, {32, 32, 256}, {32, 16, 256}, {16, 16, 256}};

/* Where a thread would have little to load of its one short column, it takes several. */
static void add_lanes(struct schedule *schedule, const struct survey *survey, int64_t elements)
{
    const int64_t threads = (int64_t)schedule->teams * survey->limits->processors;
    const int64_t lanes = MIN(elements / schedule->unroll, survey->kernel->kept.points / threads);
    schedule->lanes = fit(lanes, 1, vectors_most(schedule, survey));
}

/* Lets each group of so many teams lie within the innermost kept axis. */
static void keep_in_axis(struct schedule *schedule, const struct kernel *kernel, int teams)
{
    if (kernel->kept.count < 2)
        return;
    schedule->bundle = innermost_extent(kernel, &kernel->kept);
    schedule->bundle_room =
        ROUND_UP(schedule->bundle, (int64_t)teams * schedule_kept_lanes(schedule));
}

void tiles_stack(struct schedule *schedule, const struct kernel *kernel)
{
    const int64_t warp_columns = (int64_t)WARP_THREADS * schedule->lanes;
    const int64_t step = kernel->window_step;
    if (step < FEWEST_UNEVEN_TILES * warp_columns || schedule->layout != LANES_IN_AXIS ||
        (schedule->bundle ? schedule->bundle != step : step % schedule->lanes != 0))
        return;
    schedule->bundle = step;
    schedule->bundle_room = ROUND_UP(step, warp_columns);
    schedule->is_stacked = true;
}

/* Threads take single elements from shared memory, so they need not follow the order in memory. */
static bool form_for_spans(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t length = kernel->row.points;
    const int64_t room = MOST_FETCHED_BYTES / (survey->element_bytes + survey->stored_bytes);
    const int elements = fit(MIN(teams_usual_elements(survey), room), 1, MOST_STAGED_UNROLL);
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
    /* A tile that goes on from the end of a long innermost axis may jump in memory. */
    if (!stages_choose_spans(&trial, survey) &&
        columns >= (int64_t)FEWEST_UNEVEN_TILES * schedule_kept_tile(&trial)) {
        keep_in_axis(&trial, kernel, trial.teams);
        stages_choose_spans(&trial, survey);
    }
    if (trial.stage_count == 0)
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

    const int64_t depth = kernel->domain.axes[axis_set_next(kernel->paired_axes, 0)].extent;
    const struct pair_tile *tile =
        &pair_tiles[(depth > SCHEDULE_UNROLLED_PAIRS) + (depth > KERNEL_SHORT_REDUCTION) +
                    (depth > SCHEDULE_PLAIN_PAIRS)];
    const int64_t words = DIVIDE_UP(survey->paired_bytes, WORD_BYTES);
    const int64_t pairs = MIN(tile->pairs / words, MOST_TILE_COST / survey->element_cost);
    schedule->lanes = fit(pairs, 1, MIN(PAIRED_LANES, vectors_most(schedule, survey)));
    schedule->teams = fit(power_of_two_above(DIVIDE_UP(width, schedule->lanes)), 1,
                          MIN(tile->teams, survey->block_threads / 2));
    schedule->members = MIN(tile->threads, survey->block_threads) / schedule->teams;
    const int64_t steps = MIN(length, MOST_PAIRED_POINTS) / schedule->members;
    schedule->unroll = fit(MIN(pairs / schedule->lanes, steps), 1, MOST_UNROLL);
    keep_in_axis(schedule, kernel, schedule->teams);
    vectors_lay_out(schedule, survey);
    stages_choose_paired(schedule, survey);
}

/* The teams of one warp, or of part of one, take a strip. */
static void form_for_strips(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t extent = power_of_two_above(innermost_extent(kernel, &kernel->kept));
    const int64_t width = MIN(extent, kernel->strip_width);
    schedule->lanes = fit(width, 1, kernel->strip_width / WARP_THREADS);
    schedule->unroll = fit(teams_usual_elements(survey) / schedule->lanes, 1,
                           (int)MIN(MOST_UNROLL, power_of_two_above(kernel->row.points)));
    schedule->strip_teams = (int)(width / schedule->lanes);
    keep_in_axis(schedule, kernel, schedule->strip_teams);
    const int64_t for_combining =
        MOST_COMBINING_BYTES / (schedule->lanes * survey->state_words * WORD_BYTES);
    const int64_t members = MIN(teams_filling_members(schedule, survey),
                                power_of_two_above(kernel->row.points) / schedule->unroll);
    const int threads = fit(for_combining, WARP_THREADS, survey->block_threads);
    schedule->teams =
        fit(MIN(threads / members, power_of_two_above(kernel->kept.points) / schedule->lanes),
            schedule->strip_teams, survey->block_threads);
    schedule->members = fit(threads / schedule->teams, 1, survey->block_threads);
    vectors_lay_out(schedule, survey);
}

/* Spreads a row that needs `threads` over a cluster, with twice the usual registers for each thread
 * if that keeps the blocks small, or if threads have much to do besides moving their bytes. Returns
 * false if it is too short or too long for one. */
static bool form_cluster(struct schedule *schedule, const struct survey *survey, int64_t threads)
{
    const struct device_limits *limits = survey->limits;
    const int block_threads = MIN(CLUSTER_BLOCK_THREADS, limits->block_threads / 2);
    if (schedule->is_columns || teams_fewest(schedule, survey) > 1 || survey->scans > 0 ||
        limits->cluster_blocks == 1 || threads <= block_threads ||
        threads > (int64_t)limits->block_threads * limits->cluster_blocks)
        return false;
    const int64_t tile_cost = survey->element_cost * schedule->unroll * schedule->lanes;
    const bool is_long = threads > (int64_t)block_threads * limits->cluster_blocks;
    const bool is_busy = schedule->aligned_in && survey->leading_bytes < WORD_BYTES;
    if ((is_long || is_busy) && 2 * tile_cost <= MOST_HELD_TILE_COST) {
        schedule->unroll *= 2;
        threads /= 2;
    }
    const int smallest = MAX(is_busy ? block_threads / 2 : block_threads, 2 * WARP_THREADS);
    schedule->cluster_blocks = fit(threads / smallest, 1, limits->cluster_blocks);
    return true;
}

/* Holds the row if it can: with more registers for each thread, larger blocks, or a cluster. */
static void form_for_chain(struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const int teams = teams_fewest(schedule, survey);
    const int64_t vectors = power_of_two_above(teams_row_vectors(schedule, survey->kernel));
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
    teams_form(schedule, survey, ANY_MEMBERS,
               is_held ? most_threads * schedule->cluster_blocks
                       : MIN(most_threads, limits->block_threads / 2));
}

/* A team's members wait for each other at every tile, so where there are rows enough it is a warp
 * along a row, or one thread down a column. */
static void form_for_scan(struct schedule *schedule, const struct survey *survey)
{
    struct schedule small = *schedule;
    const int members = schedule->is_columns ? 1 : WARP_THREADS;
    teams_form(&small, survey, members, survey->block_threads);
    if (teams_tiles_along_kept(&small, survey->kernel) >= teams_wanted_blocks(survey))
        *schedule = small;
    else
        teams_form(schedule, survey, ANY_MEMBERS, survey->block_threads);
}

/* Where a scan has nothing to read, as along random paths, a thread takes a row by itself. */
static bool form_for_paths(struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const int64_t busy_threads = (int64_t)limits->processors * limits->block_threads / 2;
    if (survey->scans == 0 || !survey->only_computes || survey->kernel->kept.points < busy_threads)
        return false;
    schedule->is_columns = true;
    schedule->members = 1;
    schedule->teams = survey->block_threads;
    schedule->unroll = fit(teams_usual_elements(survey), 1, PATH_UNROLL);
    return true;
}

/* Windows that overlap come from a processor's own cache, so a thread can take a whole one. */
static bool form_for_windows(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const struct device_limits *limits = survey->limits;
    if (kernel->window_step == 0 ||
        kernel->kept.points < (int64_t)limits->processors * survey->block_threads)
        return false;
    const int64_t length = kernel->row.points;
    const int64_t room = MIN(2 * limits->held_bytes_per_thread /
                                 MAX(survey->fetched_bytes + survey->buffered_bytes, WORD_BYTES),
                             MOST_HELD_TILE_COST / survey->element_cost);
    schedule->unroll =
        length <= room ? (int)length : fit(teams_usual_elements(survey), 1, PATH_UNROLL * 2);
    struct survey narrowed = *survey;
    narrowed.most_lanes =
        fit((kernel->pass_count > 1 ? 1 : 2) * room / schedule->unroll, 1, INT32_MAX);
    vectors_choose(schedule, &narrowed);
    schedule->members = 1;
    schedule->teams = survey->block_threads;
    tiles_stack(schedule, kernel);
    return true;
}

/* Each member has totals to combine, so there are no more than it takes to fill the device, as long
 * as they would have little else to do. */
static int64_t most_members(const struct schedule *schedule, const struct survey *survey)
{
    const int64_t filling = teams_filling_members(schedule, survey);
    const int64_t vectors = power_of_two_above(teams_row_vectors(schedule, survey->kernel));
    if (schedule->is_columns)
        return filling;
    if (survey->kernel->is_transposed)
        return ANY_MEMBERS;
    if (survey->row_reductions == 0)
        return schedule->aligned_in
                   ? MAX(vectors / schedule->unroll / FEWEST_UNEVEN_TILES, WARP_THREADS / 2)
                   : ANY_MEMBERS;
    const int64_t share = survey->leading_bytes < WORD_BYTES && schedule->lanes > 1
                              ? FEWEST_SMALL_REDUCED_VECTORS
                              : DIVIDE_UP(FEWEST_REDUCED_ELEMENTS, schedule->lanes);
    return MAX(filling, vectors / share);
}

/* A few rows cannot fill the device anyway, so they take whole blocks whatever their length. */
static void form_for_one_pass(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (!kernel->is_transposed && !schedule->is_columns && teams_fewest(schedule, survey) == 1 &&
        kernel->kept.points <= survey->limits->processors) {
        schedule->teams = 1;
        schedule->members = survey->block_threads;
        schedule->may_split = true;
        return;
    }
    teams_form(schedule, survey, most_members(schedule, survey), survey->block_threads);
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
    schedule->unroll = fit(teams_usual_elements(survey) / schedule->lanes, 1, MOST_UNROLL);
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
        add_lanes(schedule, survey, MIN(teams_usual_elements(survey), MOST_STAGED_UNROLL));
        vectors_lay_out(schedule, survey);
    }
}

/* Left to itself, the compiler may give a block of half the largest size a whole processor. And it
 * may spill to fit one more block of a kernel with many totals, unless told how many will do.
 */
static int fewest_resident(const struct schedule *schedule, const struct survey *survey)
{
    const int threads = schedule->teams * schedule->members;
    if (threads > survey->block_threads)
        return 2 * threads == survey->limits->block_threads ? 2 : 0;
    if (survey->scans > 0 && schedule->is_columns && schedule->members > 1)
        return SCAN_RESIDENT;
    const bool scans_and_reduces = survey->scans > 0 && survey->row_reductions > 0;
    return (survey->scans > 0 ? scans_and_reduces : survey->has_large_states)
               ? LARGE_STATES_RESIDENT
               : 0;
}

void tiles_choose(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    schedule->is_columns = kernel->kept_is_contiguous;
    if (kernel_is_keyed(kernel)) {
        (kernel_tallies(kernel) ? tallies_form : sorts_form)(schedule, survey);
        return;
    }
    if (!kernel->paired_axes && kernel->strip_width == 0 &&
        (form_for_paths(schedule, survey) || form_for_windows(schedule, survey)))
        return;
    if (kernel->paired_axes)
        form_for_pairs(schedule, survey);
    else if (kernel->strip_width > 0)
        form_for_strips(schedule, survey);
    else if (!survey->has_short_runs || kernel->is_transposed || !form_for_spans(schedule, survey))
        form_for_vectors(schedule, survey);
    schedule->fewest_resident = fewest_resident(schedule, survey);
}
