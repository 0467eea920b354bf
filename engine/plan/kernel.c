#include "engine/plan/kernel.h"

#include <stdio.h>
#include <stdlib.h>

/* Returns the array with `item` added, or NULL. */
static void *append(struct kernel *kernel, void *items, int *count, const void *item,
                    size_t item_bytes)
{
    char *grown = arena_grow(kernel->domain.arena, items, (size_t)*count, item_bytes);
    if (!grown) {
        kernel->domain.out_of_memory = true;
        return NULL;
    }
    memcpy(grown + (size_t)(*count)++ * item_bytes, item, item_bytes);
    return grown;
}

int kernel_add_buffer(struct kernel *kernel, struct kernel_buffer buffer)
{
    if (kernel->domain.out_of_memory)
        return 0;
    for (int i = 0; i < kernel->buffer_count; i++)
        if (place_equal(kernel->buffers[i].place, buffer.place))
            return i;
    kernel->buffers =
        append(kernel, kernel->buffers, &kernel->buffer_count, &buffer, sizeof buffer);
    return kernel->buffer_count - 1;
}

const struct index *kernel_add_index(struct kernel *kernel, const struct index *index)
{
    if (kernel->domain.out_of_memory)
        return NULL;
    for (int i = 0; i < kernel->index_count; i++)
        if (index_equal(kernel->indexes[i], index))
            return kernel->indexes[i];

    struct index *copy = arena_copy(kernel->domain.arena, index, 1, sizeof *index);
    kernel->domain.out_of_memory = !copy;
    kernel->indexes =
        append(kernel, kernel->indexes, &kernel->index_count, &copy, sizeof(struct index *));
    return copy;
}

static bool value_equal(const struct value *a, const struct value *b)
{
    return a->kind == b->kind && a->op == b->op && a->dtype == b->dtype &&
           memcmp(a->args, b->args, sizeof a->args) == 0 && a->buffer == b->buffer &&
           a->index == b->index && a->reduced == b->reduced &&
           a->constant.natural == b->constant.natural && a->argument == b->argument;
}

int kernel_add_value(struct kernel *kernel, struct value value)
{
    if (kernel->domain.out_of_memory)
        return 0;
    for (int i = 0; i < kernel->value_count; i++)
        if (value_equal(&kernel->values[i], &value))
            return i;

    value.axes = value.index ? index_axes(&kernel->domain, value.index) : 0;
    value.pass = 0;
    for (int i = 0; i < value.arg_count; i++) {
        value.axes |= kernel->values[value.args[i]].axes;
        value.pass = MAX(value.pass, kernel->values[value.args[i]].pass);
    }
    value.axes &= ~value.reduced;
    if (value_takes_tile(&value) || value.kind == VALUE_KEYED)
        value.axes =
            domain_axes(&kernel->domain, AXIS_KEPT) | domain_axes(&kernel->domain, AXIS_ROW);
    if (kernel_is_row_reduction(kernel, &value)) {
        value.axes = domain_axes(&kernel->domain, AXIS_KEPT);
        value.pass++;
    }
    kernel->values = append(kernel, kernel->values, &kernel->value_count, &value, sizeof value);
    return kernel->value_count - 1;
}

void kernel_add_store(struct kernel *kernel, struct store store)
{
    if (!kernel->domain.out_of_memory)
        kernel->stores = append(kernel, kernel->stores, &kernel->store_count, &store, sizeof store);
}

int kernel_index_slots(const struct kernel *kernel)
{
    return kernel->index_count + kernel->domain.count;
}

struct index *kernel_index(const struct kernel *kernel, int slot)
{
    return slot < kernel->index_count ? kernel->indexes[slot]
                                      : kernel->domain.axes[slot - kernel->index_count].source;
}

void import_begin(struct import *import)
{
    struct domain *domain = &import->kernel->domain;
    const axis_set serial = domain_axes(import->from, AXIS_SERIAL);
    EACH_AXIS(axis, serial)
        import->axis_map[axis] =
            domain_add_axis(domain, AXIS_SERIAL, import->from->axes[axis].extent);
    EACH_AXIS(axis, serial)
        domain->axes[import->axis_map[axis]].context =
            import_axes(import, import->from->axes[axis].context);

    /* These are added when first used, since many were only steps on the way to a plain index. */
    const axis_set derived = domain_axes(import->from, AXIS_DERIVED);
    EACH_AXIS(axis, derived)
        import->axis_map[axis] = -1;
}

axis_set import_axes(const struct import *import, axis_set axes)
{
    axis_set mapped = 0;
    EACH_AXIS(axis, axes)
        mapped |= AXIS_BIT(import->axis_map[axis]);
    return mapped;
}

static struct index map_index(struct import *import, const struct index *index)
{
    struct index mapped = {.constant = index->constant};
    const axis_set terms = index_terms(index);
    EACH_AXIS(axis, terms) {
        int *target = &import->axis_map[axis];
        if (*target < 0) {
            const struct axis *derived = &import->from->axes[axis];
            const struct index source = map_index(import, derived->source);
            *target = domain_derive_axis(&import->kernel->domain, &source, derived->divisor,
                                         derived->extent);
        }
        if (*target < 0)
            break; /* Out of memory, which the domain records. */
        mapped.strides[*target] += index->strides[axis];
    }
    return mapped;
}

const struct index *import_index(struct import *import, const struct index *index)
{
    if (!index)
        return NULL;
    const struct index mapped = map_index(import, index);
    return kernel_add_index(import->kernel, &mapped);
}

int import_value(struct import *import, const struct kernel *from, struct value value)
{
    if (value_has_buffer(&value))
        value.buffer = kernel_add_buffer(import->kernel, from->buffers[value.buffer]);
    value.index = import_index(import, value.index);
    value.reduced = import_axes(import, value.reduced);
    return kernel_add_value(import->kernel, value);
}

void import_store(struct import *import, const struct kernel *from, const struct store *store,
                  int value)
{
    struct store moved = *store;
    moved.value = value;
    moved.buffer = kernel_add_buffer(import->kernel, from->buffers[store->buffer]);
    moved.index = import_index(import, store->index);
    kernel_add_store(import->kernel, moved);
}

int kernel_count_passes(const struct kernel *kernel)
{
    int count = 0;
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        const bool is_in_pass = kernel_store_scope(kernel, store) == SCOPE_ELEMENT;
        count = MAX(count, kernel->values[store->value].pass + is_in_pass);
    }
    return count;
}

bool kernel_has(const struct kernel *kernel, enum value_kind kind)
{
    for (int id = 0; id < kernel->value_count; id++)
        if (kernel->values[id].kind == kind)
            return true;
    return false;
}

int64_t kernel_sorted_run(const struct kernel *kernel)
{
    for (int id = 0; id < kernel->value_count; id++)
        if (value_takes_tile(&kernel->values[id]) && kernel->values[id].kind != VALUE_SCAN)
            return kernel->values[id].constant.integer;
    return 0;
}

bool kernel_only_reduces(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->store_count; i++)
        if (kernel_store_scope(kernel, &kernel->stores[i]) != SCOPE_KEPT)
            return false;
    return kernel->pass_count == 1;
}

bool value_has_buffer(const struct value *value)
{
    return value->kind == VALUE_LOAD || value->kind == VALUE_GATHER || value->kind == VALUE_CHECK ||
           value->kind == VALUE_MERGE || value->kind == VALUE_SPREAD;
}

bool value_takes_tile(const struct value *value)
{
    return value->kind == VALUE_SCAN || value->kind == VALUE_SORT || value->kind == VALUE_MERGE ||
           value->kind == VALUE_SPREAD;
}

bool value_is_reduction(const struct value *value)
{
    return value->kind == VALUE_REDUCE || value->kind == VALUE_ARG_REDUCE ||
           value->kind == VALUE_CENTERED_SUM;
}

bool kernel_is_row_reduction(const struct kernel *kernel, const struct value *value)
{
    return value->reduced && kernel->domain.axes[axis_set_next(value->reduced, 0)].role == AXIS_ROW;
}

enum scope kernel_scope(const struct kernel *kernel, axis_set axes)
{
    enum scope scope = SCOPE_KEPT;
    EACH_AXIS(axis, axes) {
        if (kernel->domain.axes[axis].role == AXIS_SERIAL)
            return SCOPE_SERIAL;
        if (kernel->domain.axes[axis].role == AXIS_ROW)
            scope = SCOPE_ELEMENT;
    }
    return scope;
}

enum scope kernel_store_scope(const struct kernel *kernel, const struct store *store)
{
    if (store->key_count > 0 || kernel->values[store->value].kind == VALUE_SPREAD)
        return SCOPE_ELEMENT;
    return kernel_scope(kernel, index_axes(&kernel->domain, store->index));
}

bool kernel_is_paired(const struct kernel *kernel, const struct value *value)
{
    return kernel->paired_axes & value->reduced;
}

int value_cost(const struct value *value)
{
    if (value_takes_tile(value))
        return value->kind == VALUE_SCAN ? KERNEL_SCAN_COST : KERNEL_SORT_COST;
    if (value->kind == VALUE_KEYED)
        return KERNEL_TALLY_COST * tally_words(value->op, value->dtype);
    return value->kind == VALUE_APPLY ? op_table[value->op].cost : value->kind != VALUE_CONSTANT;
}

int kernel_cost(const struct kernel *kernel)
{
    const int overhead = KERNEL_VALUE_COST + kernel->domain.count;
    int cost = kernel->store_count * overhead;
    for (int i = 0; i < kernel->value_count; i++)
        cost += overhead + value_cost(&kernel->values[i]);
    return cost;
}

static struct access describe_access(const struct kernel *kernel, int buffer,
                                     const struct index *index, axis_set axes)
{
    struct access access = {
        .buffer = &kernel->buffers[buffer],
        .index = index,
        .axes = axes,
    };
    const double points = domain_points(&kernel->domain, access.axes);
    access.size_bytes =
        MIN(points, (double)access.buffer->count) * (double)fw_dtype_size(access.buffer->dtype);
    return access;
}

struct access kernel_load_access(const struct kernel *kernel, const struct value *load)
{
    struct access access = describe_access(kernel, load->buffer, load->index, load->axes);
    access.is_gather = load->kind == VALUE_GATHER;
    return access;
}

struct access kernel_store_access(const struct kernel *kernel, const struct store *store)
{
    const axis_set axes = index_axes(&kernel->domain, store->index);
    struct access access = describe_access(kernel, store->buffer, store->index, axes);
    access.is_store = true;
    access.folds = store->folds;
    return access;
}

static bool gathers_runs(const struct kernel *kernel, const struct value *value)
{
    if (value->kind != VALUE_GATHER)
        return false;
    const axis_set plain = value->axes & ~kernel->values[value->args[0]].axes;
    EACH_AXIS(axis, plain)
        if (llabs(value->index->strides[axis]) == 1)
            return true;
    return false;
}

bool kernel_next_access(const struct kernel *kernel, int *cursor, struct access *access)
{
    if (*cursor < kernel->store_count) {
        *access = kernel_store_access(kernel, &kernel->stores[(*cursor)++]);
        return true;
    }
    while (*cursor < kernel->store_count + kernel->value_count) {
        const struct value *value = &kernel->values[(*cursor)++ - kernel->store_count];
        if (value->kind == VALUE_LOAD || gathers_runs(kernel, value)) {
            *access = kernel_load_access(kernel, value);
            return true;
        }
    }
    return false;
}

struct access kernel_leading_access(const struct kernel *kernel)
{
    const axis_set row = domain_axes(&kernel->domain, AXIS_ROW);
    struct access leader = {0};
    struct access access;
    for (int cursor = 0; kernel_next_access(kernel, &cursor, &access);) {
        const int advantage = !!(access.axes & row) - !!(leader.axes & row);
        if (advantage > 0 || (advantage == 0 && access.size_bytes > leader.size_bytes))
            leader = access;
    }
    return leader;
}

struct buffer_name kernel_buffer_name(const struct kernel *kernel, int buffer)
{
    static const char *const stems[] = {
        [PLACE_INPUT] = "in",
        [PLACE_OUTPUT] = "out",
        [PLACE_WORKSPACE] = "tmp",
        [PLACE_FAULT] = "fault",
    };
    const enum place_kind kind = kernel->buffers[buffer].place.kind;
    int number = 0;
    for (int i = 0; i < buffer; i++)
        number += kernel->buffers[i].place.kind == kind;

    struct buffer_name name;
    snprintf(name.text, sizeof name.text, "%s%d", stems[kind], number);
    return name;
}
