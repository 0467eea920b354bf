/* Loads and gathers. Elements that lie side by side are used where they are. */
#include "engine/backend/cpu/interpreter/machine.h"

/* All of a kernel's panels should stay in the second-level cache. */
#define MOST_PANEL_BYTES (512 * KIB)

/* A smaller tensor is likely to be in that cache already. */
#define FEWEST_PREFETCHED_BYTES MIB

struct reading {
    struct machine *machine;
    const struct value *value;
    const char *tensor;
    size_t element_bytes;
    int64_t ahead;
    char *block; /* For the elements, if they have to be moved. */
};

/* Lets memory work while this block is computed. On a Zen 5, an argmax took a third less time. */
static void prefetch_next(const struct reading *reading, const struct lattice *lattice)
{
    const int64_t first = lattice->first + reading->ahead;
    const int64_t end = first + (int64_t)lattice_count(lattice);
    const int64_t size = (int64_t)reading->element_bytes;
    if (reading->ahead == 0 || first < 0 ||
        end > reading->machine->kernel->buffers[reading->value->buffer].count)
        return;
    for (int64_t at = first * size; at < end * size; at += CACHE_LINE_BYTES)
        __builtin_prefetch(reading->tensor + at, 0, 2);
}

static const void *read_lattices(const struct reading *reading, int64_t shift)
{
    struct machine *machine = reading->machine;
    const struct value *value = reading->value;
    const size_t count = machine_count(machine, value->axes);
    for (size_t done = 0; done < count;) {
        struct lattice lattice = address_lattice(machine, value->index, value->axes, done);
        lattice.first += shift;
        if (lattice_count(&lattice) == count && lattice_is_contiguous(&lattice)) {
            prefetch_next(reading, &lattice);
            return reading->tensor + (size_t)lattice.first * reading->element_bytes;
        }
        machine->loops->moves->gather(reading->block + done * reading->element_bytes,
                                      reading->tensor, &lattice, reading->element_bytes);
        done += lattice_count(&lattice);
    }
    return reading->block;
}

static const void *read_rows(const struct reading *reading, const int64_t *shifts)
{
    struct machine *machine = reading->machine;
    const struct lattice all =
        address_lattice(machine, reading->value->index, reading->value->axes, 0);
    for (size_t i = 0; i < all.rows; i++) {
        const struct lattice row = {all.first + (int64_t)i * all.pitch + shifts[i], all.step,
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
        return read_lattices(reading, *shifts);
    if (machine_width(machine, axes) < machine_width(machine, reading->value->axes))
        return read_rows(reading, shifts);
    return read_each(reading, values_get(machine, id, reading->value->axes));
}

static const void *read_block(struct machine *machine, int id, void *own)
{
    const struct value *value = &machine->kernel->values[id];
    const fw_dtype dtype = machine->kernel->buffers[value->buffer].dtype;
    const bool widens = dtype == FW_BOOL || dtype != value->dtype;
    const struct reading reading = {machine,
                                    value,
                                    machine->buffers[value->buffer],
                                    fw_dtype_size(dtype),
                                    machine->slots[id].ahead,
                                    widens ? machine->staging : own};
    const void *stored =
        value->kind == VALUE_GATHER ? read_shifted(&reading) : read_lattices(&reading, 0);
    if (!widens)
        return stored;
    machine->loops->moves->widen(own, stored, dtype, machine_count(machine, value->axes));
    return own;
}

/* The axis of a loop in which the same blocks are read on each round; or -1. That is a serial loop
 * within the row's, if the load does not follow the row, or else a row with several passes. */
static int find_repeated_loop(const struct kernel *kernel, const struct value *value)
{
    const int serial = domain_innermost_serial(&kernel->domain, value->axes);
    if (serial >= 0)
        return kernel->row.count > 0 && !(value->axes & kernel->row.set) ? serial : -1;
    const bool has_passes = kernel->pass_count > 1 && kernel->row.count == 1;
    return has_passes && value->axes & kernel->row.set ? kernel->row.axes[0] : -1;
}

static bool init_panel(struct machine *machine, const struct value *value, struct panel *panel)
{
    const struct kernel *kernel = machine->kernel;
    const int axis = find_repeated_loop(kernel, value);
    if (axis < 0 || layout_reach(&machine->layout, axis) > 1 || machine->derived_axes ||
        !(value->axes & machine->lane_bit) || value->index->strides[machine->layout.lane_axis] == 1)
        return true;
    const size_t extent = (size_t)kernel->domain.axes[axis].extent;
    panel->axis = axis;
    panel->block_bytes = machine_count(machine, value->axes) * fw_dtype_size(value->dtype);
    if (extent > (MOST_PANEL_BYTES - machine->panel_bytes) / panel->block_bytes)
        return true;
    machine->panel_bytes += extent * panel->block_bytes;
    panel->blocks = machine_allocate(machine, extent, panel->block_bytes);
    panel->tags = ARENA_NEW(&machine->arena, struct panel_tag, extent);
    return panel->blocks && panel->tags;
}

/* From a block's elements to the next one's, along the axis that moves first. */
static int64_t find_ahead(const struct machine *machine, const struct value *value)
{
    const struct kernel *kernel = machine->kernel;
    const struct space *spaces[] = {&kernel->row, &kernel->kept};
    for (size_t s = 0; s < COUNT_OF(spaces); s++) {
        for (int i = spaces[s]->count - 1; i >= 0; i--) {
            const int axis = spaces[s]->axes[i];
            const int64_t reach = layout_reach(&machine->layout, axis);
            if (reach < kernel->domain.axes[axis].extent)
                return reach * value->index->strides[axis];
        }
    }
    return 0;
}

bool load_init(struct machine *machine, const struct value *value, struct slot *slot)
{
    const struct kernel_buffer *buffer = &machine->kernel->buffers[value->buffer];
    if ((size_t)buffer->count * fw_dtype_size(buffer->dtype) >= FEWEST_PREFETCHED_BYTES)
        slot->ahead = find_ahead(machine, value);
    return init_panel(machine, value, &slot->panel);
}

const void *load_block(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct panel *panel = &machine->slots[id].panel;
    const size_t count = machine_count(machine, value->axes);
    if (!panel->blocks || machine->width == 1)
        return read_block(machine, id, machine->slots[id].own);

    const size_t at = (size_t)machine->coordinates[panel->axis];
    const struct panel_tag tag = {address_first(machine, value->index), machine->width, count};
    char *block = panel->blocks + at * panel->block_bytes;
    if (memcmp(&panel->tags[at], &tag, sizeof tag) != 0)
        read_block(machine, id, block);
    panel->tags[at] = tag;
    return block;
}
