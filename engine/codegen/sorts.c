/* Shapes the tile of a kernel that sorts or merges: a power of two, which a team holds. */
#include "engine/codegen/survey.h"

#define SORT_THREADS 256

/* For each thread. More take longer to compile, and pay only where they keep a row within a warp.
 */
#define USUAL_KEYS 16
#define MOST_KEY_BYTES 128

int64_t schedule_sorted_run(const struct device_limits *limits)
{
    return (int64_t)USUAL_KEYS * MIN(SORT_THREADS, limits->block_threads);
}

int sorts_widest_bytes(const struct kernel *kernel)
{
    size_t widest = WORD_BYTES;
    for (int id = 0; id < kernel->value_count; id++)
        if (value_takes_tile(&kernel->values[id]))
            widest = MAX(widest, fw_dtype_size(kernel->values[id].dtype));
    return (int)widest;
}

void sorts_form(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t longest = schedule_sorted_run(survey->limits);
    const int threads = (int)(longest / USUAL_KEYS);
    const int tile = (int)MIN(power_of_two_above(kernel->row.points), longest);
    const int most_keys = MOST_KEY_BYTES / sorts_widest_bytes(kernel);
    const int keys = MIN(tile, tile <= most_keys * WARP_THREADS ? most_keys : USUAL_KEYS);
    schedule->members = tile / keys;
    schedule->teams = threads / schedule->members;
    schedule->unroll = keys;
    schedule->is_columns &= schedule->teams > 1;

    if (schedule->members == 1 && survey->has_short_runs) {
        struct schedule staged = *schedule;
        staged.is_columns = true;
        if (stages_choose_spans(&staged, survey))
            *schedule = staged;
    }
    if (schedule->is_columns)
        return;
    vectors_choose(schedule, survey);
    schedule->unroll = MAX(keys / schedule->lanes, 1);
}
