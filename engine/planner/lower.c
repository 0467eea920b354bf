/* Lowering gives each use in a group a scalar value. Views have none of their own. */
#include "engine/planner/passes.h"

static int add_buffer(struct kernel *kernel, const struct node *node, struct place place)
{
    /* A temporary must not round a 16-bit float, or results would depend on where cuts fall. */
    const fw_dtype dtype =
        place.kind == PLACE_WORKSPACE ? dtype_computed(node->type.dtype) : node->type.dtype;
    return kernel_add_buffer(kernel,
                             (struct kernel_buffer){place, dtype, shape_count(&node->type.shape)});
}

static int add_source(struct kernel *kernel, const struct node *node)
{
    const struct place input = {PLACE_INPUT, node->input};
    const struct place temporary = {PLACE_WORKSPACE, node->id};
    return add_buffer(kernel, node, node->kind == NODE_INPUT ? input : temporary);
}

static int lower_use(struct import *import, const struct use *use)
{
    const struct node *node = use->node;
    struct kernel *kernel = import->kernel;
    struct value value = {
        .dtype = dtype_computed(node->type.dtype),
        .index = import_index(import, use->index),
        .reduced = import_axes(import, use->reduced),
    };
    if (use->is_load) {
        value.kind = VALUE_LOAD;
        value.buffer = add_source(kernel, node);
        return kernel_add_value(kernel, value);
    }

    value.op = node->op;
    for (; value.arg_count < NODE_MAX_ARGS && use->args[value.arg_count]; value.arg_count++)
        value.args[value.arg_count] = use->args[value.arg_count]->value;

    switch (node->kind) {
    case NODE_CONSTANT:
        value.kind = VALUE_CONSTANT;
        value.constant = node->constant.value;
        value.argument = node->constant.origin == ORIGIN_LITERAL ? 0 : node->id + 1;
        break;
    case NODE_IOTA:
        value.kind = VALUE_INDEX;
        break;
    case NODE_APPLY:
        value.kind = VALUE_APPLY;
        break;
    case NODE_CONVERT:
        if (value.dtype == dtype_computed(node->args[0]->type.dtype))
            return value.args[0];
        value.kind = VALUE_CONVERT;
        break;
    case NODE_REINTERPRET:
        value.kind = VALUE_REINTERPRET;
        break;
    case NODE_SELECT:
        value.kind = VALUE_SELECT;
        break;
    case NODE_REDUCE:
        value.kind = VALUE_REDUCE;
        break;
    case NODE_ARG_REDUCE:
        value.kind = VALUE_ARG_REDUCE;
        break;
    case NODE_CENTERED_SUM:
        value.kind = VALUE_CENTERED_SUM;
        break;
    case NODE_SCAN:
        value.kind = VALUE_SCAN;
        break;
    case NODE_SORT:
        value.kind = VALUE_SORT;
        value.constant.integer = node->run;
        break;
    case NODE_MERGE:
        value.kind = VALUE_MERGE;
        value.constant.integer = node->run;
        value.buffer = add_source(kernel, node->args[0]);
        break;
    case NODE_SPREAD:
        value.kind = VALUE_SPREAD;
        value.constant.integer = node->run;
        value.argument = node->shift;
        value.buffer = add_source(kernel, node->args[1]);
        break;
    case NODE_TALLY:
        value.kind = VALUE_KEYED;
        value.dtype = dtype_computed(node->args[0]->type.dtype);
        break;
    case NODE_CHECK:
        value.kind = VALUE_CHECK;
        value.argument = node->check + 1;
        value.buffer =
            kernel_add_buffer(kernel, (struct kernel_buffer){{PLACE_FAULT, 0}, FW_INT64, 2});
        break;
    case NODE_GATHER:
        value.kind = VALUE_GATHER;
        value.buffer = add_source(kernel, node->args[0]);
        break;
    default:
        return value.args[0];
    }
    return kernel_add_value(kernel, value);
}

static void describe_tally(struct store *store, const struct node *tally)
{
    const struct shape *shape = &tally->type.shape;
    const int axis = __builtin_ctz(tally->axes);
    int64_t strides[FW_MAX_RANK];
    shape_strides(shape->sizes, shape->rank, strides);
    store->fold = tally->op;
    store->key_count = shape->sizes[axis] / tally_entries(tally->args[0]->type.dtype);
    store->entry_stride = strides[axis];
}

static void lower_group(struct kernel *kernel, const struct group *group)
{
    const struct domain *from = &group->domain;
    struct import import = {.kernel = kernel, .from = from};
    const axis_set parallel = domain_axes(from, AXIS_KEPT) | domain_axes(from, AXIS_ROW);
    EACH_AXIS(axis, parallel)
        import.axis_map[axis] =
            domain_add_axis(&kernel->domain, from->axes[axis].role, from->axes[axis].extent);
    import_begin(&import);

    for (int i = group->use_count - 1; i >= 0; i--)
        group->uses[i]->value = lower_use(&import, group->uses[i]);
    struct store store = {.value = group->uses[0]->value};
    store.buffer = add_buffer(kernel, group->stored, group->target);
    store.index = import_index(&import, &group->offset);
    if (group_scatters(group) && group->stored->kind == NODE_TALLY)
        describe_tally(&store, group->stored);
    kernel_add_store(kernel, store);
}

/* `levels` has, by node id, the level from which a temporary can be loaded. */
static void assign_level(struct kernel *kernel, const struct group *group, int *levels)
{
    for (int i = 0; i < kernel->buffer_count; i++) {
        const struct place *place = &kernel->buffers[i].place;
        if (place->kind == PLACE_WORKSPACE && i != kernel->stores[0].buffer)
            kernel->level = MAX(kernel->level, levels[place->at]);
    }
    if (group->target.kind == PLACE_WORKSPACE)
        levels[group->target.at] = MAX(levels[group->target.at], kernel->level + 1);
}

fw_status lower_groups(struct planner *planner)
{
    struct arena *arena = &planner->plan->arena;
    int *levels = ARENA_NEW(&planner->scratch, int, planner->graph.node_count);
    planner->kernels = ARENA_NEW(&planner->scratch, struct kernel *, planner->group_count);
    if (!levels || !planner->kernels)
        return error_no_memory(planner->error);

    planner->temporary_count = planner->graph.node_count;
    for (size_t i = planner->group_count; i-- > 0;) {
        TRY(planner_check(planner));
        struct kernel *kernel = ARENA_NEW(arena, struct kernel, 1);
        if (!kernel)
            return error_no_memory(planner->error);
        kernel->domain.arena = arena;
        lower_group(kernel, planner->groups[i]);
        if (kernel->domain.out_of_memory)
            return error_no_memory(planner->error);
        assign_level(kernel, planner->groups[i], levels);
        planner->kernels[planner->kernel_count++] = kernel;
    }
    return FW_OK;
}
