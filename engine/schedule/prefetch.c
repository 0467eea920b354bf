/* Where blocks go through a buffer in order, each asks the cache for the share of a later one. Then
 * memory stays busy while blocks compute or wait: a layer norm went from 1.09 times the memory
 * floor to 1.03. */
#include <math.h>

#include "engine/schedule/survey.h"

/* How far ahead, in all that the kernel moves meanwhile, as a fraction of the cache. At four times
 * that distance, data was gone again before it was used. */
#define CACHE_SHARE 12

/* The gaps are fetched too. */
#define MOST_SPREAD 1.1

/* Extends `*reach` by a space that goes outside it in memory, or returns false. */
static bool wraps(const struct domain *domain, const struct index *index, const struct space *space,
                  int64_t *reach)
{
    for (int i = space->count - 1; i >= 0; i--) {
        const int64_t stride = index->strides[space->axes[i]];
        if (stride < *reach)
            return false;
        *reach += stride * (domain->axes[space->axes[i]].extent - 1);
    }
    return true;
}

/* How many elements the load spans, if the grid takes them in order; or 0. */
static int64_t ordered_reach(const struct schedule *schedule, const struct kernel *kernel,
                             const struct index *index)
{
    const struct domain *domain = &kernel->domain;
    const bool takes_rows_in_turn = !schedule->may_split || schedule->splits_are_adjacent;
    const struct space *inner = takes_rows_in_turn ? &kernel->row : &kernel->kept;
    const struct space *outer = takes_rows_in_turn ? &kernel->kept : &kernel->row;
    int64_t reach = 1;
    const bool is_ordered =
        wraps(domain, index, inner, &reach) && wraps(domain, index, outer, &reach);
    return is_ordered &&
                   (double)reach <= MOST_SPREAD * (double)inner->points * (double)outer->points
               ? reach
               : 0;
}

static bool has_prefetch(const struct schedule *schedule, int buffer)
{
    for (int i = 0; i < schedule->prefetch_count; i++)
        if (schedule->prefetches[i].buffer == buffer)
            return true;
    return false;
}

void prefetch_choose(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    if (!schedule->has_one_tile || (survey->stored_bytes == 0 && kernel->pass_count < 2))
        return;
    const int64_t blocks = schedule_blocks(schedule);
    const double moved_bytes = (double)kernel->kept.points * (double)kernel->row.points *
                               (double)(survey->fresh_bytes + survey->stored_bytes);
    const double ahead = MIN((double)survey->limits->cache_bytes / CACHE_SHARE / moved_bytes, 1);

    struct access load;
    for (int cursor = kernel->store_count; schedule->prefetch_count < SCHEDULE_MOST_PREFETCHES &&
                                           kernel_next_access(kernel, &cursor, &load);) {
        const int buffer = (int)(load.buffer - kernel->buffers);
        const int64_t reach = ordered_reach(schedule, kernel, load.index);
        if (reach == 0 || load.is_gather || !survey_is_full(kernel, &load) ||
            has_prefetch(schedule, buffer))
            continue;
        const int64_t element_bytes = (int64_t)fw_dtype_size(load.buffer->dtype);
        schedule->prefetches[schedule->prefetch_count++] = (struct prefetch){
            .buffer = buffer,
            .first_byte =
                (load.index->constant + (int64_t)ceil(ahead * (double)reach)) * element_bytes,
            .end_byte = MIN(load.index->constant + reach, load.buffer->count) * element_bytes,
            .share_in_256ths = (int64_t)((double)(reach * element_bytes) * 256 / (double)blocks),
        };
    }
}
