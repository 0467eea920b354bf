#include "engine/backend/cpu/interpreter/machine.h"

#include <assert.h>

#include "engine/backend/cpu/courtesy.h"
#include "engine/backend/cpu/interpreter/processor.h"

#define STEPS_PER_COURTESY 4

void *machine_allocate(struct machine *machine, size_t count, size_t element_bytes)
{
    const size_t lines = DIVIDE_UP(count * element_bytes, CACHE_LINE_BYTES);
    char *start = arena_alloc(&machine->arena, lines + 1, CACHE_LINE_BYTES);
    return start ? start + -(uintptr_t)start % CACHE_LINE_BYTES : NULL;
}

static void choose_loops(const struct machine *machine, const struct value *value,
                         struct slot *slot)
{
    const struct loops *loops = machine->loops;
    const int operand = value->args[value->kind == VALUE_SELECT];
    const fw_dtype dtype = machine->kernel->values[operand].dtype;
    const bool has_op = value->kind != VALUE_CONVERT && value->kind != VALUE_SELECT;
    slot->operand_dtype = has_op ? loops_dtype_for(value->op, dtype) : loops_dtype(dtype);
    slot->functions =
        loops->elements_of(value->kind == VALUE_CONVERT ? value->dtype : slot->operand_dtype);
    if (value->kind == VALUE_APPLY)
        slot->math = loops->math_of(value->op, slot->operand_dtype);
    if (value_is_reduction(value) || value->kind == VALUE_SCAN) {
        slot->folds = loops->folds_of(slot->operand_dtype);
        slot->term_count = domain_points(&machine->kernel->domain, value->reduced);
    }
}

static bool init_slot(struct machine *machine, const struct value *value, struct slot *slot)
{
    slot->element_bytes = fw_dtype_size(value->dtype);
    if (value->arg_count > 0)
        choose_loops(machine, value, slot);
    if (value->kind == VALUE_LOAD && !load_init(machine, value, slot))
        return false;

    const size_t points = machine_most_points(machine);
    const size_t count = machine_count(machine, value->axes | value->reduced);
    const bool repeats = machine_count(machine, value->axes) < points;
    const bool has_two = value_takes_tile(value) || value->kind == VALUE_KEYED;
    const size_t companions = has_two ? 2 * points : value_is_reduction(value) * count;
    slot->own = machine_allocate(machine, count, slot->element_bytes);
    slot->repeated = repeats ? machine_allocate(machine, points, slot->element_bytes) : slot->own;
    slot->companion =
        companions ? machine_allocate(machine, companions, sizeof(int64_t)) : slot->own;
    return slot->own && slot->repeated && slot->companion;
}

static bool is_only_use(const struct kernel *kernel, const struct store *store)
{
    int uses = 0;
    for (int i = 0; i < kernel->store_count; i++)
        uses += kernel->stores[i].value == store->value;
    for (int id = store->value + 1; id < kernel->value_count; id++)
        for (int i = 0; i < kernel->values[id].arg_count; i++)
            uses += kernel->values[id].args[i] == store->value;
    return uses == 1;
}

/* The tensor may be shared memory, so nothing is ever read back from it. */
static bool can_compute_in_place(const struct kernel *kernel, const struct store *store,
                                 axis_set axes)
{
    const struct value *value = &kernel->values[store->value];
    return (value->kind == VALUE_APPLY || value->kind == VALUE_CONVERT ||
            value->kind == VALUE_SELECT) &&
           value->axes == axes && value->dtype == kernel->buffers[store->buffer].dtype &&
           is_only_use(kernel, store);
}

static struct outlet outlet_of(const struct machine *machine, const struct store *store)
{
    const struct kernel *kernel = machine->kernel;
    const bool is_in_pass = kernel_store_scope(kernel, store) == SCOPE_ELEMENT;
    const axis_set axes = index_axes(&kernel->domain, store->index);
    return (struct outlet){
        .axes = axes,
        .is_in_place = can_compute_in_place(kernel, store, axes),
        .pass = is_in_pass ? kernel->values[store->value].pass : kernel->pass_count,
        .table = machine->buffers[store->buffer],
    };
}

bool machine_init(struct machine *machine, const struct kernel *kernel, const struct layout *layout,
                  void *const *buffers, const atomic_bool *stop)
{
    *machine = (struct machine){
        .kernel = kernel,
        .buffers = buffers,
        .loops = processor_loops(),
        .layout = *layout,
        .lane_bit = layout->lane_axis < 0 ? 0 : AXIS_BIT(layout->lane_axis),
        .stack_bit = layout->stack_axis < 0 ? 0 : AXIS_BIT(layout->stack_axis),
        .derived_axes = domain_axes(&kernel->domain, AXIS_DERIVED),
        .stop = stop,
        .width = layout->width,
        .rows = layout->rows,
    };
    machine->slots = ARENA_NEW(&machine->arena, struct slot, (size_t)kernel->value_count);
    machine->outlets = ARENA_NEW(&machine->arena, struct outlet, (size_t)kernel->store_count);
    machine->offsets = machine_allocate(machine, machine_most_points(machine), sizeof(int64_t));
    machine->staging = machine_allocate(machine, machine_most_points(machine), sizeof(int64_t));
    if (!machine->slots || !machine->outlets || !machine->offsets || !machine->staging)
        return false;
    for (int i = 0; i < kernel->store_count; i++)
        machine->outlets[i] = outlet_of(machine, &kernel->stores[i]);
    for (int id = 0; id < kernel->value_count; id++)
        if (!init_slot(machine, &kernel->values[id], &machine->slots[id]))
            return false;
    return true;
}

static void move_to(struct machine *machine, int axis, int64_t coordinate)
{
    const struct kernel *kernel = machine->kernel;
    assert(axis >= 0);
    if (machine->coordinates[axis] == coordinate)
        return;
    machine->coordinates[axis] = coordinate;
    const size_t left = (size_t)(kernel->domain.axes[axis].extent - coordinate);
    if (axis == machine->layout.lane_axis)
        machine->width = MIN(machine->layout.width, left);
    else if (axis == machine->layout.stack_axis)
        machine->rows = MIN(machine->layout.rows, left);
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].axes & AXIS_BIT(axis))
            machine->slots[id].elements = NULL;
}

void machine_seek(struct machine *machine, const struct space *space, int64_t block)
{
    for (int i = space->count - 1; i >= 0; i--) {
        const int axis = space->axes[i];
        const int64_t reach = layout_reach(&machine->layout, axis);
        const int64_t blocks = DIVIDE_UP(machine->kernel->domain.axes[axis].extent, reach);
        move_to(machine, axis, block % blocks * reach);
        block /= blocks;
    }
}

bool machine_advance(struct machine *machine, const struct space *space)
{
    if (++machine->steps % STEPS_PER_COURTESY == 0)
        courtesy_give_way();
    if (atomic_load_explicit(machine->stop, memory_order_relaxed))
        machine->is_stopped = true;
    for (int i = space->count - 1; i >= 0; i--) {
        const int axis = space->axes[i];
        const int64_t next = machine->coordinates[axis] + layout_reach(&machine->layout, axis);
        const bool is_inside =
            next < machine->kernel->domain.axes[axis].extent && !machine->is_stopped;
        move_to(machine, axis, is_inside ? next : 0);
        if (is_inside)
            return true;
    }
    return false;
}

void machine_fill(const struct machine *machine, void *block, size_t element_bytes, size_t count)
{
    if (count == 1)
        return;
    uint64_t first;
    memcpy(&first, block, element_bytes);
    machine->loops->moves->gather(block, &first, &(struct lattice){.width = count, .rows = 1},
                                  element_bytes);
}

static void for_reductions_in_pass(struct machine *machine, int pass,
                                   void (*action)(struct machine *, int id))
{
    for (int id = 0; id < machine->kernel->value_count; id++)
        if (machine_passes_to_reduce(machine->kernel, id) == pass + 1)
            action(machine, id);
}

void machine_run_pass(struct machine *machine, int pass, int64_t blocks)
{
    for_reductions_in_pass(machine, pass, reduction_begin);
    do {
        for_reductions_in_pass(machine, pass, reduction_feed);
        stores_write(machine, pass);
    } while (machine_advance(machine, &machine->kernel->row) && --blocks > 0);
    for_reductions_in_pass(machine, pass, reduction_end);
}
