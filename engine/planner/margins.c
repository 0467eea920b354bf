/* Reductions along both axes of the same data share one pass over it. The kernel that goes down the
 * columns also folds each row within strips of columns, and the other folds the strips.
 */
#include "engine/planner/passes.h"

/* How far apart in the order two kernels may be, which keeps the pass linear. */
#define KERNELS_TRIED 16

/* A warp folds a strip, each thread taking a vector of at least this many elements. */
#define FEWEST_LANES 4

/* The totals of narrower strips take as long to write and read as the data does. */
#define FEWEST_STRIP_BYTES 32
#define FEWEST_FINAL_STRIP_BYTES 8

struct transfer {
    const struct kernel *from;
    struct import import;
    int *moved; /* For each value, one more than its new id. */
};

static bool is_plain_reduction(const struct kernel *kernel)
{
    const struct domain *domain = &kernel->domain;
    return kernel->pass_count == 1 && kernel->kept.count > 0 && kernel->row.count > 0 &&
           !domain_axes(domain, AXIS_SERIAL) && !domain_axes(domain, AXIS_DERIVED) &&
           !kernel_has(kernel, VALUE_SCAN) && !kernel_is_keyed(kernel) && kernel->strip_width == 0;
}

/* Whether the kernel only writes totals, of folds that can be taken in two stages. */
static bool can_be_guest(const struct kernel *kernel)
{
    return is_plain_reduction(kernel) && kernel_only_reduces(kernel) &&
           !kernel->kept_is_contiguous && !kernel_has(kernel, VALUE_ARG_REDUCE) &&
           !kernel_has(kernel, VALUE_CENTERED_SUM);
}

static bool swap_roles(struct import *import, const struct kernel *guest,
                       const struct index *guest_load, const struct index *host_load)
{
    const struct kernel *host = import->kernel;
    return index_terms(guest_load) == (guest->kept.set | guest->row.set) &&
           merge_pair_axes(import, guest->kept.set, guest_load, host->row.set, host_load) &&
           merge_pair_axes(import, guest->row.set, guest_load, host->kept.set, host_load);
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

/* Where the totals of strips lie in their temporary: by strip, and then in the guest's order. */
struct totals {
    struct index written;
    struct index read;
    int64_t count;
};

/* Gives the host an axis for its strips, and `rest` the guest's kept axes and a row of them.
 */
static struct totals lay_out_totals(const struct transfer *to_host, struct transfer *to_rest)
{
    const struct kernel *guest = to_host->from;
    struct kernel *host = to_host->import.kernel;
    struct domain *rest = &to_rest->import.kernel->domain;
    struct totals totals = {.count = 1};
    for (int i = guest->kept.count - 1; i >= 0; i--) {
        const int axis = guest->kept.axes[i];
        const int kept = domain_add_axis(rest, AXIS_KEPT, guest->domain.axes[axis].extent);
        to_rest->import.axis_map[axis] = kept;
        totals.written.strides[to_host->import.axis_map[axis]] = totals.read.strides[kept] =
            totals.count;
        totals.count *= rest->axes[kept].extent;
    }

    const int inner = space_innermost(&host->kept);
    const struct index column = index_within(&host->domain, AXIS_BIT(inner));
    const int64_t strips = DIVIDE_UP(host->domain.axes[inner].extent, host->strip_width);
    const int strip = domain_derive_axis(&host->domain, &column, host->strip_width, strips);
    if (strip < 0)
        return totals;
    const struct index place =
        index_within(&host->domain, (host->kept.set & ~AXIS_BIT(inner)) | AXIS_BIT(strip));
    const int64_t all_strips = host->kept.points / host->domain.axes[inner].extent * strips;
    index_add_scaled(&totals.written, &place, totals.count);
    totals.read.strides[domain_add_axis(rest, AXIS_ROW, all_strips)] = totals.count;
    totals.count *= all_strips;
    return totals;
}

/* The host writes the strips' totals of one reduction, and `rest` reduces those. */
static int split_reduction(struct planner *planner, struct transfer *to_host, struct kernel *rest,
                           const struct totals *totals, struct value reduction)
{
    struct kernel *host = to_host->import.kernel;
    const struct kernel_buffer buffer = {
        {PLACE_WORKSPACE, planner->temporary_count++}, reduction.dtype, totals->count};
    const int term = move_value(to_host, reduction.args[0]);
    kernel_add_store(host, (struct store){term, kernel_add_buffer(host, buffer),
                                          kernel_add_index(host, &totals->written), .folds = true,
                                          .fold = reduction.op});

    reduction.args[0] = kernel_add_value(rest, (struct value){
                                                   .kind = VALUE_LOAD,
                                                   .dtype = reduction.dtype,
                                                   .buffer = kernel_add_buffer(rest, buffer),
                                                   .index = kernel_add_index(rest, &totals->read),
                                               });
    reduction.reduced = domain_axes(&rest->domain, AXIS_ROW);
    return kernel_add_value(rest, reduction);
}

/* `rest` starts as the guest. */
static fw_status share_pass(struct planner *planner, struct import into_host, struct kernel *rest)
{
    const struct kernel guest = *rest;
    const size_t count = (size_t)guest.value_count;
    into_host.from = &guest.domain;
    struct transfer to_host = {&guest, into_host, ARENA_NEW(&planner->scratch, int, count)};
    struct transfer to_rest = {
        &guest, {.kernel = rest, .from = &guest.domain}, ARENA_NEW(&planner->scratch, int, count)};
    if (!to_host.moved || !to_rest.moved)
        return error_no_memory(planner->error);

    *rest = (struct kernel){.domain.arena = guest.domain.arena, .level = guest.level};
    const struct totals totals = lay_out_totals(&to_host, &to_rest);
    for (int id = 0; id < guest.value_count; id++)
        if (value_is_reduction(&guest.values[id]))
            to_rest.moved[id] =
                split_reduction(planner, &to_host, rest, &totals, guest.values[id]) + 1;
    for (int i = 0; i < guest.store_count; i++) {
        const struct store *store = &guest.stores[i];
        import_store(&to_rest.import, &guest, store, move_value(&to_rest, store->value));
    }
    if (into_host.kernel->domain.out_of_memory || rest->domain.out_of_memory)
        return error_no_memory(planner->error);
    arrange_kernel(rest, planner->limits);
    return FW_OK;
}

/* With one strip, and nothing to compute from its totals, the host can write the results itself. */
static bool leaves_nothing(const struct kernel *host, const struct kernel *guest)
{
    for (int i = 0; i < guest->store_count; i++)
        if (!value_is_reduction(&guest->values[guest->stores[i].value]))
            return false;
    return host->kept.count == 1 && host->kept.points <= host->strip_width;
}

static fw_status take_over(struct planner *planner, struct import into_host,
                           const struct kernel *guest)
{
    struct kernel *host = into_host.kernel;
    struct transfer to_host = {guest, into_host,
                               ARENA_NEW(&planner->scratch, int, (size_t)guest->value_count)};
    for (int i = 0; to_host.moved && i < guest->store_count; i++) {
        const struct value *reduction = &guest->values[guest->stores[i].value];
        struct store store = guest->stores[i];
        store.folds = true;
        store.fold = reduction->op;
        import_store(&to_host.import, guest, &store, move_value(&to_host, reduction->args[0]));
    }
    return to_host.moved && !host->domain.out_of_memory ? FW_OK : error_no_memory(planner->error);
}

static bool can_host(const struct kernel *host, const struct kernel *guest)
{
    return host->level == guest->level && is_plain_reduction(host) && host->kept_is_contiguous &&
           !kernel_has(host, VALUE_CENTERED_SUM) && host->domain.count < DOMAIN_MAX_AXES &&
           kernel_cost(host) + kernel_cost(guest) <= KERNEL_MAX_COST;
}

/* Maps the axes and sets the host's `strip_width`, or returns false. */
static bool cut_strips(struct import *import, const struct kernel *guest)
{
    struct kernel *host = import->kernel;
    const int64_t element_bytes = (int64_t)merge_align(import, guest, swap_roles);
    if (element_bytes == 0)
        return false;
    host->strip_width =
        WARP_THREADS * (int)MAX(PLAN_BUFFER_ALIGNMENT / element_bytes, FEWEST_LANES);
    const int64_t run_bytes = innermost_extent(host, &host->kept) * element_bytes;
    if (run_bytes < (leaves_nothing(host, guest) ? FEWEST_FINAL_STRIP_BYTES : FEWEST_STRIP_BYTES))
        host->strip_width = 0;
    return host->strip_width > 0;
}

/* The host goes first. A guest that has nothing left to do becomes NULL. */
static fw_status find_host(struct planner *planner, size_t g)
{
    struct kernel **kernels = planner->kernels;
    struct kernel *guest = kernels[g];
    for (size_t h = g - MIN(g, KERNELS_TRIED); h < MIN(g + KERNELS_TRIED, planner->kernel_count);
         h++) {
        struct kernel *host = kernels[h];
        struct import import = {.kernel = host, .from = &guest->domain};
        if (!host || !can_host(host, guest) || !cut_strips(&import, guest))
            continue;
        const bool is_whole = leaves_nothing(host, guest);
        kernels[MIN(g, h)] = host;
        kernels[MAX(g, h)] = is_whole ? NULL : guest;
        return is_whole ? take_over(planner, import, guest) : share_pass(planner, import, guest);
    }
    return FW_OK;
}

fw_status share_margins(struct planner *planner)
{
    for (size_t i = 0; i < planner->kernel_count; i++) {
        TRY(planner_check(planner));
        if (planner->kernels[i] && can_be_guest(planner->kernels[i]))
            TRY(find_host(planner, i));
    }

    size_t count = 0;
    for (size_t i = 0; i < planner->kernel_count; i++)
        if (planner->kernels[i])
            planner->kernels[count++] = planner->kernels[i];
    planner->kernel_count = count;
    return FW_OK;
}
