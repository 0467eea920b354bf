/* Walks a kernel's domain with one axis, the lane axis, taken a block at a time, so that each
 * operation is a tight loop. A value is computed when it is needed, and kept until one of its axes
 * moves. */
#include "engine/backend/cpu/interpreter.h"

#include <assert.h>

#include "engine/backend/cpu/courtesy.h"
#include "engine/backend/cpu/keyed.h"
#include "engine/backend/cpu/lanes.h"
#include "engine/graph/elements.h"
#include "engine/graph/scalar.h"
#include "engine/plan/kernel.h"

/* Enough to hide the cost of dispatch, while a few registers still fit in the first-level cache. */
#define BLOCK_LANES 1024

/* A contiguous axis shorter than this loses to a long strided one. */
#define SHORTEST_LANE_AXIS 48

#define STEPS_PER_COURTESY 8

struct slot {
    const void *lanes; /* `own`, or the tensor itself. */
    size_t count;      /* How many lanes are filled; 0 when stale. */
    void *own;

    /* A sum's rounding errors; an arg reduction's best values, while `own` has their positions; a
     * scan's totals and then their errors; a tally's terms and then its keys; or where the next key
     * of each digit goes. */
    void *companion;
};

struct machine {
    const struct kernel *kernel;
    void *const *buffers;
    const atomic_bool *stop;
    bool is_stopped;
    unsigned steps;

    int lane_axis; /* -1 if the kernel has one point. */
    size_t widest; /* The lanes in a full block. */
    size_t lanes;  /* The lanes in this block. */
    int64_t coordinates[DOMAIN_MAX_AXES];

    struct slot *slots;
    int64_t *offsets;
    void *staging;
    void *strip; /* Totals of a store that folds, and then their errors. */
};

/* Loops. */

static bool has_lanes(const struct machine *machine, axis_set axes)
{
    return machine->lane_axis >= 0 && axes & AXIS_BIT(machine->lane_axis);
}

static size_t lanes_of(const struct machine *machine, axis_set axes)
{
    return has_lanes(machine, axes) ? machine->lanes : 1;
}

static void move_to(struct machine *machine, int axis, int64_t coordinate)
{
    const struct kernel *kernel = machine->kernel;
    assert(axis >= 0);
    const axis_set moved = AXIS_BIT(axis);
    machine->coordinates[axis] = coordinate;
    if (axis == machine->lane_axis)
        machine->lanes =
            MIN(machine->widest, (size_t)(kernel->domain.axes[axis].extent - coordinate));
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].axes & moved)
            machine->slots[id].count = 0;
}

/* Steps to the next point of a space. After the last it is back at the first, and returns false. */
static bool advance(struct machine *machine, const struct space *space)
{
    if (++machine->steps % STEPS_PER_COURTESY == 0)
        courtesy_give_way();
    if (atomic_load_explicit(machine->stop, memory_order_relaxed))
        machine->is_stopped = true;
    for (int i = space->count - 1; i >= 0; i--) {
        const int axis = space->axes[i];
        const int64_t next =
            machine->coordinates[axis] + (int64_t)lanes_of(machine, AXIS_BIT(axis));
        const bool is_inside =
            next < machine->kernel->domain.axes[axis].extent && !machine->is_stopped;
        move_to(machine, axis, is_inside ? next : 0);
        if (is_inside)
            return true;
    }
    return false;
}

/* Memory. */

static int64_t sum_terms(const struct index *index, const int64_t *coordinates, int axis_count)
{
    int64_t sum = index->constant;
    for (int axis = 0; axis < axis_count; axis++)
        sum += index->strides[axis] * coordinates[axis];
    return sum;
}

static int64_t locate(struct machine *machine, const struct index *index)
{
    const struct domain *domain = &machine->kernel->domain;
    int64_t *coordinates = machine->coordinates;
    for (int axis = 0; axis < domain->count; axis++) {
        const struct axis *derived = &domain->axes[axis];
        if (derived->role == AXIS_DERIVED)
            coordinates[axis] =
                sum_terms(derived->source, coordinates, axis) / derived->divisor % derived->extent;
    }
    return sum_terms(index, coordinates, domain->count);
}

static bool is_irregular(const struct machine *machine, const struct index *index, size_t count)
{
    return count > 1 && index_is_irregular(&machine->kernel->domain, index, machine->lane_axis);
}

static bool is_contiguous(const struct machine *machine, const struct index *index, size_t count)
{
    return count == 1 ||
           (index->strides[machine->lane_axis] == 1 && !is_irregular(machine, index, count));
}

/* After `locate`: for how many lanes, up to `most`, every coordinate moves by a constant step. */
static int64_t find_run(const struct machine *machine, int64_t most, int64_t *steps)
{
    const struct domain *domain = &machine->kernel->domain;
    for (int axis = 0; axis < domain->count; axis++) {
        const struct axis *derived = &domain->axes[axis];
        steps[axis] = axis == machine->lane_axis;
        if (derived->role != AXIS_DERIVED)
            continue;
        const int64_t step = sum_terms(derived->source, steps, axis) - derived->source->constant;
        if (step == 0)
            continue;
        /* The lowest digit follows its source until it wraps; any other stands until a carry. */
        const int64_t period = derived->divisor == 1 ? derived->extent : derived->divisor;
        const int64_t phase = sum_terms(derived->source, machine->coordinates, axis) % period;
        most = MIN(most, (step > 0 ? period - 1 - phase : -phase) / step + 1);
        steps[axis] = derived->divisor == 1 && most > 1 ? step : 0;
    }
    return most;
}

static int64_t *locate_lanes(struct machine *machine, const struct index *index, size_t count,
                             int64_t *offsets)
{
    if (count == 1) {
        *offsets = locate(machine, index);
        return offsets;
    }
    const int axis = machine->lane_axis;
    const bool has_runs = is_irregular(machine, index, count);
    for (int64_t done = 0; done < (int64_t)count;) {
        int64_t run = (int64_t)count - done;
        int64_t stride = index->strides[axis];
        const int64_t first = locate(machine, index);
        if (has_runs) {
            int64_t steps[DOMAIN_MAX_AXES];
            run = find_run(machine, run, steps);
            stride = sum_terms(index, steps, machine->kernel->domain.count) - index->constant;
        }
        for (int64_t i = 0; i < run; i++)
            offsets[done + i] = first + i * stride;
        machine->coordinates[axis] += run;
        done += run;
    }
    machine->coordinates[axis] -= (int64_t)count;
    return offsets;
}

/* A gather adds `shifts` to its index. */
static const void *load(struct machine *machine, const struct value *value, const int64_t *shifts,
                        void *own, size_t count)
{
    const fw_dtype dtype = machine->kernel->buffers[value->buffer].dtype;
    const size_t element_bytes = fw_dtype_size(dtype);
    const char *stored = machine->buffers[value->buffer];
    const bool shifts_differ =
        shifts && has_lanes(machine, machine->kernel->values[value->args[0]].axes);
    if (!shifts_differ && is_contiguous(machine, value->index, count)) {
        stored += (size_t)(locate(machine, value->index) + (shifts ? *shifts : 0)) * element_bytes;
    } else {
        int64_t *offsets = locate_lanes(machine, value->index, count, machine->offsets);
        for (size_t i = 0; shifts && i < count; i++)
            offsets[i] += shifts[i];
        void *gathered = lanes_need_widening(dtype) ? machine->staging : own;
        lanes_gather(gathered, stored, offsets, element_bytes, count);
        stored = gathered;
    }
    if (!lanes_need_widening(dtype))
        return stored;
    lanes_widen(own, stored, dtype, count);
    return own;
}

static void check(struct plan_fault *fault, const struct value *value, const int64_t *indexes,
                  const int64_t *positions, int64_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (positions[i] < 0 && fault->check == 0)
            *fault = (struct plan_fault){value->argument, indexes[i]};
        out[i] = MAX(positions[i], 0);
    }
}

static const void *evaluate(struct machine *machine, int id, size_t count);

/* Folds the upper half of the elements into the lower until one is left. */
static void fold_halves(fw_dtype dtype, enum op fold, void *elements, size_t count)
{
    while (count > 1) {
        const size_t folded = count / 2;
        count -= folded;
        elements_of(dtype)->apply(fold, elements, elements,
                                  (char *)elements + count * fw_dtype_size(dtype), folded);
    }
}

static void write_lanes(struct machine *machine, const struct store *store, const void *lanes,
                        size_t count)
{
    const fw_dtype dtype = machine->kernel->buffers[store->buffer].dtype;
    const size_t element_bytes = fw_dtype_size(dtype);
    char *tensor = machine->buffers[store->buffer];
    if (is_contiguous(machine, store->index, count)) {
        lanes_narrow(tensor + (size_t)locate(machine, store->index) * element_bytes, lanes, dtype,
                     count);
    } else {
        lanes_narrow(machine->staging, lanes, dtype, count);
        lanes_scatter(tensor, machine->staging,
                      locate_lanes(machine, store->index, count, machine->offsets), element_bytes,
                      count);
    }
}

static void start_totals(fw_dtype dtype, enum op fold, void *totals, size_t count)
{
    elements_of(dtype)->identity(fold, totals);
    if (fold == OP_ADD) /* NumPy's sums start from +0. */
        memset(totals, 0, fw_dtype_size(dtype));
    lanes_repeat(totals, fw_dtype_size(dtype), count);
}

/* The lanes are columns, and begin at the start of a strip. */
static void fold_lanes(struct machine *machine, const struct store *store, fw_dtype dtype)
{
    const size_t element_bytes = fw_dtype_size(dtype);
    const size_t width = (size_t)machine->kernel->strip_width;
    int64_t *column = &machine->coordinates[machine->lane_axis];
    const int64_t first = *column;
    start_totals(dtype, store->fold, machine->strip, machine->lanes);
    elements_of(dtype)->apply(store->fold, machine->strip, machine->strip,
                              evaluate(machine, store->value, machine->lanes), machine->lanes);
    for (size_t at = 0; at < machine->lanes; at += width) {
        char *strip = (char *)machine->strip + at * element_bytes;
        fold_halves(dtype, store->fold, strip, MIN(width, machine->lanes - at));
        *column = first + (int64_t)at;
        write_lanes(machine, store, strip, 1);
    }
    *column = first;
}

/* Too few columns for lanes make one strip, which is walked when the first comes up.
 */
static void fold_columns(struct machine *machine, const struct store *store, fw_dtype dtype,
                         size_t count)
{
    const int axis = space_innermost(&machine->kernel->kept);
    if (machine->coordinates[axis] > 0)
        return;
    int64_t *excesses = (int64_t *)machine->strip + machine->widest;
    start_totals(dtype, store->fold, machine->strip, count);
    memset(excesses, 0, count * sizeof *excesses);
    for (int64_t column = machine->kernel->domain.axes[axis].extent - 1; column >= 0; column--) {
        move_to(machine, axis, column);
        elements_of(dtype)->fold(store->fold, machine->strip, excesses,
                                 evaluate(machine, store->value, count), count);
    }
    write_lanes(machine, store, machine->strip, count);
}

static void tally(struct machine *machine, const struct store *store)
{
    const struct kernel *kernel = machine->kernel;
    const struct value *pair = &kernel->values[store->value];
    const struct slot *slot = &machine->slots[store->value];
    const size_t count = lanes_of(machine, pair->axes);
    const fw_dtype dtype = dtype_kind(pair->dtype) == KIND_FLOAT ? pair->dtype : FW_INT64;
    int64_t *terms = slot->companion;
    int64_t *keys = terms + machine->widest;
    elements_of(dtype)->convert(terms, pair->dtype, evaluate(machine, pair->args[0], count), count);
    elements_of(FW_INT64)->convert(keys, kernel->values[pair->args[1]].dtype,
                                   evaluate(machine, pair->args[1], count), count);
    const int64_t *rows = locate_lanes(machine, store->index, count, machine->offsets);
    keyed_tally(machine->buffers[store->buffer], store,
                (struct keyed_terms){terms, pair->dtype, keys, rows, count});
}

/* The lanes lie along the row. */
static void spread(struct machine *machine, const struct store *store)
{
    const struct value *value = &machine->kernel->values[store->value];
    const size_t key_bytes = fw_dtype_size(value->dtype);
    int64_t *next = machine->slots[store->value].companion;
    const int64_t *counts = machine->buffers[value->buffer];
    counts += locate(machine, value->index);
    for (int64_t digit = 0;
         machine->coordinates[machine->lane_axis] == 0 && digit < value->constant.integer; digit++)
        next[digit] = digit == 0 ? 0 : next[digit - 1] + counts[digit - 1];

    char *rows = machine->buffers[store->buffer];
    const void *keys = evaluate(machine, value->args[0], machine->lanes);
    keyed_spread(rows + (size_t)locate(machine, store->index) * key_bytes, next, keys, key_bytes,
                 machine->lanes, value);
}

static void store(struct machine *machine, const struct store *store)
{
    const struct kernel *kernel = machine->kernel;
    const size_t count = lanes_of(machine, index_axes(&kernel->domain, store->index));
    const fw_dtype dtype = kernel->values[store->value].dtype;
    if (store->key_count > 0)
        tally(machine, store);
    else if (kernel->values[store->value].kind == VALUE_SPREAD)
        spread(machine, store);
    else if (!store->folds)
        write_lanes(machine, store, evaluate(machine, store->value, count), count);
    else if (machine->lane_axis == space_innermost(&kernel->kept))
        fold_lanes(machine, store, dtype);
    else
        fold_columns(machine, store, dtype, count);
}

/* Reductions. Each lane keeps a total of its own, and at the end lanes of one row are folded. */

static fw_dtype operand_dtype(const struct machine *machine, const struct value *value)
{
    return machine->kernel->values[value->args[0]].dtype;
}

static void begin_reduction(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const fw_dtype dtype = operand_dtype(machine, value);
    const size_t count = lanes_of(machine, value->axes | value->reduced);
    const bool is_arg = value->kind == VALUE_ARG_REDUCE;
    void *totals = is_arg ? slot->companion : slot->own;

    start_totals(dtype, value->op, totals, count);
    memset(is_arg ? slot->own : slot->companion, 0, count * fw_dtype_size(value->dtype));
}

static void feed_reduction(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const struct element_functions *functions = elements_of(operand_dtype(machine, value));
    const size_t count = lanes_of(machine, value->axes | value->reduced);
    const void *terms = evaluate(machine, value->args[0], count);
    if (value->kind == VALUE_REDUCE)
        functions->fold(value->op, slot->own, slot->companion, terms, count);
    else
        functions->choose(value->op, slot->companion, slot->own, terms,
                          locate_lanes(machine, value->index, count, machine->offsets), count);
}

static void end_reduction(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    struct slot *slot = &machine->slots[id];
    const fw_dtype dtype = operand_dtype(machine, value);

    size_t left = lanes_of(machine, value->reduced);
    if (value->kind == VALUE_REDUCE)
        fold_halves(dtype, value->op, slot->own, left);
    while (value->kind == VALUE_ARG_REDUCE && left > 1) {
        const size_t folded = left / 2;
        left -= folded;
        elements_of(dtype)->choose(value->op, slot->companion, slot->own,
                                   (char *)slot->companion + left * fw_dtype_size(dtype),
                                   (int64_t *)slot->own + left, folded);
    }
    slot->lanes = slot->own;
    slot->count = lanes_of(machine, value->axes);
}

static void reduce_serially(struct machine *machine, int id)
{
    struct space space = {0};
    EACH_AXIS(axis, machine->kernel->values[id].reduced)
        space.axes[space.count++] = axis;
    begin_reduction(machine, id);
    do
        feed_reduction(machine, id);
    while (advance(machine, &space));
    end_reduction(machine, id);
}

/* A pass asks for a scan at every step along the row, or at none. */
static void scan(struct machine *machine, int id, const void *terms, size_t count)
{
    const struct value *value = &machine->kernel->values[id];
    const struct slot *slot = &machine->slots[id];
    const struct element_functions *functions = elements_of(value->dtype);
    const size_t element_bytes = fw_dtype_size(value->dtype);
    const int axis = machine->kernel->row.axes[0];
    const size_t totals_count = axis == machine->lane_axis ? 1 : count;
    void *totals = slot->companion;
    void *excesses = (int64_t *)slot->companion + machine->widest;

    if (machine->coordinates[axis] == 0) {
        functions->identity(value->op, totals);
        lanes_repeat(totals, element_bytes, totals_count);
        memset(excesses, 0, totals_count * element_bytes);
    }
    if (axis == machine->lane_axis) {
        functions->scan(value->op, slot->own, totals, excesses, terms, count);
    } else {
        functions->fold(value->op, totals, excesses, terms, count);
        memcpy(slot->own, totals, count * element_bytes);
    }
}

/* For both, the lanes lie along the row. */
static void sort_or_merge(struct machine *machine, int id, size_t count)
{
    const struct value *value = &machine->kernel->values[id];
    void *own = machine->slots[id].own;
    const size_t key_bytes = fw_dtype_size(value->dtype);
    if (value->kind == VALUE_SORT) {
        const void *keys = evaluate(machine, value->args[0], count);
        keyed_sort(memcpy(own, keys, count * key_bytes), machine->staging, key_bytes, count);
        return;
    }
    const char *rows = machine->buffers[value->buffer];
    keyed_merge(own, rows + (size_t)locate(machine, value->index) * key_bytes, key_bytes,
                (size_t)machine->coordinates[machine->lane_axis], count,
                (size_t)value->constant.integer, (size_t)machine->kernel->row.points);
}

/* Values. */

static void compute(struct machine *machine, int id)
{
    const struct value *value = &machine->kernel->values[id];
    struct slot *slot = &machine->slots[id];
    if (value_is_reduction(value)) { /* One along the row is never stale when it is asked for. */
        reduce_serially(machine, id);
        return;
    }

    const size_t count = lanes_of(machine, value->axes);
    const void *args[COUNT_OF(value->args)] = {0};
    for (int i = 0; i < value->arg_count; i++)
        args[i] = evaluate(machine, value->args[i], count);

    slot->lanes = slot->own;
    slot->count = count;
    if (value->kind == VALUE_CONSTANT)
        scalar_store(value->constant, value->dtype, slot->own);
    else if (value->kind == VALUE_INDEX)
        locate_lanes(machine, value->index, count, slot->own);
    else if (value->kind == VALUE_LOAD || value->kind == VALUE_GATHER)
        slot->lanes = load(machine, value, args[0], slot->own, count);
    else if (value->kind == VALUE_CHECK)
        check(machine->buffers[value->buffer], value, args[0], args[1], slot->own, count);
    else if (value->kind == VALUE_SCAN)
        scan(machine, id, args[0], count);
    else if (value_takes_tile(value))
        sort_or_merge(machine, id, count);
    else if (value->kind == VALUE_APPLY)
        elements_of(operand_dtype(machine, value))
            ->apply(value->op, slot->own, args[0], args[1], count);
    else if (value->kind == VALUE_CONVERT)
        elements_of(value->dtype)
            ->convert(slot->own, operand_dtype(machine, value), args[0], count);
    else if (value->kind == VALUE_REINTERPRET)
        memcpy(slot->own, evaluate(machine, value->args[0], count),
               count * fw_dtype_size(value->dtype));
    else
        elements_of(value->dtype)->select(slot->own, args[0], args[1], args[2], count);
}

/* At least `count` lanes of a value. One that is the same in all lanes is repeated. */
static const void *evaluate(struct machine *machine, int id, size_t count)
{
    struct slot *slot = &machine->slots[id];
    if (slot->count == 0)
        compute(machine, id);
    if (slot->count < count) {
        const size_t element_bytes = fw_dtype_size(machine->kernel->values[id].dtype);
        slot->lanes = memmove(slot->own, slot->lanes, element_bytes);
        slot->count = count;
        lanes_repeat(slot->own, element_bytes, count);
    }
    return slot->lanes;
}

/* The kernel. */

static void for_reductions_in_pass(struct machine *machine, int pass,
                                   void (*action)(struct machine *, int id))
{
    const struct kernel *kernel = machine->kernel;
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].pass == pass + 1 &&
            kernel_is_row_reduction(kernel, &kernel->values[id]))
            action(machine, id);
}

static void run_pass(struct machine *machine, int pass)
{
    const struct kernel *kernel = machine->kernel;
    for_reductions_in_pass(machine, pass, begin_reduction);
    do {
        for_reductions_in_pass(machine, pass, feed_reduction);
        for (const struct store *next = kernel->stores; next < kernel->stores + kernel->store_count;
             next++)
            if (kernel->values[next->value].pass == pass &&
                kernel_store_scope(kernel, next) == SCOPE_ELEMENT)
                store(machine, next);
    } while (advance(machine, &kernel->row));
    for_reductions_in_pass(machine, pass, end_reduction);
}

static void run_kernel(struct machine *machine)
{
    const struct kernel *kernel = machine->kernel;
    do {
        for (int pass = 0; pass < kernel->pass_count; pass++)
            run_pass(machine, pass);
        for (int i = 0; i < kernel->store_count; i++)
            if (kernel_store_scope(kernel, &kernel->stores[i]) == SCOPE_KEPT)
                store(machine, &kernel->stores[i]);
    } while (advance(machine, &kernel->kept));
}

/* A paired axis that is long enough, if its vectors are all contiguous; or -1. */
static int find_vector_axis(const struct kernel *kernel)
{
    const int axis = axis_set_next(kernel->paired_axes, 0);
    if (axis < 0 || kernel->domain.axes[axis].extent < SHORTEST_LANE_AXIS)
        return -1;
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);)
        if (access.axes & AXIS_BIT(axis) && access.index->strides[axis] != 1)
            return -1;
    return axis;
}

/* The innermost axis that is long enough, or else the longest. */
static int choose_lane_axis(const struct kernel *kernel)
{
    if (kernel_sorted_run(kernel) > 0)
        return kernel->row.axes[0];
    const struct space *spaces[] = {
        kernel->kept_is_contiguous ? &kernel->kept : &kernel->row,
        kernel->kept_is_contiguous ? &kernel->row : &kernel->kept,
    };
    int chosen = find_vector_axis(kernel);
    int64_t longest = chosen < 0 ? 0 : SHORTEST_LANE_AXIS;
    for (size_t s = 0; s < COUNT_OF(spaces); s++) {
        for (int i = spaces[s]->count - 1; i >= 0 && longest < SHORTEST_LANE_AXIS; i--) {
            const int64_t extent = kernel->domain.axes[spaces[s]->axes[i]].extent;
            if (extent > longest) {
                chosen = spaces[s]->axes[i];
                longest = extent;
            }
        }
    }
    return chosen;
}

static bool allocate_registers(struct machine *machine, struct arena *arena)
{
    const struct kernel *kernel = machine->kernel;
    machine->slots = ARENA_NEW(arena, struct slot, (size_t)kernel->value_count);
    machine->offsets = ARENA_NEW(arena, int64_t, machine->widest);
    machine->staging = ARENA_NEW(arena, int64_t, machine->widest);
    machine->strip = ARENA_NEW(arena, int64_t, kernel->strip_width > 0 ? 2 * machine->widest : 0);
    if (!machine->slots || !machine->offsets || !machine->staging || !machine->strip)
        return false;
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        struct slot *slot = &machine->slots[id];
        slot->own = arena_alloc(arena, machine->widest, fw_dtype_size(value->dtype));
        const bool has_two = value_takes_tile(value) || value->kind == VALUE_KEYED;
        const size_t companions = has_two ? 2 : value_is_reduction(value);
        slot->companion = ARENA_NEW(arena, int64_t, companions * machine->widest);
        if (!slot->own || !slot->companion)
            return false;
    }
    return true;
}

fw_status interpreter_run(const struct step *step, const void *arguments, const atomic_bool *stop,
                          fw_error *error)
{
    const struct kernel *kernel = step->kernel;
    struct machine machine = {
        .kernel = kernel,
        .buffers = arguments,
        .stop = stop,
        .lane_axis = choose_lane_axis(kernel),
    };
    const int64_t extent =
        machine.lane_axis < 0 ? 1 : kernel->domain.axes[machine.lane_axis].extent;
    const int64_t most_lanes =
        kernel_has(kernel, VALUE_SORT) ? kernel_sorted_run(kernel) : BLOCK_LANES;
    machine.lanes = machine.widest = (size_t)MIN(extent, most_lanes);

    struct arena arena = {0};
    const bool is_ready = allocate_registers(&machine, &arena);
    if (is_ready)
        run_kernel(&machine);
    arena_free(&arena);

    if (!is_ready)
        return error_no_memory(error);
    return machine.is_stopped ? error_set(error, FW_CANCELLED, "the request was cancelled") : FW_OK;
}
