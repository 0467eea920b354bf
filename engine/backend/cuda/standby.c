#include "engine/backend/cuda/standby.h"

#include "common/clock.h"

/* Blocks that wait keep their places on the GPU. */
#define MOST_BLOCKS 32

/* A kernel that has run waits for another call, which spares the driver a launch. But loading a
 * kernel waits for those that are running, so none may stay for long. */
#define MOST_TURNS 8

static void give_order(struct standby *standby, bool runs)
{
    __atomic_store_n(&standby->gate->order, 2 * standby->ticket + runs, __ATOMIC_SEQ_CST);
}

static bool holds(const unsigned long long *word, uint64_t ticket)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST) == ticket;
}

void standby_dismiss(struct standby *standby)
{
    if (standby->turns_left > 0)
        give_order(standby, false);
    standby->turns_left = 0;
}

static fw_status open_gate(struct standby *standby, bool *runs, fw_error *error)
{
    const struct gate *gate = standby->gate;
    const uint64_t ticket = standby->ticket;
    give_order(standby, true);
    standby->ticket++;
    standby->turns_left--;
    if (holds(&gate->leaving, ticket)) {
        standby_dismiss(standby);
        /* It was leaving just then. Whichever way it went, it is on the GPU and is short. */
        if (!holds(&gate->left, ticket))
            TRY(cuda_check(cudaStreamSynchronize(standby->last.stream), "finish work on the GPU",
                           error));
    }
    *runs = !holds(&gate->left, ticket);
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
                        size_t parameter_bytes, bool takes_turns, bool *is_made, fw_error *error)
{
    const bool repeats = is_repeat(standby, launch, parameter_bytes);
    *is_made = false;
    if (repeats && standby->turns_left > 0)
        TRY(open_gate(standby, is_made, error));

    const uint64_t now_ns = clock_now_ns();
    standby->is_expected = repeats && now_ns - standby->launched_ns < GATE_PATIENCE_NS;
    standby->launched_ns = now_ns;
    if (!repeats && launch->grid.x <= MOST_BLOCKS) {
        standby->last = *launch;
        standby->takes_turns = takes_turns;
        standby->last.parameter = memcpy(&standby->parameter, launch->parameter, parameter_bytes);
        standby->parameter_bytes = parameter_bytes;
        standby->unload_count = standby->device->unload_count;
    }
    return FW_OK;
}

void standby_launch_ahead(struct standby *standby, uint64_t next_mark)
{
    if (!standby->is_expected || standby->turns_left > 0)
        return;
    struct batch_header *header = &standby->parameter.header;
    header->gate = standby->gate;
    header->ticket = ++standby->ticket;
    header->mark = next_mark;
    header->turns = standby->takes_turns ? MOST_TURNS : 1;
    standby->is_expected = false;
    /* A failure that matters comes up again when the launch is asked for. */
    pthread_rwlock_rdlock(&standby->device->unload_lock);
    if (standby->unload_count == standby->device->unload_count &&
        cuda_make_launch(&standby->last) == cudaSuccess)
        standby->turns_left = header->turns;
    pthread_rwlock_unlock(&standby->device->unload_lock);
}
