/* Chooses which accesses go through shared memory, and how much of it each takes. */
#include "engine/schedule/survey.h"

/* What a block gets without asking, less what the ends of spans take. */
#define SHARED_BYTES (47 * 1024)

/* With more, too few blocks would fit on a processor. */
#define MOST_STAGED_BYTES (33 * 1024)

/* With its gaps, a span that is loaded may be this many times the size of its elements.
 */
#define MOST_SPREAD 2

const struct stage *schedule_stage(const struct schedule *schedule, int buffer,
                                   const struct index *index)
{
    for (int i = 0; i < schedule->stage_count; i++)
        if (schedule->stages[i].buffer == buffer && schedule->stages[i].index == index)
            return &schedule->stages[i];
    return NULL;
}

static struct stage stage_of(const struct kernel *kernel, const struct access *access,
                             enum stage_kind kind, int length, int lines)
{
    return (struct stage){.kind = kind,
                          .buffer = (int)(access->buffer - kernel->buffers),
                          .index = access->index,
                          .is_store = access->is_store,
                          .length = length,
                          .lines = lines};
}

static int element_bytes(const struct kernel *kernel, const struct stage *stage)
{
    return (int)fw_dtype_size(kernel->buffers[stage->buffer].dtype);
}

static int64_t stage_bytes(const struct kernel *kernel, const struct stage *stage)
{
    return (int64_t)stage->lines * (stage->length + stage->padding) * element_bytes(kernel, stage);
}

static bool add_stage(struct schedule *schedule, const struct kernel *kernel, struct stage stage)
{
    int64_t size_bytes = stage_bytes(kernel, &stage);
    for (int i = 0; i < schedule->stage_count; i++)
        size_bytes += stage_bytes(kernel, &schedule->stages[i]);
    const int combining_bytes =
        schedule->members > 1
            ? schedule_kept_tile(schedule) * schedule->members * schedule->state_words * WORD_BYTES
            : 0;
    if (schedule->stage_count == SCHEDULE_MOST_STAGES ||
        size_bytes > MIN(MOST_STAGED_BYTES, SHARED_BYTES - combining_bytes))
        return false;
    schedule->stages[schedule->stage_count++] = stage;
    return true;
}

/* Spans. */

/* How far the index rises over a tile's `count` points of the space, or -1 if the first and last
 * are not its extremes in every tile. */
static int64_t rise(const struct domain *domain, const struct index *index,
                    const struct space *space, int64_t count)
{
    int64_t total = 0;
    for (int i = space->count - 1; i >= 0 && count > 1; i--) {
        const int64_t extent = domain->axes[space->axes[i]].extent;
        const int64_t stride = index->strides[space->axes[i]];
        if (stride < 0)
            return -1;
        if (count % extent != 0)
            return index_is_linear(domain, index, space, i + 1) ? total + stride * (count - 1) : -1;
        total += stride * (extent - 1);
        count /= extent;
    }
    return total;
}

/* Tiles take whole inner axes, or their spans would have holes. */
static void bundle_inner_axes(struct schedule *schedule, const struct kernel *kernel)
{
    const int64_t tile = schedule_kept_tile(schedule);
    int64_t inner = 1;
    for (int i = kernel->kept.count - 1;
         i > 0 && inner * kernel->domain.axes[kernel->kept.axes[i]].extent <= tile; i--)
        inner *= kernel->domain.axes[kernel->kept.axes[i]].extent;
    if (tile % inner != 0) {
        schedule->bundle = tile - tile % inner;
        schedule->bundle_room = tile;
    }
}

static void try_span(struct schedule *schedule, const struct kernel *kernel,
                     const struct access *access)
{
    const struct domain *domain = &kernel->domain;
    const struct space *kept = &kernel->kept;
    const int kept_tile = schedule_kept_tile(schedule);
    const int row_tile = schedule_row_tile(schedule);
    const int64_t rows = MIN(kept_tile, schedule->bundle ? schedule->bundle : kept->points);
    const int64_t length = MIN(row_tile, kernel->row.points);
    const int64_t row_stride = access->index->strides[kernel->row.axes[0]];
    struct space moving = *kept;
    for (int i = 0; schedule->bundle > kept_tile && i < kept->count - 1; i++)
        space_remove(&moving, domain, kept->axes[i]);
    const int64_t across = rise(domain, access->index, &moving, rows);
    if (across < 0 || row_stride < 0 ||
        across + row_stride * (length - 1) >= rows * length * (access->is_store ? 1 : MOST_SPREAD))
        return;

    /* There is room for the elements past the ends too, which threads read and do not use. */
    const int64_t kept_stride = index_is_linear(domain, access->index, &moving, moving.count)
                                    ? access->index->strides[space_innermost(kept)]
                                    : 0;
    const int64_t reach = MAX(across, kept_stride * (kept_tile - 1)) + row_stride * (row_tile - 1);
    const int64_t room = ROUND_UP(reach + 1, kept_tile * row_tile / 2);
    struct stage stage =
        stage_of(kernel, access, STAGE_SPAN, (int)MIN(room, MOST_STAGED_BYTES + 1), 1);
    stage.kept_stride = (int)kept_stride;
    add_stage(schedule, kernel, stage);
}

bool stages_choose_spans(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const axis_set derived = domain_axes(&kernel->domain, AXIS_DERIVED);
    if (!schedule->bundle)
        bundle_inner_axes(schedule, kernel);
    struct access access;
    for (int cursor = 0; kernel->row.count == 1 && kernel_next_access(kernel, &cursor, &access);)
        if (survey_is_full(kernel, &access) && !access.is_gather &&
            !(index_terms(access.index) & derived))
            try_span(schedule, kernel, &access);
    return schedule->stage_count > 0;
}

/* Panels. */

bool stages_crosses(const struct kernel *kernel, const struct access *access)
{
    if (!kernel->is_transposed)
        return false;
    const int axis = space_innermost(&kernel->kept);
    return !access->is_store && !access->is_gather && access->index->strides[axis] == 1 &&
           kernel_scope(kernel, access->axes) == SCOPE_ELEMENT &&
           access->index->strides[space_innermost(&kernel->row)] > 1 &&
           !index_is_irregular(&kernel->domain, access->index, axis);
}

bool stages_can_transpose(const struct kernel *kernel)
{
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        if (stages_crosses(kernel, &access))
            return true;
    return false;
}

/* A realigned row may start before the tile. */
void stages_choose_transposed(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const int lines = schedule_row_tile(schedule) + schedule->alignment;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        struct stage stage = stage_of(kernel, &access, STAGE_PANEL, schedule->teams, lines);
        stage.padding = DIVIDE_UP(WORD_BYTES, element_bytes(kernel, &stage));
        if (stages_crosses(kernel, &access))
            add_stage(schedule, kernel, stage);
    }
}

/* Lines stay aligned, so that a thread reads its part of one as vectors. */
static bool try_depth(struct schedule *schedule, const struct kernel *kernel, int depth)
{
    schedule->stage_count = 0;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        const int axis = axis_set_next(access.axes & kernel->paired_axes, 0);
        if (axis < 0)
            continue;
        const int length = access.axes & kernel->row.set ? schedule_row_tile(schedule)
                                                         : schedule_kept_tile(schedule);
        const int lines = (int)MIN(kernel->domain.axes[axis].extent, depth);
        struct stage stage = stage_of(kernel, &access, STAGE_PANEL, length, lines);
        stage.padding = PLAN_BUFFER_ALIGNMENT / element_bytes(kernel, &stage);
        if (!add_stage(schedule, kernel, stage))
            return false;
    }
    return true;
}

_Static_assert(KERNEL_MOST_PAIRED_AXES *KERNEL_MOST_PAIRED_LOADS <= SCHEDULE_MOST_STAGES,
               "every paired load has a stage");

void stages_choose_paired(struct schedule *schedule, const struct survey *survey)
{
    int depth = KERNEL_SHORT_REDUCTION;
    while (!try_depth(schedule, survey->kernel, depth))
        depth /= 2;
}

int schedule_paired_depth(const struct schedule *schedule, const struct kernel *kernel, int axis)
{
    for (int i = 0; i < schedule->stage_count; i++)
        if (index_axes(&kernel->domain, schedule->stages[i].index) & AXIS_BIT(axis))
            return schedule->stages[i].lines;
    return 0;
}
