/* Finds a thread's elements: the loops over tiles, steps and lanes, and the indexes within them. */
#include "engine/codegen/emitter.h"

void emit_close(struct emitter *e)
{
    for (int axis = 0; axis < DOMAIN_MAX_AXES; axis++)
        if (e->declared_at[axis] == e->out.depth)
            e->declared_at[axis] = 0;
    writer_close(&e->out);
}

static bool has_lanes(const struct emitter *e, const struct space *space)
{
    return e->schedule->lanes > 1 && space == schedule_lane_space(e->schedule, e->kernel);
}

/* Whether each lane works its coordinates out for itself. */
static bool lanes_find_coordinates(const struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    return schedule->layout != LANES_IN_AXIS || (schedule->is_columns && schedule->is_ragged);
}

const char *kept_lane_step(const struct emitter *e)
{
    if (e->schedule->layout != LANES_INTERLEAVED)
        return "1";
    return e->schedule->strip_teams > 0 ? "STRIP_TEAMS" : "TEAMS";
}

/* A thread or a kept lane without a row repeats another's, so only stores need guards.
 */
static const char *position_text(struct emitter *e, const struct space *space)
{
    const bool is_kept = space == &e->kernel->kept;
    if (!e->is_in_lanes || !has_lanes(e, space))
        return is_kept ? "kept" : "row";
    if (!is_kept)
        return "(row + lane)";
    return e->schedule->is_ragged ? "lane_rows[lane]" : "(kept + lane)";
}

/* Indexes. */

static const char *extent_divisor(struct emitter *e, int axis)
{
    return writer_divisor(&e->out, TEXT("extent%d", axis), e->kernel->domain.axes[axis].extent);
}

const char *serial_size_text(struct emitter *e, int axis)
{
    return writer_index(&e->out, TEXT("size%d", axis), e->kernel->domain.axes[axis].extent);
}

void emit_coordinates(struct emitter *e, const struct space *space)
{
    if (space->count < 2)
        return;
    const int outermost = space->axes[0];
    LINE("Index i%d = %s;", outermost, position_text(e, space));
    for (int i = space->count - 1; i > 0; i--)
        LINE("const Index i%d = %s.take_digit(i%d);", space->axes[i],
             extent_divisor(e, space->axes[i]), outermost);
}

/* A derived coordinate is declared where it is first needed. */
static const char *coordinate_text(struct emitter *e, int axis)
{
    const struct axis *derived = &e->kernel->domain.axes[axis];
    if (derived->role == AXIS_DERIVED && !e->declared_at[axis]) {
        const char *whole = index_text(e, derived->source);
        if (derived->divisor > 1)
            whole = TEXT("%s.quotient(%s)",
                         writer_divisor(&e->out, TEXT("step%d", axis), derived->divisor), whole);
        LINE("const Index i%d = %s.remainder(%s);", axis, extent_divisor(e, axis), whole);
        e->declared_at[axis] = e->out.depth;
    }
    const struct space *space = schedule_lane_space(e->schedule, e->kernel);
    const bool moves =
        e->is_in_lanes && !lanes_find_coordinates(e) && axis == space_innermost(space);
    return TEXT(moves ? "(i%d + lane)" : "i%d", axis);
}

/* An index that is linear in a space takes its flat position, and so no division. NULL for the axes
 * that this makes needless. */
static const char *term_text(struct emitter *e, const struct index *index, int axis)
{
    const struct kernel *kernel = e->kernel;
    const struct space *space = kernel->kept.set & AXIS_BIT(axis) ? &kernel->kept : &kernel->row;
    if (!(space->set & AXIS_BIT(axis)) ||
        (space->count > 1 && !index_is_linear(&kernel->domain, index, space, space->count)))
        return coordinate_text(e, axis);
    return axis == space_innermost(space) ? position_text(e, space) : NULL;
}

/* The first slot with the index, or with its strides: shifted views then share products.
 */
static int find_slot(const struct kernel *kernel, const struct index *index, bool is_for_strides)
{
    for (int slot = 0;; slot++) {
        const struct index *other = kernel_index(kernel, slot);
        if (other == index || (is_for_strides && other &&
                               memcmp(other->strides, index->strides, sizeof index->strides) == 0))
            return slot;
    }
}

static const char *terms_text(struct emitter *e, const struct index *index, axis_set terms)
{
    const int slot = find_slot(e->kernel, index, true);
    const char *sum = NULL;
    EACH_AXIS(axis, terms) {
        const char *term = term_text(e, index, axis);
        if (!term)
            continue;
        if (index->strides[axis] != 1)
            term =
                TEXT("%s * %s", term,
                     writer_index(&e->out, TEXT("stride%d_%d", slot, axis), index->strides[axis]));
        sum = sum ? TEXT("%s + %s", sum, term) : term;
    }
    if (index->constant == 0)
        return sum ? sum : "0";
    const char *offset = writer_index(&e->out, TEXT("offset%d", find_slot(e->kernel, index, false)),
                                      index->constant);
    return sum ? TEXT("%s + %s", sum, offset) : offset;
}

const char *index_text(struct emitter *e, const struct index *index)
{
    return terms_text(e, index, index_terms(index));
}

/* Rows. */

const char *grid_place_text(const struct emitter *e)
{
    return e->schedule->portion_blocks > 0 ? "(args.now.first_block + blockIdx.x)" : "blockIdx.x";
}

static void emit_place_in_grid(struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    const char *place = grid_place_text(e);
    if (!schedule->may_split) {
        LINE("const Index block = %s%s;", place, schedule->cluster_blocks > 1 ? " / BLOCKS" : "");
    } else if (e->kernel->kept.count == 0) {
        LINE("const Index block = 0;");
        LINE("const Index split = %s;", place);
    } else if (schedule->splits_are_adjacent) {
        LINE("Index block = %s;", place);
        LINE("const Index split = %s.take_digit(block);",
             writer_divisor(&e->out, "row_blocks", schedule->splits));
    } else {
        LINE("Index split = %s;", place);
        LINE("const Index block = %s.take_digit(split);",
             writer_divisor(&e->out, "kept_blocks", schedule->kept_blocks));
    }
}

/* The range of the rows from a place in the grid on. */
static const char *rows_text(struct emitter *e, const char *place)
{
    const struct schedule *schedule = e->schedule;
    const char *size = writer_index(&e->out, "kept_size", e->kernel->kept.points);
    if (!schedule->bundle)
        return TEXT("Range<Index>{%s, %s}", place, size);
    const char *bundle = writer_index(&e->out, "bundle", schedule->bundle);
    return TEXT("bundled_rows(%s, %s, %s, %s)", place, size, bundle,
                writer_divisor(&e->out, "bundle_room", schedule->bundle_room));
}

void emit_position(struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    const struct space *kept = &e->kernel->kept;
    emit_place_in_grid(e);
    if (kept->count == 0)
        return;

    const char *team = "Threads::team()";
    if (schedule->layout == LANES_INTERLEAVED && schedule->strip_teams > 0)
        team = "Threads::team() / STRIP_TEAMS * STRIP_TEAMS * LANES + Threads::team() % "
               "STRIP_TEAMS";
    else if (schedule->layout != LANES_INTERLEAVED && has_lanes(e, kept))
        team = "Threads::team() * LANES";
    const char *place = TEXT("block * KEPT_TILE + %s", team);
    if (schedule->is_stacked)
        place = TEXT("stacked_place<TEAMS>(block, %s) * ROWS",
                     writer_divisor(&e->out, "stacks", schedule_stacks_across(schedule)));
    if (schedule->stage_count > 0)
        LINE("const auto tile_rows = %s.limited_to(KEPT_TILE);", rows_text(e, "block * KEPT_TILE"));
    LINE("const auto rows = %s;", rows_text(e, place));
    LINE("const bool has_row = rows.first < rows.end;");
    LINE("const Index kept = has_row ? rows.first : %s;",
         schedule->stage_count > 0 ? "tile_rows.first" : "0");
    if (has_lanes(e, kept) && schedule->is_ragged) {
        LINE("const auto lanes = LaneSet<LANES>::of<%s>(rows);", kept_lane_step(e));
        LINE("Index lane_rows[LANES];");
        LINE("UNROLLED(lane, LANES)");
        LINE("    lane_rows[lane] = kept + (lanes.has(lane) ? lane * %s : 0);", kept_lane_step(e));
    }
    emit_coordinates(e, kept);
}

void emit_head(struct emitter *e)
{
    const struct index *index = e->schedule->aligned_in;
    if (!index)
        return;
    LINE("const Index head = (%s) %% ALIGNMENT;",
         terms_text(e, index, index_terms(index) & ~e->kernel->row.set));
    LINE("const Index first_place = head - head %% %s;", e->schedule->lanes > 1 ? "LANES" : "1");
}

/* Along the row. In its first vector, `row` may have wrapped below zero. */

static const char *place_is_in_row(const struct emitter *e)
{
    return e->schedule->aligned_in ? "place - first_place < args.row_size + head - first_place"
                                   : "place < args.row_size";
}

void emit_open_tiles(struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    const char *size = writer_index(&e->out, "row_size", schedule_row_places(schedule, e->kernel));
    const char *first = schedule->may_split ? "split * TILE" : "0";
    if (schedule->has_one_tile) {
        if (e->pass == 0)
            LINE("const Index start = %s;", first);
        return;
    }
    const char *stride = "TILE";
    if (schedule->may_split)
        stride = TEXT("%s * TILE", writer_index(&e->out, "splits", schedule->splits));
    /* The whole block must take the same turns where it has barriers in them. */
    const char *end = schedule->aligned_in ? TEXT("%s + ALIGNMENT - 1", size) : size;
    if (schedule->pauses == PAUSES_IN_ROW) {
        const char *part = emit_resume(e, end, stride);
        first = schedule->may_split ? TEXT("%s.first + %s", part, first) : TEXT("%s.first", part);
        end = TEXT("%s.end", part);
    }
    OPEN("ROLLED for (Index start = %s; start < %s; start += %s)", first, end, stride);
}

void emit_close_tiles(struct emitter *e)
{
    if (!e->schedule->has_one_tile)
        emit_close(e);
}

bool has_scanner(const struct emitter *e)
{
    return kernel_has(e->kernel, VALUE_SCAN) || kernel_spreads(e->kernel);
}

const char *step_place(struct emitter *e, const char *u)
{
    if (has_scanner(e))
        return TEXT("Scanner::place(%s)", u);
    return TEXT(e->kernel->paired_axes ? "Threads::member() * STEPS + %s"
                                       : "%s * MEMBERS + Threads::member()",
                u);
}

const char *step_distance(const struct emitter *e)
{
    return kernel_has(e->kernel, VALUE_SCAN) ? "Scanner::IN_WARP" : "MEMBERS";
}

const char *slot_text(const struct emitter *e)
{
    return schedule_row_lanes(e->schedule) > 1 ? "u * LANES + lane" : "u";
}

const char *slot_count_text(const struct emitter *e)
{
    return schedule_row_lanes(e->schedule) > 1 ? "STEPS * LANES" : "STEPS";
}

/* Declares `row` for a place in the row, which counts any padding too. */
static void emit_row(struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    const struct space *row = &e->kernel->row;
    if (schedule->row_room) {
        const char *extent = extent_divisor(e, space_innermost(row));
        LINE("const Index within = %s.take_digit(place);",
             writer_divisor(&e->out, "row_room", schedule->row_room));
        LINE("const Index row = place * %s.value + within;", extent);
        LINE("const auto lanes = LaneSet<LANES>::within(within, %s.value);", extent);
    } else {
        LINE("const Index row = place%s;", schedule->aligned_in ? " - head" : "");
        if (has_lanes(e, row) && schedule->is_ragged)
            LINE("const auto lanes = LaneSet<LANES>::within(row, args.row_size);");
    }
    emit_coordinates(e, row);
}

static bool needs_guard(const struct emitter *e)
{
    return !e->schedule->fills_tile && !e->has_whole_tile;
}

static void open_places(struct emitter *e)
{
    OPEN("UNROLLED(u, STEPS)");
    LINE("Index place = start + (%s)%s;", step_place(e, "u"),
         has_lanes(e, &e->kernel->row) ? " * LANES" : "");
}

void emit_open_all_steps(struct emitter *e)
{
    open_places(e);
    if (needs_guard(e))
        LINE("place = %s ? place : %s;", place_is_in_row(e),
             e->schedule->aligned_in ? "first_place" : "0");
    emit_row(e);
}

void emit_open_steps(struct emitter *e)
{
    open_places(e);
    if (needs_guard(e))
        OPEN("if (%s)", place_is_in_row(e));
    emit_row(e);
}

void emit_close_steps(struct emitter *e)
{
    if (needs_guard(e))
        emit_close(e);
    emit_close(e);
}

/* Lanes. */

void emit_open_bare_lanes(struct emitter *e)
{
    e->is_in_lanes = e->schedule->lanes > 1;
    if (e->is_in_lanes)
        OPEN("UNROLLED(lane, LANES)");
}

void emit_open_lanes(struct emitter *e)
{
    emit_open_bare_lanes(e);
    if (e->is_in_lanes && lanes_find_coordinates(e))
        emit_coordinates(e, schedule_lane_space(e->schedule, e->kernel));
}

void emit_open_kept_lanes(struct emitter *e)
{
    if (e->schedule->is_columns)
        emit_open_lanes(e);
}

void emit_close_lanes(struct emitter *e)
{
    if (e->is_in_lanes)
        emit_close(e);
    e->is_in_lanes = false;
}

const char *lane_exists(const struct emitter *e)
{
    return e->schedule->is_ragged && e->is_in_lanes && !e->has_whole_vector ? "lanes.has(lane)"
                                                                            : NULL;
}

const char *row_lane_exists(const struct emitter *e)
{
    return e->schedule->is_columns ? NULL : lane_exists(e);
}

void emit_if(struct emitter *e, const char *condition, const char *statement)
{
    if (condition)
        LINE("if (%s)", condition);
    LINE("%s%s", condition ? "    " : "", statement);
}

const char *element_exists(struct emitter *e)
{
    const char *lane = lane_exists(e);
    if (e->kernel->kept.count == 0 || (lane && e->schedule->is_columns))
        return lane;
    return lane ? TEXT("has_row && %s", lane) : "has_row";
}
