/* Cuts a long step into launches. Where the cuts fall never shows in the result, so they may follow
 * the clock. From the first portion to the last, the step needs its workspace and counters to
 * itself.
 */
#pragma once

#include "engine/plan/plan.h"

/* Moves on to a portion of about this cost, or from a zeroed one to the first. Returns its cost. */
double portion_advance(struct portion *portion, const struct step *step, double cost);

static inline bool portion_is_first(const struct portion *portion)
{
    return portion->first_block == 0 && portion->pass == 0 && portion->first_turn == 0;
}

static inline bool portion_is_last(const struct portion *portion, const struct step *step)
{
    return !portion->pauses && portion->first_block + portion->blocks == step->blocks;
}

/* After step_bind. */
static inline void portion_bind(const struct portion *portion, const struct step *step,
                                void *arguments)
{
    memcpy((void **)arguments + step->place_count, portion, sizeof *portion);
}
