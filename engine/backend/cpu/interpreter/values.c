/* Computes a value for the machine's block, and its operands first. */
#include "engine/backend/cpu/interpreter/machine.h"
#include "engine/graph/scalar.h"

/* Positions that are out of range are -1, and become 0. */
static const int64_t *check(struct machine *machine, const struct value *value, int64_t *out)
{
    const size_t count = machine_count(machine, value->axes);
    const int64_t *positions = values_get(machine, value->args[1], value->axes);
    int64_t least;
    machine->loops->folds_of(FW_INT64)->fold_rows(OP_MINIMUM, &least, positions,
                                                  &(struct lattice){.width = count, .rows = 1});
    if (least >= 0)
        return positions;

    const int64_t *indexes = values_get(machine, value->args[0], value->axes);
    for (size_t i = 0; i < count; i++) {
        if (positions[i] < 0 && machine->fault.check == 0)
            machine->fault = (struct plan_fault){value->argument, indexes[i]};
        out[i] = MAX(positions[i], 0);
    }
    return out;
}

/* For this and a merge, the lanes lie along the row. */
static void sort(struct machine *machine, const struct value *value, const struct slot *slot)
{
    const size_t row_bytes = machine->width * slot->element_bytes;
    const char *keys = values_get(machine, value->args[0], value->axes);
    for (size_t at = 0; at < machine->rows * row_bytes; at += row_bytes) {
        memcpy(machine->staging, keys + at, row_bytes);
        machine->loops->keyed->sort(machine->staging, slot->element_bytes, machine->width);
        memcpy((char *)slot->own + at, machine->staging, row_bytes);
    }
}

static void merge(struct machine *machine, const struct value *value, const struct slot *slot)
{
    const char *row = machine->buffers[value->buffer];
    row += (size_t)address_first(machine, value->index) * slot->element_bytes;
    machine->loops->keyed->merge(slot->own, row, slot->element_bytes,
                                 (size_t)machine->coordinates[machine->layout.lane_axis],
                                 machine->width, (size_t)value->constant.integer,
                                 (size_t)machine->kernel->row.points);
}

static void reduce_serially(struct machine *machine, int id)
{
    struct space space;
    space.count = 0;
    EACH_AXIS(axis, machine->kernel->values[id].reduced)
        space.axes[space.count++] = axis;
    reduction_begin(machine, id);
    do
        reduction_feed(machine, id);
    while (machine_advance(machine, &space));
    reduction_end(machine, id);
}

void values_operate(struct machine *machine, int id, void *out)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const size_t count = machine_count(machine, value->axes);
    const void *args[COUNT_OF(value->args)] = {0};
    for (int i = 0; i < value->arg_count; i++)
        args[i] = values_get(machine, value->args[i], value->axes);

    if (slot->math)
        slot->math(out, args[0], args[1], count);
    else if (value->kind == VALUE_APPLY)
        slot->functions->apply(value->op, out, args[0], args[1], count);
    else if (value->kind == VALUE_CONVERT)
        slot->functions->convert(out, slot->operand_dtype, args[0], count);
    else if (value->kind == VALUE_SELECT)
        slot->functions->select(out, args[0], args[1], args[2], count);
}

static const void *compute(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    switch (value->kind) {
    case VALUE_LOAD:
    case VALUE_GATHER:
        return load_block(machine, id);
    case VALUE_REINTERPRET:
        return values_get(machine, value->args[0], value->axes);
    case VALUE_CHECK:
        return check(machine, value, slot->own);
    case VALUE_INDEX:
        return address_all(machine, value->index, value->axes, slot->own);
    case VALUE_CONSTANT:
        scalar_store(value->constant, value->dtype, slot->own);
        break;
    case VALUE_REDUCE: /* One along the row is never stale when it is asked for. */
    case VALUE_ARG_REDUCE:
        reduce_serially(machine, id);
        break;
    case VALUE_SCAN:
        reduction_scan(machine, id);
        break;
    case VALUE_SORT:
        sort(machine, value, slot);
        break;
    case VALUE_MERGE:
        merge(machine, value, slot);
        break;
    default:
        values_operate(machine, id, slot->own);
    }
    return slot->own;
}

const void *values_get(struct machine *machine, int id, axis_set axes)
{
    struct slot *slot = &machine->slots[id];
    if (!slot->elements) {
        slot->elements = compute(machine, id);
        slot->repeated_count = 0;
    }
    const axis_set own_axes = machine->kernel->values[id].axes;
    const size_t count = machine_count(machine, axes);
    if (count == machine_count(machine, own_axes))
        return slot->elements;

    const bool is_uniform = !(own_axes & (machine->lane_bit | machine->stack_bit));
    if (slot->repeated_count < count || (!is_uniform && slot->repeated_width != machine->width)) {
        const struct lattice repeats = {
            .step = (own_axes & machine->lane_bit) != 0,
            .pitch = (own_axes & machine->stack_bit) != 0,
            .width = machine_width(machine, axes),
            .rows = machine_rows(machine, axes),
        };
        machine->loops->moves->gather(slot->repeated, slot->elements, &repeats,
                                      slot->element_bytes);
        slot->repeated_count = count;
        slot->repeated_width = machine->width;
    }
    return slot->repeated;
}
