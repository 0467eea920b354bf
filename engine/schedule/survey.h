/* The parts of scheduling: survey.c sizes a kernel up, vectors.c chooses its lanes, tiles.c and
 * teams.c its threads, sorts.c and tallies.c those of their own kernels, stages.c what goes through
 * shared memory, schedule.c its grid, prefetch.c what it asks for early, and portioning.c how a
 * long one is cut. */
#pragma once

#include "engine/schedule/schedule.h"

#define CACHE_LINE_BYTES 128
#define WORD_BYTES 4

/* What a thread may load of a tile. */
#define MOST_FETCHED_BYTES 128

/* Compile time follows the unrolled code's size. */
#define MOST_TILE_COST 2048
#define MOST_HELD_TILE_COST 8192

/* What the choices are made from. Bytes are for one element. */
struct survey {
    const struct kernel *kernel;
    const struct device_limits *limits;
    int block_threads;
    int most_lanes;
    int64_t element_cost;
    int64_t leading_bytes; /* In the access that matters most. */
    int64_t element_bytes; /* Loaded from tensors as large as the domain. */
    int64_t fresh_bytes;   /* With one load for each tensor: a stencil's others hit the cache. */
    int64_t fetched_bytes; /* From all tensors: what it takes in registers. */
    int64_t stored_bytes;
    int64_t buffered_bytes; /* Kept until the end of a tile, by scans and centered sums. */
    int64_t reducer_bytes;  /* Of the totals of all row reductions and scans. */
    int state_words;        /* Of the largest of those. */
    int64_t paired_bytes;   /* Of the totals of one pair. */
    int row_reductions;
    int scans;
    bool rounds_totals;  /* A row reduction is a float sum or product. */
    bool has_short_runs; /* Some large access is contiguous for too few bytes to make vectors of. */
    bool has_large_states; /* As a variance has. */
    bool only_computes;    /* Nothing as large as the domain is loaded or stored. */
    bool is_wide;
};

struct survey survey_take(const struct kernel *kernel, const struct device_limits *limits);

/* Whether the access varies along both spaces, as far as the kernel has them. */
bool survey_is_full(const struct kernel *kernel, const struct access *access);

/* Sets the schedule's lanes, and all else that says how they lie in memory. */
void vectors_choose(struct schedule *schedule, const struct survey *survey);

/* The same for kept lanes whose number is given. */
void vectors_lay_out(struct schedule *schedule, const struct survey *survey);

/* The most lanes that the registers have room for. */
int vectors_most(const struct schedule *schedule, const struct survey *survey);

/* Sets all of the schedule that describes one block. */
void tiles_choose(struct schedule *schedule, const struct survey *survey);

/* Stacks a settled tile with a thread for each column, if that keeps more of their windows in a
 * processor's cache. */
void tiles_stack(struct schedule *schedule, const struct kernel *kernel);

/* The same for a kernel that sorts, and for one that tallies. The latter also splits its rows. */
void sorts_form(struct schedule *schedule, const struct survey *survey);
void tallies_form(struct schedule *schedule, const struct survey *survey);

int64_t teams_row_vectors(const struct schedule *schedule, const struct kernel *kernel);
int64_t teams_tiles_along_kept(const struct schedule *schedule, const struct kernel *kernel);
int64_t teams_tiles_along_row(const struct schedule *schedule, const struct kernel *kernel);

/* How many blocks keep the device busy until near the end, and how many members fill it once. */
int64_t teams_wanted_blocks(const struct survey *survey);
int64_t teams_filling_members(const struct schedule *schedule, const struct survey *survey);

/* How many elements a thread should take of a tile. */
int64_t teams_usual_elements(const struct survey *survey);

/* Where rows are adjacent in memory, a block takes at least this many, to read whole lines. */
int teams_fewest(const struct schedule *schedule, const struct survey *survey);

/* Gives a row as many threads as it can keep busy within the limits, and may shorten `unroll`. */
void teams_form(struct schedule *schedule, const struct survey *survey, int64_t most_members,
                int most_threads);

/* Each stages what it can of a tile that is otherwise settled. The first tells whether it could. */
bool stages_choose_spans(struct schedule *schedule, const struct survey *survey);
void stages_choose_transposed(struct schedule *schedule, const struct survey *survey);
void stages_choose_paired(struct schedule *schedule, const struct survey *survey);

void prefetch_choose(struct schedule *schedule, const struct survey *survey);
void portioning_choose(struct schedule *schedule, const struct survey *survey);

/* Whether the load is one that a transposed kernel would stage. */
bool stages_crosses(const struct kernel *kernel, const struct access *access);
bool stages_can_transpose(const struct kernel *kernel); /* Whether there is one. */

static inline int64_t power_of_two_above(int64_t n)
{
    return n <= 1 ? 1 : INT64_C(2) << (63 - __builtin_clzll((uint64_t)n - 1));
}

/* The largest power of two up to `wanted`, within the bounds. */
static inline int fit(int64_t wanted, int lowest, int highest)
{
    const int64_t power = power_of_two_above(wanted + 1) / 2;
    return (int)MAX(MIN(power, highest), lowest);
}

/* What the largest block can keep in registers. */
static inline int64_t held_elements(const struct device_limits *limits)
{
    return (int64_t)limits->block_threads * limits->held_bytes_per_thread / WORD_BYTES;
}
