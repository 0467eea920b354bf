// Small runs share a launch, each with a row of the grid and arguments of its own. A run never
// learns of the others, so it gives the same bits as it does alone.
#pragma once

#include "batch_header.h"
#include "types.cuh"

template <class Arguments, int Runs> struct Batch {
    batch_header header;
    Arguments runs[Runs];

    // Every thread calls this first. The grid is as wide as the longest run needs.
    DEVICE bool has_work() const
    {
        if (!header.gate)
            return blockIdx.x < header.blocks[blockIdx.y];
        return sync_block_any(threadIdx.x == 0 &&
                              (blockIdx.x == 0 ? ask_host() : ask_first_block()));
    }

    DEVICE const Arguments &own() const
    {
        return runs[blockIdx.y];
    }

    // Every thread of a block that has work calls this last.
    DEVICE void end() const
    {
        if (!header.signal)
            return;
        sync_block();
        if (threadIdx.x == 0 && is_last_block()) {
            fence_system();
            store_for_host(header.signal, header.mark);
        }
    }

  private:
    DEVICE bool ask_host() const
    {
        const uint64 go = 2 * header.ticket + 1;
        const uint64 start_ns = clock_ns();
        uint64 order;
        do
            order = load_in_order(&header.gate->order);
        while ((order | 1) != go && clock_ns() - start_ns < GATE_PATIENCE_NS);

        if ((order | 1) != go) {
            store_for_host(&header.gate->leaving, header.ticket);
            fence_system();
            order = load_in_order(&header.gate->order);
            if (order != go)
                store_for_host(&header.gate->left, header.ticket);
        }
        if (header.all_blocks > 1) {
            fence_device();
            post(&header.words->order, order == go ? go : go - 1);
        }
        return order == go;
    }

    DEVICE bool ask_first_block() const
    {
        uint64 order;
        while ((order = load_in_order(&header.words->order)) / 2 != header.ticket)
            keep_waiting();
        return order % 2;
    }

    DEVICE bool is_last_block() const
    {
        if (header.all_blocks == 1)
            return true;
        fence_device();
        return arrive(&header.words->arrivals, header.all_blocks);
    }
};
