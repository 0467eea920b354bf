/* The parts of the emitter. emit.c makes a step of what body.c lays out with the others'
 * statements. In the source, `u` counts a tile's unrolled steps and `lane` a thread's elements at
 * one step. */
#pragma once

#include "engine/codegen/writer.h"
#include "engine/schedule/schedule.h"

struct emitter {
    const struct kernel *kernel;
    const struct schedule *schedule;
    struct writer out;
    bool is_in_lanes;
    bool has_whole_tile;   /* In the branch being written, every step lies within the row. */
    bool has_whole_vector; /* The same for every lane. */
    int pass;              /* The one being written. */
    int cluster_turns;
    int divided; /* The value that is divided for all lanes ahead of this sweep's loop; or 0. */

    /* For each derived axis, the depth of the open block that declares its coordinate, or 0. */
    int declared_at[DOMAIN_MAX_AXES];

    struct value_note {
        bool is_needed;      /* In the pass being written. */
        bool is_in_sweep;    /* In the sweep over the tile being written. */
        bool is_held;        /* A later pass reuses it. */
        bool is_denominator; /* Of so many elements that its reciprocal is worth keeping. */
        int computed_in;     /* The first pass that needs it, counting from 1. */
    } * notes;
};

/* Shorthands; the functions that use them call their emitter `e`. */
#define LINE(...) writer_line(&e->out, __VA_ARGS__)
#define OPEN(...) writer_open(&e->out, __VA_ARGS__)
#define TEXT(...) writer_format(&e->out, __VA_ARGS__)
#define EACH_VALUE(id) for (int id = 0; (id) < e->kernel->value_count; (id)++)
#define EACH_STORE(store)                               \
    for (const struct store *store = e->kernel->stores; \
         (store) < e->kernel->stores + e->kernel->store_count; (store)++)

/* sweeps.c: what is computed when. */

/* The pass of the stores that come after the last one. */
#define AFTER_PASSES (-1)
#define NO_SCAN (-1)

int pass_of(const struct emitter *e, const struct store *store);
bool reduces_in(const struct emitter *e, int id, int pass);
bool has_reducer_in_pass(const struct emitter *e, int id); /* Scans have one too. */

/* Sets the notes that hold for the whole kernel. */
void mark_kernel(struct emitter *e);

/* Sets `is_needed` for the values along the row that the pass computes. */
void mark_pass(struct emitter *e, int pass);

/* A scan or a sort needs the whole team, so a tile is swept once for the terms of each and once
 * more for the rest. This sets `is_in_sweep` for the needed values that one sweep computes. */
void mark_sweep(struct emitter *e, int scan);

/* Whether the last sweep is so light that testing each lane would be much of its work. */
bool should_spare_masks(struct emitter *e);

/* The same for each step, in a loop over tiles that are staged. */
bool should_spare_guards(const struct emitter *e);

/* positions.c: which elements a thread has. */

/* Closes a block, forgetting the coordinates that it declared. */
void emit_close(struct emitter *e);

/* The block's number in the whole grid. */
const char *grid_place_text(const struct emitter *e);

/* Declares `block` and `split`, and the thread's first row, `kept`. */
void emit_position(struct emitter *e);

/* Declares `head`, how far into its first tile the row starts, if the schedule realigns. */
void emit_head(struct emitter *e);

/* Declares `start`, and loops over the block's tiles if it has several. */
void emit_open_tiles(struct emitter *e);
void emit_close_tiles(struct emitter *e);

/* A loop over the steps of a tile that lie within the row; it declares `row`. */
void emit_open_steps(struct emitter *e);
void emit_close_steps(struct emitter *e);

/* The same for loads, where a step past the end repeats the row's first. With a branch around each,
 * the compiler would move the first use in with it, and the next load would wait. */
void emit_open_all_steps(struct emitter *e);

/* A loop over the lanes; nothing with one lane. */
void emit_open_bare_lanes(struct emitter *e); /* Without their coordinates. */
void emit_open_lanes(struct emitter *e);
void emit_open_kept_lanes(struct emitter *e); /* Only if the lanes are rows. */
void emit_close_lanes(struct emitter *e);

/* Conditions, each NULL where it always holds: that the lane at hand exists; the same only for
 * lanes along the row; and that the element is the thread's to store. */
const char *lane_exists(const struct emitter *e);
const char *row_lane_exists(const struct emitter *e);
const char *element_exists(struct emitter *e);
void emit_if(struct emitter *e, const char *condition, const char *statement);

/* Whether each warp takes one stretch of a tile, as scans need. */
bool has_scanner(const struct emitter *e);

/* Where a step lies in the tile, in vectors; how far apart steps are; and kept lanes.
 */
const char *step_place(struct emitter *e, const char *u);
const char *step_distance(const struct emitter *e);
const char *kept_lane_step(const struct emitter *e);

/* The element at hand among those that a thread has of one row in a tile, and how many those are.
 */
const char *slot_text(const struct emitter *e);
const char *slot_count_text(const struct emitter *e);

/* Declares the coordinates of a space from the flat position. */
void emit_coordinates(struct emitter *e, const struct space *space);
const char *index_text(struct emitter *e, const struct index *index);
const char *serial_size_text(struct emitter *e, int axis);

/* values.c */

/* Whether the value is a load that a tile fetches before it computes. */
bool is_fetched(const struct emitter *e, const struct value *value);

/* Whether a value that is computed once for a row differs between lanes. */
bool differs_by_lane(const struct emitter *e, const struct value *value);

const char *variable_text(struct emitter *e, int id);
const char *value_text(struct emitter *e, int id);

/* Declares each check, before any value. */
void emit_checks(struct emitter *e);

/* Declares the array that a value lives in, if it is one that outlasts its block. */
void emit_declaration(struct emitter *e, int id);
void emit_value(struct emitter *e, int id);

/* Computes the sweep's last division by a kept denominator, for all lanes at once. */
void emit_division_ahead(struct emitter *e);

/* accesses.c: loads and stores. */

/* The C type of a dtype's elements in memory. */
const char *stored_type(fw_dtype dtype);

/* How a fetched load's lanes move. */
enum lane_pattern fetch_pattern(const struct emitter *e, const struct value *load);
const char *fetched_text(struct emitter *e, int id);

/* Any other load, or a gather. */
const char *load_text(struct emitter *e, const struct value *load);

/* Declares and fetches the loads that the pass needs. */
void emit_fetches(struct emitter *e);

void emit_prefetches(struct emitter *e);

/* A store in three parts: before the lane loop, within it, and after it. */
void emit_store_begin(struct emitter *e, const struct store *store);
void emit_store_lane(struct emitter *e, const struct store *store);
void emit_store_end(struct emitter *e, const struct store *store);

/* Before and after the sweep that stores. */
void emit_strip_begin(struct emitter *e, const struct store *store);
void emit_strip_end(struct emitter *e, const struct store *store);

/* staging.c: shared memory. */

/* Declares each stage, and fills those that are the same for every tile. */
void emit_stages(struct emitter *e);

/* At the start of a tile, and at its end. */
void emit_staged_loads(struct emitter *e);
void emit_staged_stores(struct emitter *e);

/* Fills the panels of a paired axis, from the coordinate `first` on. */
void emit_paired_loads(struct emitter *e, int axis, const char *first);

/* The element at hand. */
const char *staged_text(struct emitter *e, const struct stage *stage);

/* reductions.c: reductions and scans. */

const char *strip_type(struct emitter *e, const struct store *store);
const char *reducer_name(struct emitter *e, int id);
void emit_reducer(struct emitter *e, int id);
void emit_term(struct emitter *e, int id);

/* Before the loop that pauses, and after it. The first names the range of it that is due. */
const char *emit_resume(struct emitter *e, const char *size, const char *stride);
void emit_pause(struct emitter *e);

/* These are for all row reductions of the pass. */
void emit_end_of_tile(struct emitter *e);
void emit_totals(struct emitter *e);

/* Whether blocks may have to combine their totals. */
bool blocks_meet(const struct emitter *e);

/* The loop of a serial reduction: for one element, or for all pairs of a tile. */
void emit_serial_loop(struct emitter *e, int id);
void emit_paired_loop(struct emitter *e, int id);

/* A scan in three parts: its array is cleared, takes each term, and is scanned. */
void emit_scan_begin(struct emitter *e, int id);
void emit_scan_term(struct emitter *e, int id);
void emit_scan(struct emitter *e, int id);

/* keyed.c: sorts and tallies. */

/* A sort or a spread has the same three parts as a scan, and a merge only one. */
void emit_sort(struct emitter *e, int id);
void emit_merge(struct emitter *e, int id);

/* A tally: before the tiles, for each element, at the end of each tile, and after the last. */
void emit_tally_begin(struct emitter *e, const struct store *store);
void emit_tally_term(struct emitter *e, const struct store *store);
void emit_tally_end_of_tile(struct emitter *e, const struct store *store);
void emit_tally_end(struct emitter *e, const struct store *store);

/* body.c */

void emit_body(struct emitter *e);
