#include "engine/backend/cuda/standby.h"

#include "common/clock.h"

/* Blocks that wait keep their places on the GPU. */
#define MOST_BLOCKS 32

static void give_order(struct standby *standby, bool runs)
{
    __atomic_store_n(&standby->gate->order, 2 * standby->ticket + runs, __ATOMIC_SEQ_CST);
    standby->is_waiting = false;
}

static bool has_ticket(const struct standby *standby, const unsigned long long *word)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST) == standby->ticket;
}

void standby_dismiss(struct standby *standby)
{
    if (standby->is_waiting)
        give_order(standby, false);
    standby->is_expected = false;
}

static fw_status open_gate(struct standby *standby, bool *runs, fw_error *error)
{
    const struct gate *gate = standby->gate;
    give_order(standby, true);
    /* It was leaving just then. Whichever way it went, it is on the GPU and is short. */
    if (has_ticket(standby, &gate->leaving) && !has_ticket(standby, &gate->left))
        TRY(cuda_check(cudaStreamSynchronize(standby->last.stream), "finish work on the GPU",
                       error));
    *runs = !has_ticket(standby, &gate->left);
    return FW_OK;
}

/* The rest of a lone run's header follows from these. */
static bool is_repeat(const struct standby *standby, const struct cuda_launch *launch,
                      size_t parameter_bytes)
{
    const struct batch_header *header = launch->parameter;
    return standby->unload_count == standby->device->unload_count &&
           launch->kernel == standby->last.kernel && launch->grid.x == standby->last.grid.x &&
           header->signal == standby->parameter.header.signal &&
           parameter_bytes == standby->parameter_bytes &&
           memcmp(header + 1, standby->parameter.arguments, parameter_bytes - sizeof *header) == 0;
}

fw_status standby_offer(struct standby *standby, const struct cuda_launch *launch,
                        size_t parameter_bytes, bool *is_made, fw_error *error)
{
    const bool repeats = is_repeat(standby, launch, parameter_bytes);
    *is_made = false;
    if (repeats && standby->is_waiting)
        TRY(open_gate(standby, is_made, error));
    standby_dismiss(standby);

    const uint64_t now_ns = clock_now_ns();
    standby->is_expected = repeats && now_ns - standby->launched_ns < GATE_PATIENCE_NS;
    standby->launched_ns = now_ns;
    if (!repeats && launch->grid.x <= MOST_BLOCKS) {
        standby->last = *launch;
        standby->last.parameter = memcpy(&standby->parameter, launch->parameter, parameter_bytes);
        standby->parameter_bytes = parameter_bytes;
        standby->unload_count = standby->device->unload_count;
    }
    return FW_OK;
}

void standby_launch_ahead(struct standby *standby, uint64_t next_mark)
{
    if (!standby->is_expected)
        return;
    struct batch_header *header = &standby->parameter.header;
    header->gate = standby->gate;
    header->ticket = ++standby->ticket;
    header->mark = next_mark;
    standby->is_expected = false;
    /* A failure that matters comes up again when the launch is asked for. */
    pthread_rwlock_rdlock(&standby->device->unload_lock);
    standby->is_waiting = standby->unload_count == standby->device->unload_count &&
                          cuda_make_launch(&standby->last) == cudaSuccess;
    pthread_rwlock_unlock(&standby->device->unload_lock);
}
