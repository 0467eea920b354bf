/* Moves a tile's staged accesses between their buffers and shared memory. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/codegen/emitter.h"

#define EACH_STAGE(stage)                                 \
    for (const struct stage *stage = e->schedule->stages; \
         (stage) < e->schedule->stages + e->schedule->stage_count; (stage)++)

static int number(const struct emitter *e, const struct stage *stage)
{
    return (int)(stage - e->schedule->stages);
}

static fw_dtype dtype_of(const struct emitter *e, const struct stage *stage)
{
    return e->kernel->buffers[stage->buffer].dtype;
}

static const char *buffer_text(struct emitter *e, const struct stage *stage)
{
    return TEXT("args.%s", kernel_buffer_name(e->kernel, stage->buffer).text);
}

static axis_set axes_of(const struct emitter *e, const struct stage *stage)
{
    return index_axes(&e->kernel->domain, stage->index);
}

/* The axis along a paired panel's lines; -1 for other stages. */
static int paired_axis(const struct emitter *e, const struct stage *stage)
{
    return axis_set_next(axes_of(e, stage) & e->kernel->paired_axes, 0);
}

static bool is_along_row(const struct emitter *e, const struct stage *stage)
{
    return axes_of(e, stage) & e->kernel->row.set;
}

/* A function from two positions to the index, which threads call for elements of others. */
static void emit_locator(struct emitter *e, const struct stage *stage)
{
    const int axis = paired_axis(e, stage);
    const char *parameters =
        axis < 0 ? "Index row, Index kept"
                 : TEXT("Index i%d, Index %s", axis, is_along_row(e, stage) ? "row" : "kept");
    OPEN("const auto locate%d = [&](%s) -> Index", number(e, stage), parameters);
    emit_coordinates(e, &e->kernel->kept);
    if (is_along_row(e, stage))
        emit_coordinates(e, &e->kernel->row);
    LINE("return %s;", index_text(e, stage->index));
    emit_close(e);
    writer_end_with(&e->out, ";");
}

static void fill_panel(struct emitter *e, const struct stage *stage, bool is_across, int unit,
                       const char *lines, const char *columns)
{
    const int n = number(e, stage);
    LINE("stage%d.fill<TEAMS * MEMBERS, %s, %d>(%s, %s, %s, locate%d);", n,
         is_across ? "FILL_ACROSS_LINES" : "FILL_ALONG_LINES", unit, buffer_text(e, stage), lines,
         columns, n);
}

static void fill_paired(struct emitter *e, const struct stage *stage, const char *first)
{
    const struct kernel *kernel = e->kernel;
    const int axis = paired_axis(e, stage);
    const int other = space_innermost(is_along_row(e, stage) ? &kernel->row : &kernel->kept);
    const char *size = serial_size_text(e, axis);
    fill_panel(e, stage, llabs(stage->index->strides[axis]) < llabs(stage->index->strides[other]),
               1, TEXT("Range<Index>{%s, %s}", first, size),
               is_along_row(e, stage) ? "Range<Index>{start, args.row_size}" : "tile_rows");
}

/* The kept points' vectors, if they fit whole. */
static bool is_standing(const struct emitter *e, const struct stage *stage)
{
    const int axis = paired_axis(e, stage);
    return axis >= 0 && !is_along_row(e, stage) &&
           stage->lines == e->kernel->domain.axes[axis].extent;
}

void emit_stages(struct emitter *e)
{
    EACH_STAGE(stage) {
        const char *type = stored_type(dtype_of(e, stage));
        if (stage->kind == STAGE_SPAN)
            LINE("BLOCK_SHARED SpanRoom<%s, %d> stage%d;", type, stage->length, number(e, stage));
        else
            LINE("BLOCK_SHARED Panel<%s, %d, %d, %d> stage%d;", type, stage->lines, stage->length,
                 stage->padding, number(e, stage));
        emit_locator(e, stage);
        if (is_standing(e, stage))
            fill_paired(e, stage, "0");
    }
}

void emit_paired_loads(struct emitter *e, int axis, const char *first)
{
    LINE("sync_block();");
    EACH_STAGE(stage)
        if (paired_axis(e, stage) == axis && !is_standing(e, stage))
            fill_paired(e, stage, first);
    LINE("sync_block();");
}

/* Small elements come a word at a time, unless a word could span two runs. A realigned row may
 * start before the tile. */
static void fill_transposed(struct emitter *e, const struct stage *stage)
{
    const struct kernel *kernel = e->kernel;
    const struct space *kept = &kernel->kept;
    const int per_word = (int)DIVIDE_UP(sizeof(uint32_t), fw_dtype_size(dtype_of(e, stage)));
    const bool has_words = stage->length % per_word == 0 &&
                           (innermost_extent(kernel, kept) % per_word == 0 ||
                            index_is_linear(&kernel->domain, stage->index, kept, kept->count));
    fill_panel(e, stage, false, has_words ? per_word : 1,
               TEXT("Range<Index>{%s, args.row_size}",
                    e->schedule->aligned_in ? "start - ALIGNMENT" : "start"),
               "tile_rows");
}

/* A thread finds its first element, or each lane's, and the others lie at fixed distances. */
static void declare_span(struct emitter *e, const struct stage *stage)
{
    const int n = number(e, stage);
    const char *type = stored_type(dtype_of(e, stage));
    const char *row = TEXT("start + %s", step_place(e, "0"));
    LINE("const Span<%s, Index, TEAMS * MEMBERS> span%d = {stage%d.elements,", type, n, n);
    LINE("    locate%d(start, tile_rows.first), locate%d(stop - 1, tile_rows.end - 1)};", n, n);
    if (e->schedule->lanes == 1 || stage->kept_stride > 0) {
        LINE("%s *const own%d = &span%d[locate%d(%s, kept)];", type, n, n, n, row);
        return;
    }
    LINE("%s *own%d[LANES];", type, n);
    LINE("UNROLLED(lane, LANES)");
    LINE("    own%d[lane] = &span%d[locate%d(%s, %s)];", n, n, n, row,
         e->schedule->is_ragged ? "lane_rows[lane]" : "kept + lane");
}

static void declare_spans(struct emitter *e)
{
    LINE("const Index stop = Range<Index>{start, args.row_size}.limited_to(TILE).end;");
    EACH_STAGE(stage)
        declare_span(e, stage);
}

static bool is_in_pass(const struct emitter *e, const struct stage *stage)
{
    EACH_STORE(store)
        if (store->buffer == stage->buffer && store->index == stage->index)
            return pass_of(e, store) == e->pass;
    EACH_VALUE(id) {
        const struct value *value = &e->kernel->values[id];
        if (value->kind == VALUE_LOAD && value->buffer == stage->buffer &&
            value->index == stage->index)
            return e->notes[id].is_needed;
    }
    return false;
}

void emit_staged_loads(struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    if (schedule->stage_count == 0 || e->kernel->paired_axes)
        return;
    const bool has_spans = schedule->stages[0].kind == STAGE_SPAN;
    if (!schedule->has_one_tile)
        LINE("sync_block();");
    if (has_spans && (e->pass == 0 || !schedule->has_one_tile))
        declare_spans(e);

    bool has_any = false;
    EACH_STAGE(stage) {
        if (stage->is_store || !is_in_pass(e, stage))
            continue;
        has_any = true;
        if (has_spans)
            LINE("span%d.begin_load(%s);", number(e, stage), buffer_text(e, stage));
        else
            fill_transposed(e, stage);
    }
    if (has_any && has_spans)
        LINE("end_copies();");
    if (has_any)
        LINE("sync_block();");
}

void emit_staged_stores(struct emitter *e)
{
    int count = 0;
    EACH_STAGE(stage) {
        if (!stage->is_store || !is_in_pass(e, stage))
            continue;
        if (count++ == 0)
            LINE("sync_block();");
        LINE("span%d.store(%s);", number(e, stage), buffer_text(e, stage));
    }
}

static const char *span_text(struct emitter *e, const struct stage *stage)
{
    const char *step =
        TEXT("u * %s * %" PRId64, step_distance(e), stage->index->strides[e->kernel->row.axes[0]]);
    if (!e->is_in_lanes)
        return TEXT("own%d[%s]", number(e, stage), step);
    if (stage->kept_stride == 0)
        return TEXT("own%d[lane][%s]", number(e, stage), step);
    return TEXT("own%d[%s + lane * %s * %d]", number(e, stage), step, kept_lane_step(e),
                stage->kept_stride);
}

const char *staged_text(struct emitter *e, const struct stage *stage)
{
    const int n = number(e, stage);
    if (stage->kind == STAGE_SPAN)
        return span_text(e, stage);
    const char *place = step_place(e, "u");
    if (paired_axis(e, stage) < 0)
        return TEXT("stage%d.elements[(%s)%s%s][Threads::team()]", n, place,
                    e->is_in_lanes ? " * LANES + lane" : "",
                    e->schedule->aligned_in ? " + ALIGNMENT - head" : "");

    const char *column = is_along_row(e, stage) ? place
                         : !e->is_in_lanes      ? "Threads::team()"
                         : e->schedule->layout == LANES_INTERLEAVED
                             ? "Threads::team() + lane * TEAMS"
                             : "Threads::team() * LANES + lane";
    return TEXT("stage%d.elements[line][%s]", n, column);
}
