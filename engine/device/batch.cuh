// Small runs share a launch, each with a row of the grid and arguments of its own. A run never
// learns of the others, so it gives the same bits as it does alone.
#pragma once

#include "batch_header.h"
#include "types.cuh"

template <class Arguments, int Runs> struct Batch {
    batch_header header;
    Arguments runs[Runs];

    // The grid is as wide as the longest run needs.
    DEVICE bool has_work() const
    {
        return blockIdx.x < header.blocks[blockIdx.y];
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
        if (threadIdx.x == 0 && is_last_block())
            tell_host(header.signal, header.mark);
    }

  private:
    DEVICE bool is_last_block() const
    {
        if (header.all_blocks == 1)
            return true;
        fence_device();
        return arrive(header.arrivals, header.all_blocks);
    }
};
