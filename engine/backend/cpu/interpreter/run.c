#include "engine/backend/cpu/interpreter/run.h"

#include <stdlib.h>

#include "engine/backend/cpu/crew.h"

bool run_open(struct run *run, const struct kernel *kernel, void *const *buffers,
              const atomic_bool *stop)
{
    *run = (struct run){
        .kernel = kernel, .buffers = buffers, .stop = stop, .layout = layout_choose(kernel)};
    run->division = division_choose(kernel, &run->layout, crew_size());
    run->seats = calloc((size_t)run->division.threads, sizeof *run->seats);
    return run->seats;
}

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

void run_add_tables(const struct run *run)
{
    for (int seat = 1; shares_tables(run) && seat < run->division.threads; seat++)
        if (run->seats[seat].is_taken)
            add_tables(&run->seats[seat].machine);
}

struct machine *run_begin_part(struct run *run, int seat)
{
    struct machine *machine = &run->seats[seat].machine;
    if (!run->seats[seat].is_taken) {
        run->seats[seat].is_taken = true;
        if (!machine_init(machine, run->kernel, &run->layout, run->buffers, run->stop) ||
            (seat > 0 && shares_tables(run) && !copy_tables(machine)))
            run->lacks_memory = true;
    }
    return run->lacks_memory || machine->is_stopped ? NULL : machine;
}

bool run_end_part(struct run *run, int seat, int64_t part)
{
    struct seat *own = &run->seats[seat];
    if (own->machine.fault.check != 0 && own->fault.check == 0) {
        own->fault = own->machine.fault;
        own->faulty_turn = run->pass * run->division.parts + part;
    }
    return !own->machine.is_stopped;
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

void run_close(struct run *run)
{
    report_fault(run);
    for (int seat = 0; seat < run->division.threads; seat++)
        arena_free(&run->seats[seat].machine.arena);
    free(run->seats);
}
