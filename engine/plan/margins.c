/* Reductions along both axes of the same data share one pass over it. The kernel that goes down the
 * columns also folds each row within strips of columns, and the other is left to fold the strips.
 */
#include "engine/plan/passes.h"

/* How far apart in the order two kernels may be, which keeps the pass linear. */
#define KERNELS_TRIED 16

/* A warp folds a strip, each thread taking a vector of at least this many elements. */
#define FEWEST_LANES 4

struct transfer {
    const struct kernel *from;
    struct import import;
    int *moved; /* For each value, one more than its new id. */
};

static bool is_plain_reduction(const struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    return kernel->pass_count == 1 && kernel->kept.count == 1 && kernel->row.count == 1 &&
           !domain_axes(domain, AXIS_SERIAL) && !domain_axes(domain, AXIS_DERIVED) &&
           !kernel_has(kernel, VALUE_SCAN) && kernel->strip_width == 0;
}

/* Whether the kernel only writes totals, of folds that can be taken in two stages. */
static bool can_be_guest(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->store_count; i++)
        if (kernel_store_scope(kernel, &kernel->stores[i]) != SCOPE_KEPT)
            return false;
    return is_plain_reduction(kernel) && !kernel->kept_is_contiguous &&
           !kernel_has(kernel, VALUE_ARG_REDUCE) && !kernel_has(kernel, VALUE_CENTERED_SUM);
}

/* The size of an element that both load, the one by columns and the other by rows; or 0. */
static size_t shared_element_bytes(const struct kernel *host, const struct kernel *guest)
{
    if (host->kept.points != guest->row.points || host->row.points != guest->kept.points)
        return 0;
    struct access ours;
    struct access theirs;
    for (int i = 0; kernel_next_access(guest, &i, &ours);) {
        const int64_t *strides = ours.index->strides;
        for (int j = 0; kernel_next_access(host, &j, &theirs);)
            if (place_equal(ours.buffer->place, theirs.buffer->place) && !ours.is_store &&
                ours.axes == (guest->kept.set | guest->row.set) &&
                strides[guest->row.axes[0]] == theirs.index->strides[host->kept.axes[0]] &&
                strides[guest->kept.axes[0]] == theirs.index->strides[host->row.axes[0]])
                return fw_dtype_size(ours.buffer->dtype);
    }
    return 0;
}

static int move_value(struct transfer *transfer, int id)
{
    if (!transfer->moved[id]) {
        struct value value = transfer->from->values[id];
        for (int i = 0; i < value.arg_count; i++)
            value.args[i] = move_value(transfer, value.args[i]);
        transfer->moved[id] = import_value(&transfer->import, transfer->from, value) + 1;
    }
    return transfer->moved[id] - 1;
}

/* The host writes the strips' totals of one reduction, and `rest` reduces those. */
static int split_reduction(struct planner *planner, struct transfer *to_host, struct kernel *rest,
                           struct value reduction)
{
    struct kernel *host = to_host->import.kernel;
    const struct axis *axes = rest->domain.axes;
    const struct kernel_buffer totals = {{PLACE_WORKSPACE, planner->temporary_count++},
                                         reduction.dtype,
                                         axes[0].extent * axes[1].extent};
    struct index written = {0};
    written.strides[host->row.axes[0]] = 1;
    written.strides[host->domain.count - 1] = axes[0].extent;
    const int term = move_value(to_host, reduction.args[0]);
    kernel_add_store(host, (struct store){term, kernel_add_buffer(host, totals),
                                          kernel_add_index(host, &written), true, reduction.op});

    const struct index read = {.strides = {1, axes[0].extent}};
    reduction.args[0] = kernel_add_value(rest, (struct value){
                                                   .kind = VALUE_LOAD,
                                                   .dtype = reduction.dtype,
                                                   .buffer = kernel_add_buffer(rest, totals),
                                                   .index = kernel_add_index(rest, &read),
                                               });
    reduction.reduced = AXIS_BIT(1);
    return kernel_add_value(rest, reduction);
}

static fw_status share_pass(struct planner *planner, struct kernel *host, struct kernel *rest,
                            size_t element_bytes)
{
    const struct kernel guest = *rest;
    const size_t count = (size_t)guest.value_count;
    struct transfer to_host = {
        &guest, {.kernel = host, .from = &guest.domain}, ARENA_NEW(&planner->scratch, int, count)};
    struct transfer to_rest = {
        &guest, {.kernel = rest, .from = &guest.domain}, ARENA_NEW(&planner->scratch, int, count)};
    if (!to_host.moved || !to_rest.moved)
        return error_no_memory(planner->error);
    to_host.import.axis_map[guest.kept.axes[0]] = host->row.axes[0];
    to_host.import.axis_map[guest.row.axes[0]] = host->kept.axes[0];

    host->strip_width =
        WARP_THREADS * (int)MAX(PLAN_BUFFER_ALIGNMENT / element_bytes, FEWEST_LANES);
    const int64_t strips = DIVIDE_UP(host->kept.points, host->strip_width);
    const struct index column = index_within(&host->domain, host->kept.set);
    domain_derive_axis(&host->domain, &column, host->strip_width, strips);

    *rest = (struct kernel){.domain.arena = guest.domain.arena, .level = guest.level};
    domain_add_axis(&rest->domain, AXIS_KEPT, guest.kept.points);
    domain_add_axis(&rest->domain, AXIS_ROW, strips);
    for (int id = 0; id < guest.value_count; id++)
        if (value_is_reduction(&guest.values[id]))
            to_rest.moved[id] = split_reduction(planner, &to_host, rest, guest.values[id]) + 1;
    for (int i = 0; i < guest.store_count; i++) {
        const struct store *store = &guest.stores[i];
        import_store(&to_rest.import, &guest, store, move_value(&to_rest, store->value));
    }
    if (host->domain.out_of_memory || rest->domain.out_of_memory)
        return error_no_memory(planner->error);
    arrange_kernel(rest);
    return FW_OK;
}

static bool can_host(const struct kernel *host, const struct kernel *guest)
{
    return host->level == guest->level && is_plain_reduction(host) && host->kept_is_contiguous &&
           !kernel_has(host, VALUE_CENTERED_SUM) && host->domain.count < DOMAIN_MAX_AXES &&
           kernel_cost(host) + kernel_cost(guest) <= KERNEL_MAX_COST;
}

fw_status share_margins(struct planner *planner)
{
    struct kernel **kernels = planner->kernels;
    for (size_t g = 0; g < planner->kernel_count; g++) {
        const size_t end = MIN(g + KERNELS_TRIED, planner->kernel_count);
        for (size_t h = g - MIN(g, KERNELS_TRIED); h < end && can_be_guest(kernels[g]); h++) {
            struct kernel *host = kernels[h];
            struct kernel *guest = kernels[g];
            const size_t element_bytes =
                can_host(host, guest) ? shared_element_bytes(host, guest) : 0;
            if (element_bytes == 0)
                continue;
            TRY(share_pass(planner, host, guest, element_bytes));
            kernels[MIN(g, h)] = host;
            kernels[MAX(g, h)] = guest;
            break;
        }
    }
    return FW_OK;
}
