/* A schedule says how a kernel's two spaces are spread over the GPU:
 *
 *     kept = blocks x teams in a block                          [x lanes]
 *     row  = loop x splits (blocks) x unroll x members of a team [x lanes]
 *
 * Lanes are the elements that a thread takes at a step, in one instruction where they are adjacent.
 * A tile is what a block takes in one turn of the loop. Only the fields from `bundle` on follow
 * exact sizes, and they are passed as arguments, so that shapes of one class share a compiled
 * kernel. */
#pragma once

#include "engine/plan/kernel.h"

#define SCHEDULE_MOST_STAGES 8
#define SCHEDULE_MOST_PREFETCHES 4

/* Up to this length, the loop over a paired axis is written out in full. */
#define SCHEDULE_UNROLLED_PAIRS 8

/* Up to this one, the sums of its tiles are added without compensation. */
#define SCHEDULE_PLAIN_PAIRS 256

/* An access that goes through shared memory, because threads want it in another order.
 */
struct stage {
    enum stage_kind {
        STAGE_SPAN,  /* The tile covers one stretch of the buffer. */
        STAGE_PANEL, /* It covers a run for each point of the row, or of a paired axis. */
    } kind;
    int buffer;
    const struct index *index;
    bool is_store;
    int length;      /* Of a span, at most; or of a panel's line. */
    int kept_stride; /* In a span, from one kept point to the next; 0 if that varies. */
    int lines;       /* Of a panel. */
    int padding;     /* After each line. */
};

/* Block 0 asks the cache for the bytes from `first_byte` on, and each block for the next share. */
struct prefetch {
    int buffer;
    int64_t first_byte;
    int64_t end_byte;
    int64_t share_in_256ths;
};

/* A tally's cells in shared memory, as engine/device/tally.cuh has them. */
struct cells {
    int window;  /* How many of each key's entries have cells; 0 if only some keys have any. */
    int columns; /* With a window. */
    int count;   /* Without. */
    int first_word;
};

struct schedule {
    bool is_columns; /* Neighbouring threads and lanes have different rows. */
    int teams;
    int members;
    int cluster_blocks; /* A team that is too large for one block spans this many. */
    int strip_teams;    /* Neighbours that fold a strip together, if the kernel has strips. */
    int unroll;
    int fewest_resident; /* Blocks that must fit on a processor; 0 leaves it to the compiler. */

    int lanes;
    enum lane_layout {
        LANES_IN_AXIS,     /* Adjacent, within the innermost axis. */
        LANES_ACROSS_AXES, /* Adjacent in the whole space. */
        LANES_INTERLEAVED, /* Kept points, `strip_teams` or else `teams` apart. */
    } layout;
    bool is_ragged;                /* Some lanes of a vector may not exist. */
    bool mostly_has_whole_vectors; /* Of small elements, so a branch on it pays. */

    /* If set, tiles start at multiples of `alignment` in this index, and so before the row does. */
    const struct index *aligned_in;
    int alignment;

    struct stage stages[SCHEDULE_MOST_STAGES];
    int stage_count;
    struct cells cells[KERNEL_MOST_TALLIES]; /* For each store, if they are tallies. */

    bool has_one_tile; /* For each block: it covers the row, or the row has a block for each. */
    bool fills_tile;   /* The row is exactly one tile long, so no step needs a guard. */
    bool may_split;    /* Several blocks may share a row. */
    bool splits_are_adjacent; /* They follow each other in the grid, as their data does. */
    bool is_stacked;          /* Each warp of a block has the same columns, in another bundle. */
    bool is_wide;             /* Indexes take 64 bits. */
    int state_words;          /* Of the largest reducer along the row. */

    /* The loop in which a block can stop, to go on in the next portion. */
    enum pauses {
        PAUSES_NEVER,
        PAUSES_IN_ROW,
        PAUSES_IN_PAIRS,
    } pauses;
    int paused_words; /* What each thread may keep meanwhile. */

    /* If not 0, each `bundle` kept points take up `bundle_room` places in the grid. */
    int64_t bundle;
    int64_t bundle_room;
    int64_t row_room; /* If not 0, the row's innermost axis is padded to this, for whole vectors. */
    int64_t kept_blocks;
    int64_t splits;
    struct prefetch prefetches[SCHEDULE_MOST_PREFETCHES];
    int prefetch_count;
    int shared_bytes;    /* For all the cells. */
    size_t ledger_bytes; /* For the scans of blocks that share a row. */
    size_t
        counters_at; /* Unless 0, in the ledger: a scan can have more blocks than PLAN_COUNTERS. */
    size_t partials_bytes; /* For their totals. */

    double cost; /* These three are as in struct step. */
    int64_t portion_blocks;
    int64_t turns;
};

fw_status schedule_choose(struct schedule *schedule, const struct kernel *kernel,
                          const struct device_limits *limits, fw_error *error);

static inline const struct space *schedule_lane_space(const struct schedule *schedule,
                                                      const struct kernel *kernel)
{
    return schedule->is_columns ? &kernel->kept : &kernel->row;
}

static inline int schedule_kept_lanes(const struct schedule *schedule)
{
    return schedule->is_columns ? schedule->lanes : 1;
}

static inline int schedule_row_lanes(const struct schedule *schedule)
{
    return schedule->is_columns ? 1 : schedule->lanes;
}

/* A tile's sizes. */

static inline int schedule_kept_tile(const struct schedule *schedule)
{
    return schedule->teams * schedule_kept_lanes(schedule);
}

static inline int schedule_row_tile(const struct schedule *schedule)
{
    return schedule->members * schedule->unroll * schedule_row_lanes(schedule);
}

/* How many stacked blocks lie side by side. */
static inline int64_t schedule_stacks_across(const struct schedule *schedule)
{
    return schedule->bundle_room / WARP_THREADS / schedule->lanes;
}

/* The row's length, with any padding. */
static inline int64_t schedule_row_places(const struct schedule *schedule,
                                          const struct kernel *kernel)
{
    const struct space *row = &kernel->row;
    if (!schedule->row_room)
        return row->points;
    return row->points / innermost_extent(kernel, row) * schedule->row_room;
}

/* Whether the row stays in registers between passes. */
static inline bool schedule_holds_row(const struct schedule *schedule)
{
    return schedule->has_one_tile && !schedule->may_split;
}

/* How often the row is read. */
static inline int schedule_sweeps(const struct schedule *schedule, const struct kernel *kernel)
{
    return schedule->has_one_tile ? 1 : MAX(kernel->pass_count, 1);
}

static inline int64_t schedule_blocks(const struct schedule *schedule)
{
    return schedule->kept_blocks * schedule->splits * schedule->cluster_blocks;
}

/* The scratch memory holds the ledger, the partial totals, and then what paused threads keep. */

static inline size_t schedule_paused_at(const struct schedule *schedule)
{
    return ROUND_UP(schedule->ledger_bytes + schedule->partials_bytes, PLAN_BUFFER_ALIGNMENT);
}

static inline size_t schedule_scratch_bytes(const struct schedule *schedule)
{
    const int64_t threads = schedule->portion_blocks * schedule->teams * schedule->members;
    return schedule_paused_at(schedule) +
           (size_t)(threads * schedule->paused_words) * sizeof(uint32_t);
}

/* How a kernel would fare that passes over its rows several times, and so cannot split them. */
enum row_fit {
    ROW_HELD_EASILY, /* By a part of a processor, so that others load while it computes. */
    ROW_HELD,
    ROW_READ_AGAIN,
    ROW_NEEDS_SPLITTING, /* Too few rows to keep the device busy. */
};

enum row_fit schedule_fit(const struct device_limits *limits, double rows, double row_length,
                          bool row_is_contiguous);

/* The threads of a block that sorts, each of which counts one digit if it spreads; and the longest
 * row that it holds. */
int schedule_sort_threads(const struct device_limits *limits);
int64_t schedule_sorted_run(const struct device_limits *limits);

/* The size of the largest key that the kernel sorts. */
int sorts_widest_bytes(const struct kernel *kernel);

/* How many words of shared memory a block has for the cells of tallies. */
int64_t schedule_table_words(const struct device_limits *limits);

/* Whether a tally keeps the terms of a tile, to add them first if all have one key. */
bool schedule_keeps_terms(const struct kernel *kernel, const struct store *store);

/* Whether one kernel can take the tallies of both, with none the slower for it. */
bool schedule_tallies_together(const struct kernel *a, const struct kernel *b,
                               const struct device_limits *limits);

/* How the lanes of an access that is not staged move. */
enum lane_pattern {
    LANES_SAME,
    LANES_ALIGNED,  /* As one vector. */
    LANES_SHIFTED,  /* As the aligned pieces that they lie across; only loads do. */
    LANES_REVERSED, /* The same, last lane first. */
    LANES_SCATTERED,
};

enum lane_pattern schedule_pattern(const struct schedule *schedule, const struct kernel *kernel,
                                   const struct access *access);

/* NULL if the access is not staged. */
const struct stage *schedule_stage(const struct schedule *schedule, int buffer,
                                   const struct index *index);

/* How many coordinates of a paired axis its panels hold. */
int schedule_paired_depth(const struct schedule *schedule, const struct kernel *kernel, int axis);

/* Whether a serial reduction is short enough to have its length written into the source. */
bool schedule_unrolls(const struct kernel *kernel, axis_set reduced);

/* Appends one line for people, with no newline. */
void schedule_print(const struct schedule *schedule, const struct kernel *kernel,
                    struct buffer *out);
