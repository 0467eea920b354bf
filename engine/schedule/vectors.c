/* Tries each way of laying lanes out, and takes the one that costs the memory pipeline least. */
#include <stdlib.h>

#include "engine/schedule/survey.h"

/* Rows that start anywhere waste part of a vector at each end. */
#define FEWEST_REALIGNED_VECTORS 8
#define MOST_ALIGNMENTS_TRIED 8

/* Along columns each lane has reducers of its own, which take registers and time to combine. */
#define MOST_REDUCER_BYTES 64

/* Where that happens for every tile, a thread should rather have more of fewer columns. */
#define MOST_COMBINED_LANES 4

/* A warp that has the end of a run takes both sides of a branch on it. */
#define FEWEST_BRANCHING_VECTORS 128

/* What finding one more coordinate costs. */
#define COORDINATE_COST 3

/* What a shifted vector costs beyond twice an aligned one. */
#define SHIFTING_COST 1

/* Whether the index is a multiple of `count` away from `origin` wherever the `moving` axes start.
 */
static bool is_aligned(const struct index *index, const struct index *origin, axis_set moving,
                       int count)
{
    struct index shift = *index;
    if (origin)
        index_add_scaled(&shift, origin, -1);
    const axis_set others = index_terms(&shift) & ~moving;
    EACH_AXIS(other, others)
        if (shift.strides[other] % count != 0)
            return false;
    return shift.constant % count == 0;
}

/* One kernel is to serve every length of a tensor that is walked as one axis. */
static bool has_lone_axis(const struct kernel *kernel)
{
    return kernel->kept.count + kernel->row.count == 1;
}

enum lane_pattern schedule_pattern(const struct schedule *schedule, const struct kernel *kernel,
                                   const struct access *access)
{
    if (schedule->lanes == 1)
        return LANES_SAME;
    const struct domain *domain = &kernel->domain;
    const struct space *space = schedule_lane_space(schedule, kernel);
    const struct index *index = access->index;
    const int axis = space_innermost(space);
    const bool is_in_axis = schedule->layout == LANES_IN_AXIS;
    const axis_set moving = is_in_axis ? AXIS_BIT(axis) : space->set;
    if (!(index_axes(domain, index) & moving))
        return LANES_SAME;

    const size_t vector_bytes = (size_t)schedule->lanes * fw_dtype_size(access->buffer->dtype);
    const bool is_regular = is_in_axis ? !index_is_irregular(domain, index, axis)
                                       : index_is_linear(domain, index, space, space->count);
    if (schedule->layout == LANES_INTERLEAVED || !is_regular || llabs(index->strides[axis]) != 1 ||
        vector_bytes > PLAN_BUFFER_ALIGNMENT)
        return LANES_SCATTERED;
    if (index->strides[axis] == 1 &&
        is_aligned(index, schedule->aligned_in, moving, schedule->lanes))
        return LANES_ALIGNED;
    if (access->is_store)
        return LANES_SCATTERED;
    return index->strides[axis] == 1 ? LANES_SHIFTED : LANES_REVERSED;
}

/* How far apart in memory the elements of neighbouring threads lie. */
static int64_t thread_distance_bytes(const struct schedule *schedule, const struct kernel *kernel,
                                     const struct access *access)
{
    const struct space *space = schedule_lane_space(schedule, kernel);
    if (space->count == 0 || !(access->axes & space->set))
        return 0;
    const int inner = space_innermost(space);
    int64_t stride = MAX(llabs(access->index->strides[inner]), 1);
    /* A warp that goes round a short axis many times moves as the next one does, on average. */
    if (space->count > 1 && kernel->domain.axes[inner].extent < WARP_THREADS)
        stride = llabs(access->index->strides[space->axes[space->count - 2]]) /
                 kernel->domain.axes[inner].extent;
    const int lanes = schedule->layout == LANES_INTERLEAVED ? 1 : schedule->lanes;
    return MIN(stride, CACHE_LINE_BYTES) * lanes * (int64_t)fw_dtype_size(access->buffer->dtype);
}

/* For one vector: 1 for each instruction, and 1 for each line that it takes from the cache or for
 * each conflict in shared memory. Partly written sectors count double. */
static double vector_cost(const struct schedule *schedule, const struct kernel *kernel,
                          const struct access *access)
{
    const int64_t words = thread_distance_bytes(schedule, kernel, access) / WORD_BYTES;
    const int64_t element_bytes = (int64_t)fw_dtype_size(access->buffer->dtype);
    /* A thread reads its part of a panel's line once for all its steps. */
    if (access->axes & kernel->paired_axes)
        return (schedule->layout == LANES_INTERLEAVED ? schedule->lanes : 1.0) / schedule->unroll;
    if (schedule_stage(schedule, (int)(access->buffer - kernel->buffers), access->index))
        return schedule->lanes * (1.0 + (double)MAX(MIN(words & -words, WARP_THREADS), 1));
    if (stages_crosses(kernel, access))
        return 0;

    const bool is_fetched = access->is_store || kernel_scope(kernel, access->axes) == SCOPE_ELEMENT;
    const double whole = 1 + (double)MAX(schedule->lanes * element_bytes / WORD_BYTES, 1);
    const enum lane_pattern pattern = schedule_pattern(schedule, kernel, access);
    if (pattern == LANES_SAME && schedule->lanes > 1)
        return 2;
    if (pattern == LANES_ALIGNED && is_fetched)
        return whole;
    if ((pattern == LANES_SHIFTED || pattern == LANES_REVERSED) && is_fetched)
        return 2 * whole + SHIFTING_COST;
    int64_t lines = MIN(words, WARP_THREADS);
    if (access->is_store && kernel->is_transposed)
        lines *= 4; /* A warp's threads lie in several rows. */
    else if (access->is_store && words * WORD_BYTES > element_bytes)
        lines *= 2;
    return schedule->lanes * (1 + (double)MAX(lines, 1));
}

/* Along the row they are found for each step, or for each lane if it may be in another run.
 */
static double coordinates_cost(const struct schedule *schedule, const struct kernel *kernel)
{
    bool needs_them = false;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        needs_them |=
            !stages_crosses(kernel, &access) &&
            !index_is_linear(&kernel->domain, access.index, &kernel->row, kernel->row.count);
    const int digits =
        schedule->is_columns || !needs_them ? 0 : kernel->row.count - 1 + !!schedule->row_room;
    const int lanes = schedule->layout == LANES_IN_AXIS ? schedule->lanes : 1;
    return (double)kernel->kept.points * (double)kernel->row.points / lanes * digits *
           COORDINATE_COST;
}

static double lanes_cost(const struct schedule *schedule, const struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    double cost = 0;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        const double times = domain_points(domain, domain_context(domain, access.axes));
        if (!access.folds)
            cost += times / schedule->lanes * vector_cost(schedule, kernel, &access);
    }
    return cost + coordinates_cost(schedule, kernel);
}

struct search {
    const struct survey *survey;
    struct schedule best;
    double cost;
};

/* The earlier wins a tie. */
static void consider(struct search *search, const struct schedule *trial, double waste)
{
    const double cost = lanes_cost(trial, search->survey->kernel) * waste;
    if (search->best.lanes == 0 || cost < search->cost) {
        search->best = *trial;
        search->cost = cost;
    }
}

/* Realigned rows add their terms in different orders, so equal rows would no longer tie exactly.
 * That is worth it only for stores, which unlike loads cannot be shifted; and beside a plain sum,
 * only for those of less than a word. */
static bool may_realign(const struct survey *survey, int lanes)
{
    const struct kernel *kernel = survey->kernel;
    const bool gains =
        survey->stored_bytes > 0 && (kernel->pass_count > 1 || survey->element_bytes < WORD_BYTES);
    const bool keeps_ties = survey->rounds_totals && !gains && kernel->kept.count > 0;
    return !keeps_ties && kernel_sorted_run(kernel) == 0 &&
           (kernel->row.count == 1 || kernel->is_transposed) &&
           kernel->row.points >= (int64_t)FEWEST_REALIGNED_VECTORS * lanes;
}

/* Tries aligning the vectors in each of the first few accesses. */
static void consider_realigning(struct search *search, struct schedule trial, double waste)
{
    const struct kernel *kernel = search->survey->kernel;
    if (trial.is_columns || !may_realign(search->survey, trial.lanes))
        return;
    trial.is_ragged = true;
    struct access access;
    for (int cursor = 0, tried = 0;
         tried < MOST_ALIGNMENTS_TRIED && kernel_next_access(kernel, &cursor, &access); tried++) {
        trial.aligned_in = access.index;
        trial.alignment = trial.lanes;
        if (kernel_scope(kernel, access.axes) == SCOPE_ELEMENT &&
            schedule_pattern(&trial, kernel, &access) == LANES_ALIGNED)
            consider(search, &trial, waste);
    }
}

static void consider_adjacent(struct search *search, struct schedule trial)
{
    const struct kernel *kernel = search->survey->kernel;
    const struct space *space = schedule_lane_space(&trial, kernel);
    const int64_t extent = innermost_extent(kernel, space);
    const int64_t padded = ROUND_UP(extent, trial.lanes);

    const bool is_lone = has_lone_axis(kernel);
    const double waste = is_lone ? 1 : (double)padded / (double)extent;
    trial.layout = LANES_IN_AXIS;
    trial.is_ragged = is_lone || padded != extent;
    if (space->count == 1 || padded == extent) {
        consider(search, &trial, waste);
        if (space->count == 1)
            consider_realigning(search, trial, waste);
        return;
    }
    /* A bundle that is chosen already starts where a tile does. */
    if (trial.is_columns && (trial.bundle ? trial.bundle == extent : extent > trial.lanes)) {
        struct schedule bundled = trial;
        bundled.bundle = extent;
        bundled.bundle_room = MAX(trial.bundle_room, padded);
        if (trial.bundle || trial.stage_count == 0)
            consider(search, &bundled, waste);
    }
    if (!trial.is_columns && extent > trial.lanes && !kernel->is_transposed) {
        struct schedule spaced = trial;
        spaced.row_room = padded;
        consider(search, &spaced, waste);
    }
    trial.layout = LANES_ACROSS_AXES;
    if (!trial.bundle) {
        consider(search, &trial, 1);
        consider_realigning(search, trial, 1);
    }
}

/* A store of part of a sector makes the cache read the rest from memory. So where rows do not start
 * at one, the warps' stores still should. */
static void align_stores(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (schedule->is_columns || (kernel->row.count != 1 && schedule->layout != LANES_ACROSS_AXES))
        return;
    const int axis = space_innermost(&kernel->row);
    for (int i = 0; i < kernel->store_count; i++) {
        const struct access store = kernel_store_access(kernel, &kernel->stores[i]);
        const int per_sector = SECTOR_BYTES / (int)fw_dtype_size(store.buffer->dtype);
        const bool moves_whole = schedule->lanes == 1
                                     ? store.index->strides[axis] == 1 &&
                                           !index_is_irregular(&kernel->domain, store.index, axis)
                                     : schedule_pattern(schedule, kernel, &store) == LANES_ALIGNED;
        if (!moves_whole || !may_realign(survey, per_sector))
            continue;
        if (!is_aligned(store.index, NULL, kernel->row.set, per_sector)) {
            schedule->aligned_in = store.index;
            schedule->alignment = per_sector;
            schedule->is_ragged = schedule->lanes > 1;
        }
        return;
    }
}

static void settle(struct schedule *schedule, const struct search *search)
{
    const struct kernel *kernel = search->survey->kernel;
    *schedule = search->best;
    align_stores(schedule, search->survey);
    const struct space *space = schedule_lane_space(schedule, kernel);
    const int64_t run =
        schedule->layout == LANES_IN_AXIS ? innermost_extent(kernel, space) : space->points;
    const bool is_long =
        run >= (int64_t)FEWEST_BRANCHING_VECTORS * schedule->lanes || has_lone_axis(kernel);
    schedule->mostly_has_whole_vectors =
        schedule->is_ragged && is_long && search->survey->leading_bytes < WORD_BYTES;
}

static int64_t most_kept_lanes(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t fewest = MAX(WORD_BYTES / survey->leading_bytes, 2);
    const int64_t for_registers = MAX(MOST_REDUCER_BYTES / survey->reducer_bytes, fewest);
    const int64_t most = MIN(for_registers, MOST_REDUCER_BYTES / WORD_BYTES / survey->state_words);
    const bool combines_tiles =
        (kernel->pass_count > 1 || survey->scans > 0) && kernel->row.points > MOST_COMBINED_LANES;
    return combines_tiles ? MIN(most, MOST_COMBINED_LANES) : most;
}

int vectors_most(const struct schedule *schedule, const struct survey *survey)
{
    if (schedule_lane_space(schedule, survey->kernel)->count == 0)
        return 1;
    const int most = fit(MOST_TILE_COST / survey->element_cost, 1,
                         MIN(survey->most_lanes, PLAN_BUFFER_ALIGNMENT));
    return schedule->is_columns && survey->reducer_bytes > 0 ? fit(most_kept_lanes(survey), 1, most)
                                                             : most;
}

void vectors_choose(struct schedule *schedule, const struct survey *survey)
{
    struct search search = {.survey = survey};
    struct schedule trial = *schedule;
    trial.lanes = 1;
    consider(&search, &trial, 1);
    for (trial.lanes = vectors_most(schedule, survey); trial.lanes > 1; trial.lanes /= 2)
        consider_adjacent(&search, trial);
    settle(schedule, &search);
}

void vectors_lay_out(struct schedule *schedule, const struct survey *survey)
{
    if (schedule->lanes == 1)
        return;
    struct search search = {.survey = survey};
    consider_adjacent(&search, *schedule);
    schedule->layout = LANES_INTERLEAVED;
    schedule->is_ragged = true;
    consider(&search, schedule, 1);
    settle(schedule, &search);
}
