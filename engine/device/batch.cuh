// Small runs share a launch, each with a row of the grid and arguments of its own. A run never
// learns of the others, so it gives the same bits as it does alone.
#pragma once

#include "batch_header.h"
#include "types.cuh"

template <class Arguments, int Runs> struct Batch {
    batch_header header;
    Arguments runs[Runs];

    // Every thread calls this before each turn. The grid is as wide as the longest run needs.
    DEVICE bool has_work(uint32 turn) const
    {
        if (!header.gate)
            return turn == 0 && blockIdx.x < header.blocks[blockIdx.y];
        const uint64 ticket = header.ticket + turn;
        return turn < header.turns &&
               sync_block_any(threadIdx.x == 0 &&
                              (blockIdx.x == 0 ? ask_host(ticket) : ask_first_block(ticket)));
    }

    DEVICE const Arguments &own() const
    {
        return runs[blockIdx.y];
    }

    DEVICE void end(uint32 turn) const
    {
        if (!header.signal)
            return;
        sync_block();
        if (threadIdx.x == 0 && is_last_block()) {
            fence_system();
            store_for_host(header.signal, header.mark + turn);
        }
    }

  private:
    DEVICE bool ask_host(uint64 ticket) const
    {
        const uint64 start_ns = clock_ns();
        uint64 order;
        do
            order = load_in_order(&header.gate->order);
        while (order < 2 * ticket && clock_ns() - start_ns < GATE_PATIENCE_NS);

        if (order < 2 * ticket) {
            store_for_host(&header.gate->leaving, ticket);
            fence_system();
            order = load_in_order(&header.gate->order);
            if (order <= 2 * ticket)
                store_for_host(&header.gate->left, ticket);
        }
        const bool runs = order > 2 * ticket;
        if (header.all_blocks > 1) {
            fence_device();
            post(&header.words->order, 2 * ticket + runs);
        }
        return runs;
    }

    DEVICE bool ask_first_block(uint64 ticket) const
    {
        uint64 order;
        while ((order = load_in_order(&header.words->order)) < 2 * ticket)
            keep_waiting();
        return order > 2 * ticket;
    }

    DEVICE bool is_last_block() const
    {
        if (header.all_blocks == 1)
            return true;
        fence_device();
        return arrive(&header.words->arrivals, header.all_blocks);
    }
};
