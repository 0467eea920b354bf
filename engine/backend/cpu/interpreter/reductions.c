/* Reductions and scans. A block that is reduced along its lanes is folded at once, to a total for
 * each row. Otherwise each point keeps a total of its own, and rows are folded at the end. */
#include "engine/backend/cpu/interpreter/machine.h"

/* A sum of this few terms is within its bound without keeping its rounding errors. */
#define MOST_PLAIN_TERMS 16

struct reduction {
    const struct value *value;
    const struct element_functions *functions;
    const struct fold_loops *folds;
    size_t term_bytes;
    bool is_short;
    char *totals;
    char *excesses;     /* Either this is NULL, */
    int64_t *positions; /* or this. */
};

static struct reduction reduction_of(const struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const bool is_arg = value->kind == VALUE_ARG_REDUCE;
    return (struct reduction){
        .value = value,
        .functions = slot->functions,
        .folds = slot->folds,
        .term_bytes = machine->slots[value->args[0]].element_bytes,
        .is_short = slot->term_count <= MOST_PLAIN_TERMS,
        .totals = is_arg ? slot->companion : slot->own,
        .excesses = is_arg ? NULL : slot->companion,
        .positions = is_arg ? slot->own : NULL,
    };
}

/* Each element of the result has this many totals until the end. */
static size_t count_stacked(const struct machine *machine, const struct value *value)
{
    return value->reduced & machine->stack_bit ? machine->layout.rows : 1;
}

void reduction_begin(struct machine *machine, int id)
{
    const struct reduction r = reduction_of(machine, id);
    const size_t count = machine_count(machine, r.value->axes) * count_stacked(machine, r.value);
    r.folds->start(r.value->op, r.totals);
    machine_fill(machine, r.totals, r.term_bytes, count);
    const struct slot *slot = &machine->slots[id];
    memset(r.positions ? slot->own : slot->companion, 0, count * slot->element_bytes);
}

/* Folds a term into each total. Only an arg reduction reads `positions`. */
static void accumulate(const struct reduction *r, const void *terms, const int64_t *positions,
                       size_t count)
{
    if (r->positions)
        r->folds->choose(r->value->op, r->totals, r->positions, terms, positions, count);
    else if (r->is_short)
        r->functions->apply(r->value->op, r->totals, r->totals, terms, count);
    else
        r->functions->fold(r->value->op, r->totals, r->excesses, terms, count);
}

/* A row is searched only if its extreme may be the best so far, which in a long one is rare. */
static void find_extremes(struct machine *machine, const struct reduction *r, const char *terms,
                          const struct lattice *rows, const char *extremes)
{
    const struct lattice places =
        address_lattice(machine, r->value->index, r->value->axes | r->value->reduced, 0);
    for (int64_t row = 0; row < (int64_t)rows->rows; row++) {
        const char *extreme = extremes + row * r->term_bytes;
        char *best = r->totals + row * r->term_bytes;
        const int64_t first = places.first + row * places.pitch + rows->first * places.step;
        const bool may_come_first = first < r->positions[row];
        if (!r->folds->rivals(r->value->op, extreme, best, may_come_first))
            continue;
        const char *start = terms + (rows->first + row * rows->pitch) * r->term_bytes;
        const int64_t position =
            first + (int64_t)r->folds->find(extreme, start, rows->width) * places.step;
        r->folds->choose(r->value->op, best, r->positions + row, extreme, &position, 1);
    }
}

/* Whether it sums integers that are only widened for it, as a count does. */
static bool sums_widened(const struct machine *machine, const struct value *value)
{
    const struct value *term = &machine->kernel->values[value->args[0]];
    return value->kind == VALUE_REDUCE && value->op == OP_ADD && term->kind == VALUE_CONVERT &&
           (term->dtype == FW_INT64 || term->dtype == FW_UINT64) &&
           dtype_kind(machine->slots[value->args[0]].operand_dtype) != KIND_FLOAT;
}

static void feed_rows(struct machine *machine, const struct reduction *r, axis_set axes)
{
    const int term = r->value->args[0];
    const bool widens = sums_widened(machine, r->value);
    const void *terms =
        values_get(machine, widens ? machine->kernel->values[term].args[0] : term, axes);
    struct lattice rows = {.pitch = (int64_t)machine->width, .rows = machine_rows(machine, axes)};
    for (; rows.first < rows.pitch; rows.first += FOLD_MOST_WIDTH) {
        rows.width = MIN((size_t)(rows.pitch - rows.first), FOLD_MOST_WIDTH);
        if (widens)
            machine->loops->folds_of(machine->slots[term].operand_dtype)
                ->add_widely(machine->staging, terms, &rows);
        else
            r->folds->fold_rows(r->value->op, machine->staging, terms, &rows);
        if (r->positions)
            find_extremes(machine, r, terms, &rows, machine->staging);
        else
            accumulate(r, machine->staging, NULL, rows.rows);
    }
}

void reduction_feed(struct machine *machine, int id)
{
    const struct reduction r = reduction_of(machine, id);
    const axis_set axes = r.value->axes | r.value->reduced;
    if (r.value->reduced & machine->lane_bit) {
        feed_rows(machine, &r, axes);
        return;
    }
    const void *terms = values_get(machine, r.value->args[0], axes);
    if (r.positions)
        address_all(machine, r.value->index, axes, machine->offsets);
    accumulate(&r, terms, machine->offsets, machine_count(machine, axes));
}

/* Folds the upper half of the stacked totals into the lower until one is left. */
void reduction_end(struct machine *machine, int id)
{
    const struct reduction r = reduction_of(machine, id);
    const size_t count = machine_count(machine, r.value->axes);
    for (size_t left = count_stacked(machine, r.value); left > 1;) {
        const size_t folded = left / 2;
        left -= folded;
        accumulate(&r, r.totals + left * count * r.term_bytes,
                   r.positions ? r.positions + left * count : NULL, folded * count);
    }
    machine->slots[id].elements = machine->slots[id].own;
    machine->slots[id].repeated_count = 0;
}

/* An arg reduction's best values are saved after this many bytes of positions. */
static size_t elements_bytes(const struct machine *machine, int id)
{
    const axis_set axes = machine->kernel->values[id].axes;
    return (axes & machine->lane_bit ? machine->layout.width : 1) *
           (axes & machine->stack_bit ? machine->layout.rows : 1) * sizeof(int64_t);
}

size_t reduction_saved_bytes(const struct machine *machine, int id)
{
    return elements_bytes(machine, id) * (machine->kernel->values[id].kind == VALUE_REDUCE ? 1 : 2);
}

void reduction_save(const struct machine *machine, int id, void *saved)
{
    const struct reduction r = reduction_of(machine, id);
    const size_t count = machine_count(machine, r.value->axes);
    memcpy(saved, machine->slots[id].own, count * machine->slots[id].element_bytes);
    if (r.positions)
        memcpy((char *)saved + elements_bytes(machine, id), r.totals, count * r.term_bytes);
}

void reduction_join(struct machine *machine, int id, void *saved, size_t pitch_bytes, int64_t count)
{
    const struct reduction r = reduction_of(machine, id);
    const size_t totals_at = r.positions ? elements_bytes(machine, id) : 0;
    reduction_begin(machine, id);
    for (int64_t i = 0; i < count; i++) {
        const char *part = (const char *)saved + i * pitch_bytes;
        accumulate(&r, part + totals_at, (const int64_t *)part,
                   machine_count(machine, r.value->axes));
    }
    reduction_save(machine, id, saved);
}

void reduction_scan(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const char *terms = values_get(machine, value->args[0], value->axes);
    const int axis = machine->kernel->row.axes[0];
    const size_t size = slot->element_bytes;
    const size_t count = machine_count(machine, value->axes & ~AXIS_BIT(axis));
    char *totals = slot->companion;
    char *excesses = totals + machine_most_points(machine) * size;
    char *out = slot->own;
    if (machine->coordinates[axis] == 0) {
        slot->functions->identity(value->op, totals);
        machine_fill(machine, totals, size, count);
        memset(excesses, 0, count * size);
    }

    if (axis == machine->layout.lane_axis) {
        for (size_t at = 0; at < count * size; at += size)
            slot->folds->scan(value->op, out + at * machine->width, totals + at, excesses + at,
                              terms + at * machine->width, machine->width);
        return;
    }
    for (size_t step = 0; step < machine_rows(machine, AXIS_BIT(axis)); step++) {
        slot->functions->fold(value->op, totals, excesses, terms + step * count * size, count);
        memcpy(out + step * count * size, totals, count * size);
    }
}
