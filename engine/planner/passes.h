/* The passes that make a plan, and the state that they hand on. planner.c has their order. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/plan/kernel.h"

/* One node at one set of coordinates. */
struct use {
    const struct node *node;
    const struct index *at;
    struct use *args[NODE_MAX_ARGS];
    bool is_load;      /* It comes from memory, and has no `args`. */
    int depth;         /* The longest chain of reductions, scans and sorts that waits for it. */
    bool is_expensive; /* The group computes it, or an operand of it, with a costly operation. */
    const struct index *index; /* A load's offset, or a reduction's position. */
    axis_set reduced;
    int value; /* Set by lowering. */
};

/* What one kernel needs in order to write an output or a temporary, or one part of a concatenation.
 */
struct group {
    const struct node *stored; /* What the whole target holds. */
    struct place target;
    struct domain domain;
    struct index offset; /* Within the target. */
    struct use **uses;   /* Users before their operands. The first is what it writes. */
    int use_count;
};

/* Whether keys say where it writes. That is only ever in a temporary, since an output may lie
 * across the bus. */
static inline bool group_scatters(const struct group *group)
{
    return (group->stored->kind == NODE_TALLY || group->stored->kind == NODE_SPREAD) &&
           group->target.kind == PLACE_WORKSPACE;
}

struct planner {
    struct plan *plan;
    const struct program *program;
    const struct device_limits *limits;
    const atomic_bool *stop;
    fw_error *error;
    struct arena scratch;

    struct graph graph;
    struct arena group_arena;
    struct group **groups; /* Users before the temporaries that they load. */
    size_t group_count;
    struct kernel **kernels; /* In the order to run them. */
    size_t kernel_count;
    size_t temporary_count; /* Each node has a number for one, and passes may add more. */
};

/* Fails if planning has been told to stop, or has outgrown PLAN_MAX_BUILD_BYTES. A pass that can
 * take long calls this for each group or kernel. */
fw_status planner_check(struct planner *planner);

/* Turns sums that would wait for a mean or a maximum of a long row into centered sums. */
fw_status center_sums(struct planner *planner);

/* Chooses which nodes reach memory, and gathers for each what is computed on the way there. */
fw_status fuse_nodes(struct planner *planner);

/* Turns each group into a kernel. */
fw_status lower_groups(struct planner *planner);

/* Joins independent kernels that read the same data. */
fw_status merge_siblings(struct planner *planner);

/* Maps the guest's axes to the host's, given a load of each from one buffer, or returns false. */
typedef bool merge_rule(struct import *import, const struct kernel *guest,
                        const struct index *guest_load, const struct index *host_load);

/* Tries the rule on all such loads. Returns the element size of one that it fits, or 0.
 */
size_t merge_align(struct import *import, const struct kernel *guest, merge_rule *rule);

/* Pairs `axes` off with all `candidates`, by their extents and their strides in the two loads. */
bool merge_pair_axes(struct import *import, axis_set axes, const struct index *guest_load,
                     axis_set candidates, const struct index *host_load);

/* Orders each kernel's axes as its data lies in memory, and joins those that are contiguous. */
fw_status arrange_axes(struct planner *planner);
void arrange_kernel(struct kernel *kernel, const struct device_limits *limits);

/* Parts of that. The first sets `paired_axes`. The second makes a lone reduction over all pairs,
 * such as a matrix product, serial, so that it can be paired. */
void pairs_find(struct kernel *kernel);
void pairs_turn_product(struct kernel *kernel, const struct device_limits *limits);

/* Lets reductions along the two axes of the same data read it once. */
fw_status share_margins(struct planner *planner);

/* Puts a kernel that writes zeros before each that tallies. */
fw_status clear_tables(struct planner *planner);

/* Gives each temporary an offset, sharing space between those that are never alive together. */
fw_status lay_out_workspace(struct planner *planner);

fw_status estimate_cost(struct planner *planner);

/* Makes a step of each kernel, with its schedule and its source. */
fw_status emit_steps(struct planner *planner);

/* The same kernel with plain reductions for its centered sums. NULL when out of memory. */
const struct kernel *spell_out_centered_sums(struct planner *planner, const struct kernel *kernel);

#define error_too_large(error) \
    error_set(error, FW_RESOURCE_EXHAUSTED, "the request needs more than 2^63 bytes of memory")
