/* Works out which values each pass and each sweep over a tile computes. */
#include <math.h>

#include "engine/codegen/emitter.h"

/* Cheaper values are computed again from held loads, which takes fewer registers. */
#define CHEAPEST_HELD_COST 8

#define LIGHTEST_MASKED_COST 8

/* A reciprocal takes a division and three registers. */
#define FEWEST_NUMERATORS 4
#define MOST_DENOMINATOR_LANES 4

bool has_reducer_in_pass(const struct emitter *e, int id)
{
    return reduces_in(e, id, e->pass) ||
           (e->notes[id].is_needed && e->kernel->values[id].kind == VALUE_SCAN);
}

bool reduces_in(const struct emitter *e, int id, int pass)
{
    const struct value *value = &e->kernel->values[id];
    return value->pass == pass + 1 && kernel_is_row_reduction(e->kernel, value);
}

int pass_of(const struct emitter *e, const struct store *store)
{
    return kernel_store_scope(e->kernel, store) == SCOPE_ELEMENT
               ? e->kernel->values[store->value].pass
               : AFTER_PASSES;
}

static bool is_worth_holding(const struct value *value)
{
    return value_has_buffer(value) || value_is_reduction(value) ||
           value_cost(value) >= CHEAPEST_HELD_COST;
}

/* Starts `is_in_sweep` off with what a scan takes or, for NO_SCAN, the pass's reductions and
 * stores. */
static void mark_results(struct emitter *e, int scan)
{
    EACH_VALUE(id)
        e->notes[id].is_in_sweep = false;
    EACH_VALUE(id) {
        const struct value *value = &e->kernel->values[id];
        const bool is_result = scan == NO_SCAN ? reduces_in(e, id, e->pass) : id == scan;
        for (int i = 0; i < value->arg_count && is_result; i++)
            e->notes[value->args[i]].is_in_sweep = true;
    }
    EACH_STORE(store)
        if (scan == NO_SCAN && pass_of(e, store) == e->pass)
            e->notes[store->value].is_in_sweep = true;
}

void mark_sweep(struct emitter *e, int scan)
{
    mark_results(e, scan);
    for (int id = e->kernel->value_count - 1; id >= 0; id--) {
        const struct value *value = &e->kernel->values[id];
        struct value_note *note = &e->notes[id];
        const bool is_computed =
            note->is_in_sweep && !value_takes_tile(value) &&
            (note->is_needed || kernel_scope(e->kernel, value->axes) == SCOPE_SERIAL);
        for (int i = 0; i < value->arg_count && is_computed; i++)
            e->notes[value->args[i]].is_in_sweep = true;
        note->is_in_sweep &= note->is_needed;
    }
}

void mark_pass(struct emitter *e, int pass)
{
    const struct kernel *kernel = e->kernel;
    e->pass = pass;
    mark_results(e, NO_SCAN);
    EACH_VALUE(id)
        e->notes[id].is_needed = e->notes[id].is_in_sweep;

    for (int id = kernel->value_count - 1; id >= 0; id--) {
        const struct value *value = &kernel->values[id];
        const enum scope scope = kernel_scope(kernel, value->axes);
        struct value_note *note = &e->notes[id];
        if (!note->is_needed)
            continue;
        if (note->computed_in == 0)
            note->computed_in = pass + 1;
        const bool is_reused = scope == SCOPE_ELEMENT && schedule_holds_row(e->schedule) &&
                               note->computed_in <= pass && is_worth_holding(value);
        for (int i = 0; i < value->arg_count && scope != SCOPE_KEPT && !is_reused; i++)
            e->notes[value->args[i]].is_needed = true;
        note->is_held |= is_reused;
        note->is_needed = scope == SCOPE_ELEMENT && !is_reused;
    }
}

bool should_spare_masks(struct emitter *e)
{
    mark_sweep(e, NO_SCAN);
    int cost = 0;
    bool has_masks = e->kernel->strip_width > 0;
    EACH_VALUE(id) {
        cost += e->notes[id].is_in_sweep ? value_cost(&e->kernel->values[id]) : 0;
        has_masks |= reduces_in(e, id, e->pass) && !e->schedule->is_columns;
    }
    return has_masks && e->schedule->mostly_has_whole_vectors && cost <= LIGHTEST_MASKED_COST &&
           !domain_axes(&e->kernel->domain, AXIS_SERIAL);
}

bool should_spare_guards(const struct emitter *e)
{
    const struct schedule *schedule = e->schedule;
    return !schedule->has_one_tile && schedule->stage_count > 0 && schedule->is_columns &&
           e->kernel->pass_count == 1;
}

static bool divides_by_one_number(const struct emitter *e, const struct value *value)
{
    const struct schedule *schedule = e->schedule;
    if (value->kind != VALUE_APPLY || value->op != OP_DIVIDE ||
        kernel_scope(e->kernel, value->axes) == SCOPE_KEPT)
        return false;
    const struct value *denominator = &e->kernel->values[value->args[1]];
    /* The compiler turns these into exact products. */
    if (denominator->kind == VALUE_CONSTANT && !denominator->argument &&
        fabs(frexp(denominator->constant.real, &(int){0})) == 0.5)
        return false;
    const int lanes = differs_by_lane(e, denominator) ? schedule->lanes : 1;
    return kernel_scope(e->kernel, denominator->axes) == SCOPE_KEPT &&
           lanes <= MOST_DENOMINATOR_LANES &&
           schedule->unroll * schedule->lanes / lanes >= FEWEST_NUMERATORS;
}

void mark_kernel(struct emitter *e)
{
    /* Whether a value is held shows only in a later pass than the one that declares it. */
    for (int pass = 0; pass < e->kernel->pass_count; pass++)
        mark_pass(e, pass);
    EACH_VALUE(id)
        if (divides_by_one_number(e, &e->kernel->values[id]))
            e->notes[e->kernel->values[id].args[1]].is_denominator = true;
}
