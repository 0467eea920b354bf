/* Lays a kernel out: find this thread's rows, then for each pass fetch a tile, compute on it and
 * combine the team's totals, and at last store what belongs to the row as a whole. */
#include "engine/codegen/emitter.h"

/* Work done once for a row. */

static bool is_kept_value(const struct emitter *e, int id, int pass)
{
    const struct value *value = &e->kernel->values[id];
    return value->pass == pass && kernel_scope(e->kernel, value->axes) == SCOPE_KEPT;
}

/* The values that can be computed once `pass` passes have ended. */
static void emit_kept_values(struct emitter *e, int pass)
{
    bool has_lanes = false;
    EACH_VALUE(id) {
        if (!is_kept_value(e, id, pass))
            continue;
        if (differs_by_lane(e, &e->kernel->values[id])) {
            emit_declaration(e, id);
            has_lanes = true;
        } else {
            emit_value(e, id);
        }
    }
    if (!has_lanes)
        return;
    emit_open_lanes(e);
    EACH_VALUE(id)
        if (is_kept_value(e, id, pass) && differs_by_lane(e, &e->kernel->values[id]))
            emit_value(e, id);
    emit_close_lanes(e);
}

static void emit_stores(struct emitter *e, int pass,
                        void (*emit_part)(struct emitter *, const struct store *))
{
    EACH_STORE(store)
        if (pass_of(e, store) == pass)
            emit_part(e, store);
}

static bool stores_in(const struct emitter *e, int pass)
{
    EACH_STORE(store)
        if (pass_of(e, store) == pass)
            return true;
    return false;
}

static void emit_kept_stores(struct emitter *e)
{
    if (!stores_in(e, AFTER_PASSES))
        return;
    writer_gap(&e->out);
    OPEN("if (%sThreads::member() == 0)", e->kernel->kept.count > 0 ? "has_row && " : "");
    emit_kept_values(e, e->kernel->pass_count);
    emit_stores(e, AFTER_PASSES, emit_store_begin);
    emit_open_kept_lanes(e);
    emit_stores(e, AFTER_PASSES, emit_store_lane);
    emit_close_lanes(e);
    emit_stores(e, AFTER_PASSES, emit_store_end);
    emit_close(e);
}

/* Passes. */

/* Opens the lane loop, and computes the sweep's values in it. */
static void open_sweep(struct emitter *e, int scan)
{
    mark_sweep(e, scan);
    emit_division_ahead(e);
    emit_open_lanes(e);
    EACH_VALUE(id)
        if (e->notes[id].is_in_sweep)
            emit_value(e, id);
    e->divided = 0;
}

static void emit_tile_value(struct emitter *e, int scan)
{
    const enum value_kind kind = e->kernel->values[scan].kind;
    if (kind == VALUE_MERGE) {
        emit_merge(e, scan);
        return;
    }
    emit_scan_begin(e, scan);
    emit_open_steps(e);
    open_sweep(e, scan);
    emit_scan_term(e, scan);
    emit_close_lanes(e);
    emit_close_steps(e);
    (kind == VALUE_SCAN ? emit_scan : emit_sort)(e, scan);
}

static void emit_last_lanes(struct emitter *e)
{
    open_sweep(e, NO_SCAN);
    EACH_VALUE(id)
        if (reduces_in(e, id, e->pass))
            emit_term(e, id);
    emit_stores(e, e->pass, kernel_tallies(e->kernel) ? emit_tally_term : emit_store_lane);
    emit_close_lanes(e);
}

/* Writes the code twice: with `flag` set for where the condition holds, and then without.
 */
static void emit_both_ways(struct emitter *e, const char *condition, bool *flag,
                           void (*emit)(struct emitter *))
{
    OPEN("if (%s)", condition);
    *flag = true;
    emit(e);
    *flag = false;
    emit_close(e);
    OPEN("else");
    emit(e);
    emit_close(e);
}

static void emit_last_steps(struct emitter *e)
{
    emit_open_steps(e);
    emit_stores(e, e->pass, emit_store_begin);
    if (should_spare_masks(e))
        emit_both_ways(e, "lanes.is_whole()", &e->has_whole_vector, emit_last_lanes);
    else
        emit_last_lanes(e);
    emit_stores(e, e->pass, emit_store_end);
    emit_close_steps(e);
}

static void emit_last_sweep(struct emitter *e)
{
    emit_stores(e, e->pass, emit_strip_begin);
    if (should_spare_guards(e))
        emit_both_ways(e, "args.row_size - start >= TILE", &e->has_whole_tile, emit_last_steps);
    else
        emit_last_steps(e);
    emit_stores(e, e->pass, emit_strip_end);
}

static void emit_tile(struct emitter *e)
{
    emit_fetches(e);
    EACH_VALUE(id) {
        if (!e->notes[id].is_needed)
            continue;
        emit_declaration(e, id);
        if (kernel_is_paired(e->kernel, &e->kernel->values[id]))
            emit_paired_loop(e, id);
    }
    EACH_VALUE(id)
        if (e->notes[id].is_needed && value_takes_tile(&e->kernel->values[id]))
            emit_tile_value(e, id);
    if (!kernel_spreads(e->kernel))
        emit_last_sweep(e);
    emit_staged_stores(e);
    emit_stores(e, e->pass, emit_tally_end_of_tile);
    emit_end_of_tile(e);
}

static void emit_pass(struct emitter *e, int pass)
{
    mark_pass(e, pass);
    writer_gap(&e->out);
    if (e->kernel->pass_count > 1)
        LINE("// Pass %d", pass + 1);
    EACH_VALUE(id)
        if (has_reducer_in_pass(e, id))
            emit_reducer(e, id);
    emit_stores(e, pass, emit_tally_begin);
    emit_open_tiles(e);
    emit_tile(e);
    emit_close_tiles(e);
    emit_stores(e, pass, emit_tally_end);
    if (e->schedule->pauses == PAUSES_IN_ROW)
        emit_pause(e);
    emit_totals(e);
}

void emit_body(struct emitter *e)
{
    mark_kernel(e);
    e->out.depth = 1;
    if (e->schedule->cluster_blocks > 1)
        LINE("Threads::open();");
    if (e->schedule->pauses)
        LINE("Pause<TEAMS * MEMBERS, PAUSED_WORDS> pause(args.now, args.paused);");
    emit_prefetches(e);
    emit_position(e);
    emit_checks(e);
    emit_stages(e);
    emit_head(e);
    for (int pass = 0; pass < e->kernel->pass_count; pass++) {
        emit_kept_values(e, pass);
        emit_pass(e, pass);
    }
    emit_kept_stores(e);
}
