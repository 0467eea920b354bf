#include "engine/plan/portions.h"

/* A rest that is small beside the portion goes with it. */
#define MOST_STRETCH 1.25

static uint64_t take(double wanted, uint64_t unit, uint64_t left)
{
    const double units = MAX(wanted / (double)unit, 1);
    return units * MOST_STRETCH * (double)unit >= (double)left ? left : (uint64_t)units * unit;
}

double portion_advance(struct portion *portion, const struct step *step, double cost)
{
    const double block_cost = step->cost / step->blocks;
    if (!portion->pauses) {
        const uint32_t first = portion->first_block + portion->blocks;
        *portion = (struct portion){.first_block = first,
                                    .blocks = MIN(step->portions.blocks, step->blocks - first)};
    }
    if (step->portions.passes == 0) {
        portion->blocks = (uint32_t)take(cost / block_cost, step->portions.blocks,
                                         step->blocks - portion->first_block);
        return block_cost * portion->blocks;
    }

    const uint64_t turns = step->portions.turns;
    portion->pass += portion->end_turn == turns;
    portion->first_turn = portion->end_turn % turns;
    /* The last blocks may be fewer, but then leave processors idle. */
    const double turn_cost =
        block_cost * step->portions.blocks / step->portions.passes / (double)turns;
    portion->end_turn =
        portion->first_turn + take(cost / turn_cost, 1, turns - portion->first_turn);
    portion->pauses = portion->end_turn < turns || portion->pass + 1 < step->portions.passes;
    return turn_cost * (double)(portion->end_turn - portion->first_turn);
}
