/* Shapes the tile of a kernel that sorts or merges: a power of two, which a team holds. */
#include "engine/schedule/survey.h"

#define SORT_THREADS 256

/* The longer a tile, the longer the runs that it writes. Three blocks have registers for this much.
 */
#define SPREAD_KEY_BYTES 88
#define SPREAD_RESIDENT 3

/* For each thread. More take longer to compile, and pay only where they keep a row within a warp.
 */
#define USUAL_KEYS 16
#define MOST_KEY_BYTES 128

/* Where the device has threads to spare, more of them with less to do end sooner. */
#define FEWEST_KEYS 4

int schedule_sort_threads(const struct device_limits *limits)
{
    return MIN(SORT_THREADS, limits->block_threads);
}

int64_t schedule_sorted_run(const struct device_limits *limits)
{
    return (int64_t)USUAL_KEYS * schedule_sort_threads(limits);
}

int sorts_widest_bytes(const struct kernel *kernel)
{
    size_t widest = WORD_BYTES;
    for (int id = 0; id < kernel->value_count; id++)
        if (value_takes_tile(&kernel->values[id]))
            widest = MAX(widest, fw_dtype_size(kernel->values[id].dtype));
    return (int)widest;
}

static int choose_keys(const struct survey *survey, int tile)
{
    const struct kernel *kernel = survey->kernel;
    const struct device_limits *limits = survey->limits;
    const double all = (double)kernel->kept.points * (double)kernel->row.points;
    if (all <= (double)limits->processors * SORT_THREADS * FEWEST_KEYS)
        return MAX(FEWEST_KEYS, tile / limits->block_threads);
    const int most = MOST_KEY_BYTES / sorts_widest_bytes(kernel);
    return tile <= most * WARP_THREADS ? most : USUAL_KEYS;
}

void sorts_form(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t longest = schedule_sorted_run(survey->limits);
    const int threads = schedule_sort_threads(survey->limits);
    if (kernel_spreads(kernel)) {
        schedule->is_columns = false;
        schedule->teams = 1;
        schedule->members = threads;
        schedule->unroll = ROUND_UP(SPREAD_KEY_BYTES / sorts_widest_bytes(kernel), 2);
        schedule->fewest_resident = SPREAD_RESIDENT;
        return;
    }
    const int tile = (int)MIN(power_of_two_above(kernel->row.points), longest);
    const int keys = fit(tile, 1, choose_keys(survey, tile));
    schedule->members = MAX(tile / keys, 1);
    schedule->teams = MAX(threads / schedule->members, 1);
    schedule->unroll = keys;
    schedule->is_columns &= schedule->teams > 1;

    if (schedule->members == 1 && kernel->window_step > 0) {
        tiles_stack(schedule, kernel);
    } else if (schedule->members == 1 && survey->has_short_runs) {
        struct schedule staged = *schedule;
        staged.is_columns = true;
        if (stages_choose_spans(&staged, survey))
            *schedule = staged;
    }
    if (schedule->is_columns)
        return;
    struct survey narrowed = *survey;
    narrowed.most_lanes = keys;
    vectors_choose(schedule, &narrowed);
    schedule->unroll = keys / schedule->lanes;
}
