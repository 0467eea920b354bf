/* Runs a kernel's passes over its blocks, in parts that the crew may help with. Each thread has a
 * machine of its own. */
#include "engine/backend/cpu/interpreter.h"

#include <stdlib.h>

#include "engine/backend/cpu/crew.h"
#include "engine/backend/cpu/division.h"
#include "engine/backend/cpu/machine.h"

struct seat {
    struct machine machine;
    bool is_taken;
    struct plan_fault fault;
    int64_t faulty_turn; /* The earliest is reported, whichever thread had it. */
};

struct run {
    const struct kernel *kernel;
    void *const *buffers;
    const atomic_bool *stop;
    struct layout layout;
    struct division division;
    struct seat *seats; /* The first is the calling thread's. */
    atomic_bool lacks_memory;

    /* Where rows are cut. */
    int pass;
    char *saved; /* For each part, the results of all row reductions. */
    size_t saved_bytes;
};

/* Passes. */

/* How many passes end before a row reduction has its result; 0 for any other value. */
static int passes_to_reduce(const struct kernel *kernel, int id)
{
    const struct value *value = &kernel->values[id];
    return value->reduced & kernel->row.set ? value->pass : 0;
}

static void for_reductions_in_pass(struct machine *machine, int pass,
                                   void (*action)(struct machine *, int id))
{
    for (int id = 0; id < machine->kernel->value_count; id++)
        if (passes_to_reduce(machine->kernel, id) == pass + 1)
            action(machine, id);
}

static void run_pass(struct machine *machine, int pass, int64_t blocks)
{
    for_reductions_in_pass(machine, pass, reduction_begin);
    do {
        for_reductions_in_pass(machine, pass, reduction_feed);
        stores_write(machine, pass);
    } while (machine_advance(machine, &machine->kernel->row) && --blocks > 0);
    for_reductions_in_pass(machine, pass, reduction_end);
}

/* Seats. */

static bool shares_tables(const struct run *run)
{
    return run->division.pieces > 1 && kernel_tallies(run->kernel);
}

static bool copy_tables(struct machine *machine)
{
    const struct kernel *kernel = machine->kernel;
    for (int i = 0; i < kernel->store_count; i++) {
        machine->outlets[i].table =
            arena_alloc(&machine->arena, division_table_bytes(kernel, &kernel->stores[i]), 1);
        if (!machine->outlets[i].table)
            return false;
    }
    return true;
}

/* Tables hold integers, so it cannot show which thread took which terms. */
static void add_tables(const struct machine *machine)
{
    const struct kernel *kernel = machine->kernel;
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        const struct kernel_buffer *buffer = &kernel->buffers[store->buffer];
        void *table = machine->buffers[store->buffer];
        machine->loops->elements_of(buffer->dtype)
            ->apply(store->fold, table, table, machine->outlets[i].table, (size_t)buffer->count);
    }
}

/* Returns NULL if the run is to end. */
static struct machine *take_seat(struct run *run, int number)
{
    struct seat *seat = &run->seats[number];
    struct machine *machine = &seat->machine;
    if (!seat->is_taken) {
        seat->is_taken = true;
        if (!machine_init(machine, run->kernel, &run->layout, run->buffers, run->stop) ||
            (number > 0 && shares_tables(run) && !copy_tables(machine)))
            run->lacks_memory = true;
    }
    return run->lacks_memory || machine->is_stopped ? NULL : machine;
}

/* Returns whether to go on. */
static bool end_part(struct run *run, int number, int64_t part)
{
    struct seat *seat = &run->seats[number];
    if (seat->machine.fault.check != 0 && seat->fault.check == 0) {
        seat->fault = seat->machine.fault;
        seat->faulty_turn = run->pass * run->division.parts + part;
    }
    return !seat->machine.is_stopped;
}

static void report_fault(const struct run *run)
{
    const struct seat *first = NULL;
    for (const struct seat *seat = run->seats; seat < run->seats + run->division.threads; seat++)
        if (seat->fault.check != 0 && (!first || seat->faulty_turn < first->faulty_turn))
            first = seat;
    for (int i = 0; first && i < run->kernel->buffer_count; i++) {
        struct plan_fault *fault = run->buffers[i];
        if (run->kernel->buffers[i].place.kind == PLACE_FAULT && fault->check == 0)
            *fault = first->fault;
    }
}

/* Parts of whole rows. */

static bool run_rows(void *context, int seat, int64_t part)
{
    struct run *run = context;
    const struct kernel *kernel = run->kernel;
    struct machine *machine = take_seat(run, seat);
    if (!machine)
        return false;
    struct range blocks = division_share(run->division.kept_blocks, run->division.parts, part);
    machine_seek(machine, &kernel->kept, blocks.first);
    do {
        for (int pass = 0; pass < kernel->pass_count; pass++)
            run_pass(machine, pass, run->division.row_blocks);
        stores_write(machine, kernel->pass_count);
    } while (machine_advance(machine, &kernel->kept) && --blocks.count > 0);
    return end_part(run, seat, part);
}

/* Pieces of rows. After each pass, a row's results are joined in the place of its first piece. */

static char *saved_at(const struct run *run, int64_t part, int id)
{
    return run->saved + (size_t)part * run->saved_bytes + run->seats[0].machine.slots[id].saved_at;
}

/* Goes to a block of kept points, with the results of the passes so far. */
static void resume_row(const struct run *run, struct machine *machine, int64_t row)
{
    machine_seek(machine, &run->kernel->kept, row);
    for (int id = 0; id < run->kernel->value_count; id++) {
        const int passes = passes_to_reduce(run->kernel, id);
        if (passes > 0 && passes <= run->pass) {
            machine->slots[id].elements = saved_at(run, row * run->division.pieces, id);
            machine->slots[id].repeated_count = 0;
        }
    }
}

static bool run_piece(void *context, int seat, int64_t part)
{
    struct run *run = context;
    const int64_t pieces = run->division.pieces;
    struct machine *machine = take_seat(run, seat);
    if (!machine)
        return false;
    const struct range blocks = division_share(run->division.row_blocks, pieces, part % pieces);
    resume_row(run, machine, part / pieces);
    machine_seek(machine, &run->kernel->row, blocks.first);
    run_pass(machine, run->pass, blocks.count);
    for (int id = 0; id < run->kernel->value_count; id++)
        if (passes_to_reduce(run->kernel, id) == run->pass + 1)
            reduction_save(machine, id, saved_at(run, part, id));
    return end_part(run, seat, part);
}

static void join_pieces(const struct run *run, struct machine *machine)
{
    const int64_t pieces = run->division.pieces;
    for (int64_t row = 0; row < run->division.kept_blocks; row++) {
        machine_seek(machine, &run->kernel->kept, row);
        for (int id = 0; id < run->kernel->value_count; id++)
            if (passes_to_reduce(run->kernel, id) == run->pass + 1)
                reduction_join(machine, id, saved_at(run, row * pieces, id), run->saved_bytes,
                               pieces);
    }
}

static bool allocate_saved(struct run *run, struct machine *machine)
{
    for (int id = 0; id < run->kernel->value_count; id++) {
        machine->slots[id].saved_at = run->saved_bytes;
        if (passes_to_reduce(run->kernel, id) > 0)
            run->saved_bytes += reduction_saved_bytes(machine, id);
    }
    run->saved = arena_alloc(&machine->arena, (size_t)run->division.parts, run->saved_bytes);
    run->lacks_memory = !run->saved;
    return run->saved;
}

static bool run_cut_rows(struct run *run)
{
    const struct division *division = &run->division;
    struct machine *machine = take_seat(run, 0);
    if (!machine || !allocate_saved(run, machine))
        return false;
    for (; run->pass < run->kernel->pass_count; run->pass++) {
        if (!crew_run(run_piece, run, division->parts, division->threads))
            return false;
        join_pieces(run, machine);
    }
    for (int64_t row = 0; row < division->kept_blocks; row++) {
        resume_row(run, machine, row);
        stores_write(machine, run->kernel->pass_count);
    }
    for (int seat = 1; shares_tables(run) && seat < division->threads; seat++)
        if (run->seats[seat].is_taken)
            add_tables(&run->seats[seat].machine);
    return end_part(run, 0, 0);
}

fw_status interpreter_run(const struct step *step, const void *arguments, const atomic_bool *stop,
                          fw_error *error)
{
    struct run run = {.kernel = step->kernel, .buffers = arguments, .stop = stop};
    run.layout = layout_choose(run.kernel);
    run.division = division_choose(run.kernel, &run.layout, crew_size());
    run.seats = calloc((size_t)run.division.threads, sizeof *run.seats);
    if (!run.seats)
        return error_no_memory(error);

    const bool is_done = run.division.pieces > 1
                             ? run_cut_rows(&run)
                             : crew_run(run_rows, &run, run.division.parts, run.division.threads);
    report_fault(&run);
    for (int seat = 0; seat < run.division.threads; seat++)
        arena_free(&run.seats[seat].machine.arena);
    free(run.seats);

    if (run.lacks_memory)
        return error_no_memory(error);
    return is_done ? FW_OK : error_set(error, FW_CANCELLED, "the request was cancelled");
}
