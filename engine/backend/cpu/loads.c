/* Loads and gathers. Elements that lie side by side are used where they are. */
#include "engine/backend/cpu/machine.h"

struct reading {
    struct machine *machine;
    const struct value *value;
    const char *tensor;
    size_t element_bytes;
    char *block; /* For the elements, if they have to be moved. */
};

static const void *read_patches(const struct reading *reading, int64_t shift)
{
    struct machine *machine = reading->machine;
    const struct value *value = reading->value;
    const size_t count = machine_count(machine, value->axes);
    for (size_t done = 0; done < count;) {
        struct patch patch = address_patch(machine, value->index, value->axes, done);
        patch.first += shift;
        if (patch_count(&patch) == count && patch_is_contiguous(&patch))
            return reading->tensor + (size_t)patch.first * reading->element_bytes;
        machine->loops->moves->gather(reading->block + done * reading->element_bytes,
                                      reading->tensor, &patch, reading->element_bytes);
        done += patch_count(&patch);
    }
    return reading->block;
}

static const void *read_rows(const struct reading *reading, const int64_t *shifts)
{
    struct machine *machine = reading->machine;
    const struct patch all = address_patch(machine, reading->value->index, reading->value->axes, 0);
    for (size_t i = 0; i < all.rows; i++) {
        const struct patch row = {all.first + (int64_t)i * all.pitch + shifts[i], all.step,
                                  .width = all.width, .rows = 1};
        machine->loops->moves->gather(reading->block + i * all.width * reading->element_bytes,
                                      reading->tensor, &row, reading->element_bytes);
    }
    return reading->block;
}

static const void *read_each(const struct reading *reading, const int64_t *shifts)
{
    struct machine *machine = reading->machine;
    const struct value *value = reading->value;
    const size_t count = machine_count(machine, value->axes);
    int64_t *offsets = address_all(machine, value->index, value->axes, machine->offsets);
    machine->loops->elements_of(FW_INT64)->apply(OP_ADD, offsets, offsets, shifts, count);
    machine->loops->moves->gather_at(reading->block, reading->tensor, offsets,
                                     reading->element_bytes, count);
    return reading->block;
}

/* A gather adds its operand to its index. */
static const void *read_shifted(const struct reading *reading)
{
    struct machine *machine = reading->machine;
    const int id = reading->value->args[0];
    const axis_set axes = machine->kernel->values[id].axes;
    const int64_t *shifts = values_get(machine, id, axes);
    if (machine_count(machine, axes) == 1)
        return read_patches(reading, *shifts);
    if (machine_width(machine, axes) < machine_width(machine, reading->value->axes))
        return read_rows(reading, shifts);
    return read_each(reading, values_get(machine, id, reading->value->axes));
}

const void *load_block(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    void *own = machine->slots[id].own;
    const fw_dtype dtype = machine->kernel->buffers[value->buffer].dtype;
    const bool widens = dtype == FW_BOOL || dtype != value->dtype;
    const struct reading reading = {machine, value, machine->buffers[value->buffer],
                                    fw_dtype_size(dtype), widens ? machine->staging : own};
    const void *stored =
        value->kind == VALUE_GATHER ? read_shifted(&reading) : read_patches(&reading, 0);
    if (!widens)
        return stored;
    machine->loops->moves->widen(own, stored, dtype, machine_count(machine, value->axes));
    return own;
}
