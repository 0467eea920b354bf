/* Estimates how long a kernel takes, and lets a long one run as many short launches. Between them
 * it can be stopped, and others get the device. */
#include <math.h>

#include "engine/schedule/survey.h"

/* An H100 runs ten instructions in the time that it moves a byte. */
#define BYTE_COST 10

/* Of whole blocks in a portion. It leaves a margin for work that is slower than it looks. */
#define FEWEST_WAVES 4

static double each_cost(const struct survey *survey, const struct value *value)
{
    const double size_bytes = (double)fw_dtype_size(value->dtype);
    if (value->kind == VALUE_GATHER) {
        const double table_bytes =
            (double)survey->kernel->buffers[value->buffer].count * size_bytes;
        return BYTE_COST * (table_bytes > survey->limits->cache_bytes ? SECTOR_BYTES : size_bytes);
    }
    return value_is_reduction(value) ? 1 : value_cost(value) * MAX(size_bytes / WORD_BYTES, 1);
}

static double computing_cost(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    double cost = domain_points(&kernel->domain, kernel->kept.set | kernel->row.set);
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        const axis_set loops = domain_context(&kernel->domain, value->axes | value->reduced);
        cost += domain_points(&kernel->domain, loops) * each_cost(survey, value);
    }
    return cost;
}

/* A stencil's other loads of a buffer find it in the cache. */
static double moving_cost(const struct kernel *kernel)
{
    double all_bytes = 0;
    for (const struct kernel_buffer *buffer = kernel->buffers;
         buffer < kernel->buffers + kernel->buffer_count; buffer++) {
        double size_bytes = 0;
        struct access access;
        for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
            size_bytes += access.buffer == buffer ? access.size_bytes : 0;
        all_bytes += MIN(size_bytes, (double)buffer->count * (double)fw_dtype_size(buffer->dtype));
    }
    return all_bytes * BYTE_COST;
}

static double estimate_cost(const struct schedule *schedule, const struct survey *survey)
{
    const double computing = computing_cost(survey);
    const double moving = moving_cost(survey->kernel);
    return MAX(computing, moving) * schedule_sweeps(schedule, survey->kernel);
}

/* Only a product's is ever long (see KERNEL_LONGEST_SERIAL), and that is the only loop it has. */
static int find_long_pairs(const struct kernel *kernel)
{
    int axis = -1;
    int reductions = 0;
    for (const struct value *value = kernel->values; value < kernel->values + kernel->value_count;
         value++) {
        reductions += value_is_reduction(value);
        if (kernel_is_paired(kernel, value) &&
            domain_points(&kernel->domain, value->reduced) > SCHEDULE_PLAIN_PAIRS)
            axis = axis_set_next(value->reduced, 0);
    }
    return reductions == 1 && kernel->pass_count == 1 ? axis : -1;
}

/* Several waves of them, as long as what they keep fits in half the cache. */
static int64_t paused_together(const struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const int64_t threads = (int64_t)schedule->teams * schedule->members;
    const int64_t kept_bytes = MAX(threads * schedule->paused_words * WORD_BYTES, 1);
    const int64_t wanted = teams_wanted_blocks(survey) * survey->block_threads / threads;
    const int64_t each = MIN(wanted, limits->cache_bytes / 2 / kept_bytes) / limits->processors;
    return MIN(MAX(each, 2) * limits->processors, schedule_blocks(schedule));
}

/* A reducer's progress is at most twice its state. A scan has one in each pass that needs it. */
static void let_blocks_pause(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int paired = find_long_pairs(kernel);
    int64_t state_bytes;
    if (!schedule->has_one_tile) {
        schedule->pauses = PAUSES_IN_ROW;
        schedule->turns = DIVIDE_UP(teams_tiles_along_row(schedule, kernel), schedule->splits);
        state_bytes = survey->reducer_bytes * (survey->scans > 0 ? kernel->pass_count : 1);
    } else if (paired >= 0) {
        schedule->pauses = PAUSES_IN_PAIRS;
        schedule->turns = DIVIDE_UP(kernel->domain.axes[paired].extent,
                                    schedule_paired_depth(schedule, kernel, paired));
        state_bytes = survey->paired_bytes * schedule->unroll;
    } else {
        return;
    }
    schedule->paused_words = (int)(2 * state_bytes * schedule_kept_lanes(schedule) / WORD_BYTES);
    schedule->portion_blocks = paused_together(schedule, survey);
}

/* Blocks that share a row can be more instead, if their totals take less memory than pausing. */
static void shorten_blocks(struct schedule *schedule, const struct survey *survey, double factor)
{
    struct schedule pausing = *schedule;
    let_blocks_pause(&pausing, survey);
    if (schedule->partials_bytes == 0 || 2 * factor > (double)pausing.turns ||
        factor * (double)schedule->partials_bytes > (double)schedule_scratch_bytes(&pausing)) {
        *schedule = pausing;
        return;
    }
    schedule->splits *= (int64_t)factor;
    schedule->partials_bytes *= (size_t)factor;
}

/* Where even one turn is long, as with a long serial loop in it, fewer blocks take it together. */
static void thin_out(struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const double turns =
        schedule->pauses ? (double)schedule->turns * survey->kernel->pass_count : 1;
    const double turn_cost = schedule->cost / (double)schedule_blocks(schedule) / turns;
    const int64_t unit = (int64_t)limits->processors * schedule->cluster_blocks;
    const double units = MAX(floor(limits->portion_cost / turn_cost / (double)unit), 1);
    schedule->portion_blocks = (int64_t)MIN((double)schedule->portion_blocks, units * (double)unit);
}

void portioning_choose(struct schedule *schedule, const struct survey *survey)
{
    const struct device_limits *limits = survey->limits;
    const int64_t blocks = schedule_blocks(schedule);
    /* A few blocks leave most of the device idle, and take that much longer. */
    const double slowness = MAX((double)limits->processors / (double)blocks, 1);
    schedule->cost = estimate_cost(schedule, survey);
    if (limits->portion_cost == 0 || schedule->cost * slowness <= limits->portion_cost)
        return;

    schedule->cost *= slowness;
    const int resident = MAX(limits->processor_threads / (schedule->teams * schedule->members), 1);
    schedule->portion_blocks =
        MIN((int64_t)limits->processors * resident * schedule->cluster_blocks, blocks);
    const double wave_cost = schedule->cost * (double)schedule->portion_blocks / (double)blocks;
    const double excess = ceil(wave_cost * FEWEST_WAVES / limits->portion_cost);
    if (excess > 1)
        shorten_blocks(schedule, survey, excess);
    thin_out(schedule, survey);
}
