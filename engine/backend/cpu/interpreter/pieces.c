/* Threads share long rows, one pass at a time. After each, the results of a row's pieces are joined
 * in order, in the place of its first piece. */
#include "engine/backend/cpu/crew.h"
#include "engine/backend/cpu/interpreter/run.h"

static char *saved_at(const struct run *run, int64_t part, int id)
{
    return run->saved + (size_t)part * run->saved_bytes + run->seats[0].machine.slots[id].saved_at;
}

/* Goes to a block of kept points, with the results of the passes so far. */
static void resume_row(const struct run *run, struct machine *machine, int64_t row)
{
    machine_seek(machine, &run->kernel->kept, row);
    for (int id = 0; id < run->kernel->value_count; id++) {
        const int passes = machine_passes_to_reduce(run->kernel, id);
        if (passes > 0 && passes <= run->pass) {
            machine->slots[id].elements = saved_at(run, row * run->division.pieces, id);
            machine->slots[id].repeated_count = 0;
        }
    }
}

/* Goes to the start of a part's piece, and returns how many blocks that has. */
static int64_t seek_piece(const struct run *run, struct machine *machine, int64_t part)
{
    const int64_t pieces = run->division.pieces;
    const struct range blocks = division_share(run->division.row_blocks, pieces, part % pieces);
    resume_row(run, machine, part / pieces);
    machine_seek(machine, &run->kernel->row, blocks.first);
    return blocks.count;
}

static int64_t *digits_of(const struct run *run, int64_t part)
{
    return (int64_t *)(run->saved + (size_t)part * run->saved_bytes);
}

static bool count_digits(void *context, int seat, int64_t part)
{
    struct run *run = context;
    struct machine *machine = run_begin_part(run, seat);
    if (!machine)
        return false;
    int64_t blocks = seek_piece(run, machine, part);
    do
        stores_count_digits(machine, digits_of(run, part));
    while (machine_advance(machine, &run->kernel->row) && --blocks > 0);
    return run_end_part(run, seat, part);
}

/* In a spread, a piece's keys with one digit follow those of the pieces before it. */
static bool place_digits(struct run *run)
{
    const struct division *division = &run->division;
    const int64_t radix = kernel_sorted_run(run->kernel);
    if (!crew_run(count_digits, run, division->parts, division->threads))
        return false;
    for (int64_t first = 0; first < division->parts; first += division->pieces) {
        int64_t next = 0;
        for (int64_t digit = 0; digit < radix; digit++) {
            for (int64_t part = first; part < first + division->pieces; part++) {
                const int64_t count = digits_of(run, part)[digit];
                digits_of(run, part)[digit] = next;
                next += count;
            }
        }
    }
    return true;
}

static bool run_piece(void *context, int seat, int64_t part)
{
    struct run *run = context;
    struct machine *machine = run_begin_part(run, seat);
    if (!machine)
        return false;
    if (kernel_spreads(run->kernel))
        machine->slots[run->kernel->stores[0].value].companion = digits_of(run, part);
    machine_run_pass(machine, run->pass, seek_piece(run, machine, part));
    for (int id = 0; id < run->kernel->value_count; id++)
        if (machine_passes_to_reduce(run->kernel, id) == run->pass + 1)
            reduction_save(machine, id, saved_at(run, part, id));
    return run_end_part(run, seat, part);
}

static void join_pieces(const struct run *run, struct machine *machine)
{
    const int64_t pieces = run->division.pieces;
    for (int64_t row = 0; row < run->division.kept_blocks; row++) {
        machine_seek(machine, &run->kernel->kept, row);
        for (int id = 0; id < run->kernel->value_count; id++)
            if (machine_passes_to_reduce(run->kernel, id) == run->pass + 1)
                reduction_join(machine, id, saved_at(run, row * pieces, id), run->saved_bytes,
                               pieces);
    }
}

static bool allocate_saved(struct run *run, struct machine *machine)
{
    for (int id = 0; id < run->kernel->value_count; id++) {
        machine->slots[id].saved_at = run->saved_bytes;
        if (machine_passes_to_reduce(run->kernel, id) > 0)
            run->saved_bytes += reduction_saved_bytes(machine, id);
    }
    if (kernel_spreads(run->kernel))
        run->saved_bytes = (size_t)kernel_sorted_run(run->kernel) * sizeof(int64_t);
    run->saved = arena_alloc(&machine->arena, (size_t)run->division.parts, run->saved_bytes);
    run->lacks_memory = !run->saved;
    return run->saved;
}

bool pieces_run(struct run *run)
{
    const struct division *division = &run->division;
    struct machine *machine = run_begin_part(run, 0);
    if (!machine || !allocate_saved(run, machine))
        return false;
    if (kernel_spreads(run->kernel) && !place_digits(run))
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
    run_add_tables(run);
    return run_end_part(run, 0, 0);
}
