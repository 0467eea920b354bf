/* Writes a block's results: plainly, folded within strips, or by their keys. */
#include "engine/backend/cpu/interpreter/machine.h"

static void write_block(struct machine *machine, const struct store *store, axis_set axes,
                        const char *block)
{
    const struct move_loops *moves = machine->loops->moves;
    const fw_dtype dtype = machine->kernel->buffers[store->buffer].dtype;
    const size_t element_bytes = fw_dtype_size(dtype);
    const size_t count = machine_count(machine, axes);
    if (dtype != machine->kernel->values[store->value].dtype) {
        moves->narrow(machine->staging, block, dtype, count);
        block = machine->staging;
    }
    for (size_t done = 0; done < count;) {
        const struct lattice lattice = address_lattice(machine, store->index, axes, done);
        moves->scatter(machine->buffers[store->buffer], block + done * element_bytes, &lattice,
                       element_bytes);
        done += lattice_count(&lattice);
    }
}

static void write_value(struct machine *machine, const struct store *store,
                        const struct outlet *outlet)
{
    if (outlet->is_in_place) {
        const struct lattice lattice = address_lattice(machine, store->index, outlet->axes, 0);
        if (lattice_count(&lattice) == machine_count(machine, outlet->axes) &&
            lattice_is_contiguous(&lattice)) {
            const size_t at = (size_t)lattice.first * machine->slots[store->value].element_bytes;
            values_operate(machine, store->value, (char *)machine->buffers[store->buffer] + at);
            return;
        }
    }
    write_block(machine, store, outlet->axes, values_get(machine, store->value, outlet->axes));
}

/* The lanes are columns, and begin at the start of a strip. */
static void fold_strips(struct machine *machine, const struct store *store, axis_set axes)
{
    const fw_dtype dtype = machine->kernel->values[store->value].dtype;
    const struct fold_loops *folds = machine->loops->folds_of(loops_dtype_for(store->fold, dtype));
    const void *terms = values_get(machine, store->value, axes | machine->lane_bit);
    const int64_t strip_width = machine->kernel->strip_width;
    int64_t *column = &machine->coordinates[machine->layout.lane_axis];
    struct lattice strip = {.pitch = (int64_t)machine->width, .rows = machine_rows(machine, axes)};
    for (; strip.first < strip.pitch; strip.first += strip_width) {
        strip.width = (size_t)MIN(strip_width, strip.pitch - strip.first);
        folds->fold_rows(store->fold, machine->offsets, terms, &strip);
        *column += strip.first;
        write_block(machine, store, axes & ~machine->lane_bit, (const char *)machine->offsets);
        *column -= strip.first;
    }
}

/* An operand as `dtype`, in `spare` unless it has that type's bits already. */
static const void *get_as(struct machine *machine, int id, axis_set axes, fw_dtype dtype,
                          void *spare)
{
    const void *elements = values_get(machine, id, axes);
    const fw_dtype from = loops_dtype(machine->kernel->values[id].dtype);
    if (machine->slots[id].element_bytes == fw_dtype_size(dtype))
        return elements;
    machine->loops->elements_of(dtype)->convert(spare, from, elements,
                                                machine_count(machine, axes));
    return spare;
}

static void tally(struct machine *machine, const struct store *store, void *table)
{
    const struct value *pair = &machine->kernel->values[store->value];
    const fw_dtype wide = dtype_kind(pair->dtype) == KIND_FLOAT ? pair->dtype : FW_INT64;
    int64_t *spare = machine->slots[store->value].companion;
    struct keyed_terms terms = {.dtype = pair->dtype, .count = machine_count(machine, pair->axes)};
    terms.terms = get_as(machine, pair->args[0], pair->axes, wide, spare);
    terms.keys = get_as(machine, pair->args[1], pair->axes, FW_INT64, spare + terms.count);
    terms.rows = address_all(machine, store->index, pair->axes, machine->offsets);
    machine->loops->keyed->tally(table, store, &terms);
}

/* The lanes lie along the row. */
static void spread(struct machine *machine, const struct store *store)
{
    const struct value *value = &machine->kernel->values[store->value];
    const struct slot *slot = &machine->slots[store->value];
    int64_t *next = slot->companion;
    if (machine->coordinates[machine->layout.lane_axis] == 0) {
        const int64_t *counts = machine->buffers[value->buffer];
        counts += address_first(machine, value->index);
        for (int64_t digit = 0; digit < value->constant.integer; digit++)
            next[digit] = digit == 0 ? 0 : next[digit - 1] + counts[digit - 1];
    }

    const void *keys = values_get(machine, value->args[0], value->axes);
    char *row = machine->buffers[store->buffer];
    row += (size_t)address_first(machine, store->index) * slot->element_bytes;
    machine->loops->keyed->spread(row, (size_t)machine->kernel->row.points, next, keys,
                                  slot->element_bytes, machine->width, value);
}

void stores_count_digits(struct machine *machine, int64_t *counts)
{
    const int id = machine->kernel->stores[0].value;
    const struct value *value = &machine->kernel->values[id];
    machine->loops->keyed->count_digits(counts, values_get(machine, value->args[0], value->axes),
                                        machine->slots[id].element_bytes, machine->width, value);
}

void stores_write(struct machine *machine, int pass)
{
    const struct kernel *kernel = machine->kernel;
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        const struct outlet *outlet = &machine->outlets[i];
        if (outlet->pass != pass)
            continue;
        if (store->key_count > 0)
            tally(machine, store, outlet->table);
        else if (kernel->values[store->value].kind == VALUE_SPREAD)
            spread(machine, store);
        else if (store->folds)
            fold_strips(machine, store, outlet->axes);
        else
            write_value(machine, store, outlet);
    }
}
