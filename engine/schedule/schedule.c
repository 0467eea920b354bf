#include "engine/schedule/schedule.h"

#include <inttypes.h>

#include "engine/schedule/survey.h"

/* A split reads at least this many tiles, and this many times the bytes of the totals that it
 * leaves. */
#define FEWEST_TILES_PER_SPLIT 2
#define DATA_PER_TOTAL 32

#define MOST_TILES_BETWEEN_REUSES 16

/* A row is held easily in this fraction of the largest block. Columns take longer to combine.
 */
#define EASY_ROW_SHARE 2
#define EASY_COLUMN_SHARE 8

enum row_fit schedule_fit(const struct device_limits *limits, double rows, double row_length,
                          bool row_is_contiguous)
{
    const double block = (double)held_elements(limits);
    const double side_by_side = row_is_contiguous ? 1 : WARP_THREADS;
    const double share = row_length * side_by_side / block;
    if (share * (row_is_contiguous ? EASY_ROW_SHARE : EASY_COLUMN_SHARE) <= 1)
        return ROW_HELD_EASILY;
    const int blocks = row_is_contiguous ? limits->cluster_blocks : 1;
    if (rows * row_length <= block || share <= MAX(blocks / 2, 1))
        return ROW_HELD;
    if (rows < limits->processors * side_by_side)
        return ROW_NEEDS_SPLITTING;
    return share <= blocks ? ROW_HELD : ROW_READ_AGAIN;
}

bool schedule_unrolls(const struct kernel *kernel, axis_set reduced)
{
    const struct domain *domain = &kernel->domain;
    const axis_set loops = domain_context(domain, reduced) & domain_axes(domain, AXIS_SERIAL);
    return domain_points(domain, loops) <= KERNEL_SHORT_REDUCTION;
}

static int64_t worthwhile_splits(const struct survey *survey, int64_t tiles)
{
    const int64_t shortest = DATA_PER_TOTAL * survey->reducer_bytes / survey->element_bytes;
    return MIN(tiles / FEWEST_TILES_PER_SPLIT, survey->kernel->row.points / MAX(shortest, 1));
}

/* Blocks that share lines of the cache should run at about the same time. */
static bool goes_along_rows_first(const struct schedule *schedule, const struct kernel *kernel)
{
    if (!schedule->has_one_tile || schedule->is_columns)
        return false;
    if (kernel->is_transposed)
        return schedule->splits <= schedule->kept_blocks;
    return !kernel->rows_share_data || schedule->splits <= MOST_TILES_BETWEEN_REUSES;
}

static void split_rows(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t tiles = teams_tiles_along_row(schedule, kernel);
    const int64_t room = MIN(teams_wanted_blocks(survey), PLAN_COUNTERS) / schedule->kept_blocks;
    const bool is_elementwise = survey->row_reductions == 0 && survey->scans == 0;
    const bool is_long =
        survey->row_reductions > 0 ? worthwhile_splits(survey, tiles) > 1 : tiles > 1;
    schedule->may_split |= kernel->pass_count == 1 && is_long && (is_elementwise || room > 1);
    if (!schedule->may_split) {
        schedule->has_one_tile = tiles == 1;
        /* Only where guards cost much, since it makes a length a class of its own. */
        schedule->fills_tile = kernel->kept.count > 0 &&
                               (schedule->members == 1 || kernel->pass_count > 1) &&
                               !schedule->aligned_in && !schedule->row_room &&
                               kernel->row.points == schedule_row_tile(schedule);
        return;
    }
    const int64_t most = MAX(INT32_MAX / schedule->kept_blocks, 1);
    schedule->has_one_tile = survey->scans > 0 || (is_elementwise && tiles <= most);
    if (schedule->has_one_tile || is_elementwise)
        schedule->splits = schedule->has_one_tile ? tiles : most;
    else
        schedule->splits = MAX(MIN(room, worthwhile_splits(survey, tiles)), 1);
    schedule->splits_are_adjacent = goes_along_rows_first(schedule, kernel);
}

/* Each row of each block leaves a state for each reduction. In a ledger a word takes two. */
static void size_scratch(struct schedule *schedule, const struct survey *survey)
{
    if (!schedule->may_split)
        return;
    const size_t states_bytes = (size_t)(schedule_blocks(schedule) * schedule_kept_tile(schedule)) *
                                (size_t)schedule->state_words * WORD_BYTES;
    schedule->ledger_bytes = 2 * states_bytes * (size_t)survey->scans;
    if (kernel_spreads(survey->kernel))
        schedule->ledger_bytes =
            (size_t)(schedule_blocks(schedule) * schedule->members) * sizeof(uint64_t);
    schedule->ledger_bytes = ROUND_UP(schedule->ledger_bytes, PLAN_BUFFER_ALIGNMENT);
    if (schedule->splits > 1)
        schedule->partials_bytes = states_bytes * (size_t)survey->row_reductions;
    if (schedule->partials_bytes > 0 && schedule->ledger_bytes > 0) {
        schedule->counters_at = schedule->ledger_bytes;
        schedule->ledger_bytes +=
            ROUND_UP((size_t)schedule_blocks(schedule) * sizeof(uint32_t), PLAN_BUFFER_ALIGNMENT);
    }
}

fw_status schedule_choose(struct schedule *schedule, const struct kernel *kernel,
                          const struct device_limits *limits, fw_error *error)
{
    const struct survey survey = survey_take(kernel, limits);
    *schedule = (struct schedule){.lanes = 1,
                                  .splits = 1,
                                  .cluster_blocks = 1,
                                  .is_wide = survey.is_wide,
                                  .state_words = survey.state_words};
    tiles_choose(schedule, &survey);
    schedule->kept_blocks = teams_tiles_along_kept(schedule, kernel);
    if (!kernel_tallies(kernel))
        split_rows(schedule, &survey);
    if ((double)schedule->kept_blocks * (double)schedule->splits * schedule->cluster_blocks >
        INT32_MAX)
        return error_set(error, FW_RESOURCE_EXHAUSTED,
                         "work on %" PRId64 " rows of %" PRId64 " is too large for one launch",
                         kernel->kept.points, kernel->row.points);
    size_scratch(schedule, &survey);
    prefetch_choose(schedule, &survey);
    portioning_choose(schedule, &survey);
    return FW_OK;
}

static void print_techniques(const struct schedule *schedule, const struct kernel *kernel,
                             struct buffer *out)
{
    const struct {
        bool is_used;
        const char *name;
    } techniques[] = {
        {kernel_has(kernel, VALUE_SORT), "sorted"},
        {kernel_has(kernel, VALUE_MERGE), "merged"},
        {kernel_spreads(kernel), "spread by a digit"},
        {kernel_tallies(kernel), "tallied"},
        {kernel_tallies(kernel) && schedule->cells[kernel->store_count - 1].window == 0,
         "in device memory"},
        {schedule->is_stacked, "stacked"},
        {kernel->is_transposed, "tiled"},
        {kernel->paired_axes != 0, "pairwise"},
        {schedule->stage_count > 0, "staged"},
        {kernel_has(kernel, VALUE_CENTERED_SUM), "centered"},
        {kernel->strip_width > 0, "folding strips"},
        {schedule->ledger_bytes > 0, "looking back"},
        {schedule->portion_blocks > 0, "in portions"},
        {schedule->pauses, "pausing"},
    };
    for (size_t i = 0; i < COUNT_OF(techniques); i++)
        if (techniques[i].is_used)
            buffer_printf(out, ", %s", techniques[i].name);
}

void schedule_print(const struct schedule *schedule, const struct kernel *kernel,
                    struct buffer *out)
{
    bool reduces = kernel_has(kernel, VALUE_SCAN) || kernel_is_keyed(kernel);
    for (int id = 0; id < kernel->value_count; id++)
        reduces |= value_is_reduction(&kernel->values[id]);

    if (!reduces)
        buffer_printf(out, "elementwise");
    else
        buffer_printf(out, "%s of %" PRId64, kernel->kept_is_contiguous ? "columns" : "rows",
                      kernel->row.points);
    if (kernel->pass_count > 1)
        buffer_printf(out, ", %s for %d passes", schedule->has_one_tile ? "held" : "read again",
                      kernel->pass_count);
    if (schedule->cluster_blocks > 1)
        buffer_printf(out, " by a cluster of %d", schedule->cluster_blocks);
    print_techniques(schedule, kernel, out);
    if (reduces && schedule->splits > 1)
        buffer_printf(out, ", split %" PRId64 " ways", schedule->splits);
    buffer_printf(out, ": grid %" PRId64 ", block %d x %d, unroll %d, %s %d",
                  schedule_blocks(schedule), schedule->teams,
                  schedule->members / schedule->cluster_blocks, schedule->unroll,
                  schedule->layout == LANES_INTERLEAVED ? "interleave" : "vector", schedule->lanes);
    if (schedule->aligned_in)
        buffer_printf(out, ", realigned");
}
