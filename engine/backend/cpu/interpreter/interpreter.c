#include "engine/backend/cpu/interpreter/interpreter.h"

#include "engine/backend/cpu/crew.h"
#include "engine/backend/cpu/interpreter/run.h"

static bool run_rows(void *context, int seat, int64_t part)
{
    struct run *run = context;
    const struct kernel *kernel = run->kernel;
    struct machine *machine = run_begin_part(run, seat);
    if (!machine)
        return false;
    struct range blocks = division_share(run->division.kept_blocks, run->division.parts, part);
    machine_seek(machine, &kernel->kept, blocks.first);
    do {
        for (int pass = 0; pass < kernel->pass_count; pass++)
            machine_run_pass(machine, pass, run->division.row_blocks);
        stores_write(machine, kernel->pass_count);
    } while (machine_advance(machine, &kernel->kept) && --blocks.count > 0);
    return run_end_part(run, seat, part);
}

fw_status interpreter_run(const struct step *step, const void *arguments, const atomic_bool *stop,
                          fw_error *error)
{
    struct run run;
    if (!run_open(&run, step->kernel, arguments, stop))
        return error_no_memory(error);
    const bool is_done = run.division.pieces > 1
                             ? pieces_run(&run)
                             : crew_run(run_rows, &run, run.division.parts, run.division.threads);
    run_close(&run);

    if (run.lacks_memory)
        return error_no_memory(error);
    return is_done ? FW_OK : error_set(error, FW_CANCELLED, "the request was cancelled");
}
