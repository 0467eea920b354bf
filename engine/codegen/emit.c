/* Makes a step of a scheduled kernel: its source, its arguments and its launch. */
#include "engine/codegen/emit.h"

#include "engine/codegen/emitter.h"

/* Beyond the kernel's buffers: the ledger, the partial totals, the counters and the paused. */
#define MOST_SCRATCH_PLACES 4

static bool is_stored(const struct emitter *e, int buffer)
{
    if (e->kernel->buffers[buffer].place.kind == PLACE_FAULT)
        return true;
    EACH_STORE(store)
        if (store->buffer == buffer)
            return true;
    return false;
}

/* Returns how many places there are. */
static size_t emit_pointers(struct emitter *e, struct place *places, size_t scratch_at)
{
    const struct kernel *kernel = e->kernel;
    size_t count = 0;
    for (int i = 0; i < kernel->buffer_count; i++) {
        const char *type =
            TEXT("%s%s", is_stored(e, i) ? "" : "const ", stored_type(kernel->buffers[i].dtype));
        writer_pointer(&e->out, type, kernel_buffer_name(kernel, i).text);
        places[count++] = kernel->buffers[i].place;
    }
    if (e->schedule->ledger_bytes > 0) {
        writer_pointer(&e->out, "uint64", "ledger");
        places[count++] = (struct place){PLACE_WORKSPACE, scratch_at};
    }
    if (blocks_meet(e)) {
        writer_pointer(&e->out, "uint32", "partials");
        places[count++] = (struct place){PLACE_WORKSPACE, scratch_at + e->schedule->ledger_bytes};
        writer_pointer(&e->out, "uint32", "counters");
        places[count++] =
            e->schedule->counters_at > 0
                ? (struct place){PLACE_WORKSPACE, scratch_at + e->schedule->counters_at}
                : (struct place){PLACE_COUNTERS, 0};
    }
    if (e->schedule->pauses) {
        writer_pointer(&e->out, "uint32", "paused");
        places[count++] =
            (struct place){PLACE_WORKSPACE, scratch_at + schedule_paused_at(e->schedule)};
    }
    return count;
}

static bool has_sorter(const struct emitter *e)
{
    return kernel_has(e->kernel, VALUE_SORT) || kernel_has(e->kernel, VALUE_MERGE);
}

static void print_includes(const struct emitter *e, const struct step *step, struct buffer *source)
{
    bool has_denominator = false;
    EACH_VALUE(id)
        has_denominator |= e->notes[id].is_denominator;
    const struct {
        const char *name;
        bool is_used;
    } headers[] = {
        {"kernel", true},
        {"batch", step->batch_runs > 0},
        {"centered", kernel_has(e->kernel, VALUE_CENTERED_SUM)},
        {"division", has_denominator},
        {"meeting", blocks_meet(e)},
        {"pause", e->schedule->pauses},
        {"scan", kernel_has(e->kernel, VALUE_SCAN)},
        {"sort", has_sorter(e)},
        {"spread", kernel_spreads(e->kernel)},
        {"staging", e->schedule->stage_count > 0},
        {"tally", kernel_tallies(e->kernel)},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i].is_used)
            buffer_printf(source, "#include \"%s.cuh\"\n", headers[i].name);
    buffer_printf(source, "\n");
}

static void print_constants(const struct schedule *schedule, struct buffer *source)
{
    const struct {
        const char *name;
        int value;
        bool is_used;
    } constants[] = {
        {"TEAMS", schedule->teams, true},
        {"MEMBERS", schedule->members, true},
        {"STRIP_TEAMS", schedule->strip_teams, schedule->strip_teams > 0},
        {"BLOCKS", schedule->cluster_blocks, schedule->cluster_blocks > 1},
        {"FEWEST_RESIDENT", schedule->fewest_resident, schedule->cluster_blocks == 1},
        {"STEPS", schedule->unroll, true},
        {"LANES", schedule->lanes, schedule->lanes > 1},
        {"ALIGNMENT", schedule->alignment, schedule->aligned_in},
        {"ROWS", schedule_kept_lanes(schedule), true},
        {"KEPT_TILE", schedule_kept_tile(schedule), true},
        {"TILE", schedule_row_tile(schedule), true},
        {"STATE_WORDS", schedule->state_words, true},
        {"PAUSED_WORDS", schedule->paused_words, schedule->pauses},
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (constants[i].is_used)
            buffer_printf(source, "constexpr int %s = %d;\n", constants[i].name,
                          constants[i].value);
}

static void print_functions(const struct emitter *e, const struct step *step, struct buffer *source)
{
    const char *head = step->cluster_blocks > 1
                           ? "CLUSTER_KERNEL(BLOCKS, MEMBERS / BLOCKS) " PLAN_KERNEL_NAME
                           : "KERNEL(TEAMS * MEMBERS, FEWEST_RESIDENT) " PLAN_KERNEL_NAME;
    if (step->batch_runs == 0) {
        buffer_printf(source, "%s(KERNEL_ARGUMENT Arguments args)\n{\n%s}\n", head,
                      e->out.body.bytes);
        return;
    }
    buffer_printf(source, "DEVICE void run(const Arguments &args)\n{\n%s}\n\n", e->out.body.bytes);
    buffer_printf(source,
                  "%s(KERNEL_ARGUMENT Batch<Arguments, %u> batch)\n"
                  "{\n"
                  "    for (uint32 turn = 0; batch.has_work(turn); turn++) {\n"
                  "        run(batch.own());\n"
                  "        batch.end(turn);\n"
                  "    }\n"
                  "}\n",
                  head, step->batch_runs);
}

static void assemble(const struct emitter *e, const struct step *step, struct buffer *source)
{
    const struct schedule *schedule = e->schedule;
    const bool is_cluster = schedule->cluster_blocks > 1;
    kernel_print(e->kernel, "// ", source);
    print_includes(e, step, source);
    print_constants(schedule, source);
    buffer_printf(source, "\nusing Index = %s;\n", schedule->is_wide ? "uint64" : "uint32");
    if (is_cluster)
        buffer_printf(source, "using Threads = Cluster<BLOCKS, MEMBERS, STATE_WORDS>;\n");
    else
        buffer_printf(source, "using Threads = Block<TEAMS, MEMBERS, %s, ROWS * STATE_WORDS>;\n",
                      schedule->is_columns ? "NEIGHBOURS_HAVE_ADJACENT_ROWS"
                                           : "NEIGHBOURS_SHARE_A_ROW");
    if (has_scanner(e))
        buffer_printf(source, "using Scanner = Scan<Threads, STEPS, ROWS, %s>;\n",
                      schedule_row_lanes(schedule) > 1 ? "LANES" : "1");
    if (has_sorter(e))
        buffer_printf(source, "using Sorter = Sort<Threads, STEPS, %s, uint%d>;\n",
                      schedule->lanes > 1 ? "LANES" : "1", 8 * sorts_widest_bytes(e->kernel));
    buffer_printf(source, "\nstruct Arguments {\n%s};\n\n", e->out.members.bytes);
    print_functions(e, step, source);
}

/* Moves a buffer's bytes, and a NUL, into the arena. */
static const char *keep(struct buffer *buffer, struct arena *arena)
{
    const char *kept =
        buffer->failed ? NULL : arena_copy(arena, buffer->bytes, buffer->size + 1, 1);
    buffer_free(buffer);
    return kept;
}

static bool write_step(struct emitter *e, struct step *step, struct emit_options options,
                       struct arena *arena)
{
    struct place *places =
        ARENA_NEW(arena, struct place, (size_t)e->kernel->buffer_count + MOST_SCRATCH_PLACES);
    e->notes = ARENA_NEW(&e->out.scratch, struct value_note, (size_t)e->kernel->value_count);
    if (!places || !e->notes)
        return false;
    step->places = places;
    step->place_count = emit_pointers(e, places, options.scratch_at);
    if (step->portions.blocks > 0) {
        static const uint64_t unbound[sizeof(struct portion) / sizeof(uint64_t)];
        writer_struct(&e->out, "portion", "now", unbound, COUNT_OF(unbound));
    }
    emit_body(e);
    writer_end_arguments(&e->out);
    if (writer_failed(&e->out))
        return false;

    step->argument_bytes = e->out.arguments.size;
    if (e->schedule->partials_bytes > 0 && e->schedule->counters_at == 0)
        step->counter_count = step->blocks;
    if (options.is_batched && step->portions.blocks == 0)
        step->batch_runs =
            (uint32_t)MIN(PLAN_BATCH_ARGUMENT_BYTES / step->argument_bytes, BATCH_MAX_RUNS);

    struct buffer text = {0};
    assemble(e, step, &text);
    step->source = keep(&text, arena);
    schedule_print(e->schedule, e->kernel, &text);
    step->schedule = keep(&text, arena);
    step->arguments = keep(&e->out.arguments, arena);
    return step->source && step->schedule && step->arguments;
}

fw_status emit_step(struct step *step, const struct kernel *kernel, const struct schedule *schedule,
                    struct emit_options options, struct arena *arena, fw_error *error)
{
    *step = (struct step){
        .blocks = (uint32_t)schedule_blocks(schedule),
        .threads = (uint32_t)(schedule->teams * schedule->members / schedule->cluster_blocks),
        .cluster_blocks = (uint32_t)schedule->cluster_blocks,
        .shared_bytes = (uint32_t)schedule->shared_bytes,
        .cost = schedule->cost,
        .portions = {.blocks = (uint32_t)schedule->portion_blocks,
                     .passes = schedule->pauses ? (uint32_t)kernel->pass_count : 0,
                     .turns = (uint64_t)schedule->turns},
        .ledger_at = options.scratch_at,
        .ledger_bytes = schedule->ledger_bytes,
    };
    struct emitter emitter = {
        .kernel = kernel, .schedule = schedule, .out.is_wide = schedule->is_wide};
    const bool is_written = write_step(&emitter, step, options, arena);
    writer_free(&emitter.out);
    if (!is_written)
        return error_no_memory(error);
    if (step->argument_bytes > PLAN_MAX_ARGUMENT_BYTES)
        return error_set(error, FW_INTERNAL, "a kernel takes %zu bytes of arguments",
                         step->argument_bytes);
    return FW_OK;
}
