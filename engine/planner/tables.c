/* A tally only adds to its table, so a kernel before it fills that with zeros. As a kernel of the
 * plan's own, that joins batches and runs on every back end. */
#include "engine/planner/passes.h"

static void add_zeros(struct kernel *kernel, struct kernel_buffer table)
{
    const struct index all = index_within(&kernel->domain, domain_axes(&kernel->domain, AXIS_KEPT));
    struct store store = {.index = kernel_add_index(kernel, &all)};
    store.value = kernel_add_value(kernel, (struct value){VALUE_CONSTANT, .dtype = table.dtype});
    store.buffer = kernel_add_buffer(kernel, table);
    kernel_add_store(kernel, store);
}

static int64_t table_size(const struct kernel *tallies, int store)
{
    return tallies->buffers[tallies->stores[store].buffer].count;
}

/* Tables of one size share a kernel. */
static fw_status add_clearing(struct planner *planner, const struct kernel *tallies, int first)
{
    const int64_t size = table_size(tallies, first);
    for (int i = 0; i < first; i++)
        if (table_size(tallies, i) == size)
            return FW_OK;

    struct kernel *kernel = ARENA_NEW(&planner->plan->arena, struct kernel, 1);
    if (!kernel)
        return error_no_memory(planner->error);
    kernel->domain.arena = &planner->plan->arena;
    if (size > 1)
        domain_add_axis(&kernel->domain, AXIS_KEPT, size);
    for (int i = first; i < tallies->store_count; i++)
        if (table_size(tallies, i) == size)
            add_zeros(kernel, tallies->buffers[tallies->stores[i].buffer]);
    if (kernel->domain.out_of_memory)
        return error_no_memory(planner->error);
    arrange_kernel(kernel, planner->limits);
    planner->kernels[planner->kernel_count++] = kernel;
    return FW_OK;
}

fw_status clear_tables(struct planner *planner)
{
    struct kernel **kernels = planner->kernels;
    const size_t count = planner->kernel_count;
    planner->kernels =
        ARENA_NEW(&planner->scratch, struct kernel *, count * (1 + KERNEL_MOST_TALLIES));
    if (!planner->kernels)
        return error_no_memory(planner->error);

    planner->kernel_count = 0;
    for (size_t k = 0; k < count; k++) {
        for (int i = 0; kernel_tallies(kernels[k]) && i < kernels[k]->store_count; i++)
            TRY(add_clearing(planner, kernels[k], i));
        planner->kernels[planner->kernel_count++] = kernels[k];
    }
    return FW_OK;
}
