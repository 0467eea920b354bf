/* The parts of fusion: fuse.c chooses targets, group.c gathers what each needs, folds.c decides
 * whether a reduction or a scan can join, and repeats.c whether a broadcast should. */
#pragma once

#include "engine/planner/passes.h"
#include "engine/schedule/schedule.h"

struct node_facts {
    bool is_cut;      /* It is written to memory, and loaded by whatever uses it. */
    bool is_loaded;   /* By some group of this round. */
    bool is_repeated; /* It is to be cut, or a broadcast would repeat its work. */
    int users;
    int64_t largest_source; /* The most elements in any input, scan or sort that it is made from. */
};

struct fuser {
    struct planner *planner;
    struct arena *arena;
    struct node_facts *facts; /* By node id. */
    bool has_cuts;

    struct group *group;
    int expanded_count; /* Uses before this one have their operands. */
    int cost;

    /* What has the group's row. Reductions may share it with scans or with sorts, but not both. */
    enum row_use {
        ROW_REDUCED,
        ROW_SCANNED,
        ROW_SORTED,
        ROW_TAKEN, /* By a tally, or by a sort that spans blocks, which share it with nothing. */
    } row_use;
};

/* By node id, with nothing cut yet. NULL when out of memory. */
struct node_facts *fuser_gather_facts(struct planner *planner);

/* Whether the node is cut, and `target` is not the temporary that holds it. */
static inline bool fuser_must_load(const struct fuser *fuser, const struct node *node,
                                   struct place target)
{
    return fuser->facts[node->id].is_cut &&
           (target.kind != PLACE_WORKSPACE || target.at != node->id);
}

static inline bool node_takes_tile(const struct node *node)
{
    return node->kind == NODE_SCAN || node->kind == NODE_SORT || node->kind == NODE_MERGE;
}

/* Where a node lies within a target. */
struct piece {
    const struct node *node;
    int64_t start;
};

/* Fills `fuser->group`, whose target has these strides. */
void group_gather(struct fuser *fuser, struct piece piece, const int64_t *strides);

/* How many elements make one result of a reduction. */
int64_t folds_length(const struct node *reduction);

/* Whether it reduces the last axis, leaving aside those of size 1. */
bool folds_is_contiguous(const struct node *reduction);

/* How that many `rows` of the reduction would fare in a kernel that passes over them again. */
enum row_fit folds_fit(const struct device_limits *limits, double rows,
                       const struct node *reduction);

/* The axes that a reduction runs along in the group, or none if it must be cut. */
axis_set folds_place_reduction(struct fuser *fuser, const struct use *use);

/* Makes the axis of a scan, a sort or a merge the group's row. False if it must be cut. */
bool folds_place_in_order(struct fuser *fuser, const struct use *use);

/* Sets `is_repeated` for nodes of a finished group. */
void repeats_mark(struct fuser *fuser, const struct group *group);
