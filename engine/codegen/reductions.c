/* Reducers, from their first term to the total that every member of the team has; and scans. */
#include <inttypes.h>

#include "engine/codegen/emitter.h"

static const char *fold_type(enum op fold)
{
    static const char *const names[OP_COUNT] = {
        [OP_ADD] = "Sum",         [OP_MULTIPLY] = "Product", [OP_MINIMUM] = "Minimum",
        [OP_MAXIMUM] = "Maximum", [OP_BITWISE_AND] = "And",  [OP_BITWISE_OR] = "Or",
        [OP_BITWISE_XOR] = "Xor",
    };
    return names[fold];
}

static bool is_along_row(const struct emitter *e, const struct value *value)
{
    return value->kind == VALUE_SCAN || kernel_is_row_reduction(e->kernel, value);
}

static bool is_float_sum(const struct value *value)
{
    return value->op == OP_ADD && dtype_kind(value->dtype) == KIND_FLOAT;
}

static bool is_compensated(const struct emitter *e, const struct value *value)
{
    if (!is_float_sum(value))
        return false;
    return is_along_row(e, value) ? !schedule_holds_row(e->schedule)
                                  : !schedule_unrolls(e->kernel, value->reduced);
}

/* The size of the integer that a value widens, or of the two that it is the product of; or 8. */
static size_t significant_bytes(const struct kernel *kernel, const struct value *value,
                                bool is_factor)
{
    const struct value *a = &kernel->values[value->args[0]];
    if (value->kind == VALUE_APPLY && value->op == OP_MULTIPLY && !is_factor)
        return significant_bytes(kernel, a, true) +
               significant_bytes(kernel, &kernel->values[value->args[1]], true);
    const bool widens = value->kind == VALUE_CONVERT && dtype_kind(a->dtype) != KIND_FLOAT;
    return widens ? fw_dtype_size(a->dtype) : sizeof(int64_t);
}

static bool sums_small_integers(const struct emitter *e, enum op fold, int term)
{
    const struct value *value = &e->kernel->values[term];
    return fold == OP_ADD && (value->dtype == FW_INT64 || value->dtype == FW_UINT64) &&
           significant_bytes(e->kernel, value, false) <= sizeof(int16_t);
}

/* Whether the reducer needs to be told where tiles end. */
static bool has_tiles(const struct emitter *e, const struct value *value)
{
    return value->kind == VALUE_CENTERED_SUM || is_compensated(e, value) ||
           (kernel_is_row_reduction(e->kernel, value) &&
            sums_small_integers(e, value->op, value->args[0]));
}

/* Reducers. */

/* A row that is read again is scanned again, from a new reducer. */
static const char *reducer_stem(struct emitter *e, int id)
{
    const bool is_repeated =
        e->kernel->values[id].kind == VALUE_SCAN && e->pass >= e->notes[id].computed_in;
    return is_repeated ? TEXT("r%d_%d", id, e->pass + 1) : TEXT("r%d", id);
}

/* With `u` and `lane` given as the array's bounds or as subscripts. */
static const char *reducer_text(struct emitter *e, int id, const char *u, const char *lane)
{
    const struct value *value = &e->kernel->values[id];
    const bool is_paired = kernel_is_paired(e->kernel, value);
    const bool has_lanes =
        (is_paired || is_along_row(e, value)) && schedule_kept_lanes(e->schedule) > 1;
    return TEXT("%s%s%s", reducer_stem(e, id), is_paired ? u : "", has_lanes ? lane : "");
}

const char *reducer_name(struct emitter *e, int id)
{
    return reducer_text(e, id, "[u]", "[lane]");
}

/* The reducers of all the thread's rows. */
static const char *reducers_pointer(struct emitter *e, int id)
{
    return TEXT("%s%s", schedule_kept_lanes(e->schedule) > 1 ? "" : "&", reducer_stem(e, id));
}

/* A total of small integers is kept as a word, or it would be cut to size after each term. */
static fw_dtype total_dtype(const struct emitter *e, fw_dtype dtype)
{
    /* One bool fits in a predicate register, but not one for each lane. */
    if (dtype == FW_BOOL && schedule_kept_lanes(e->schedule) == 1)
        return dtype;
    return fw_dtype_size(dtype) < sizeof(int32_t) ? FW_INT32 : dtype;
}

static const char *reducer_type(struct emitter *e, const struct value *value)
{
    const fw_dtype dtype = e->kernel->values[value->args[0]].dtype;
    const char *type = fw_dtype_name(value->kind == VALUE_SCAN ? dtype : total_dtype(e, dtype));
    const char *slots = slot_count_text(e);
    if (value->kind == VALUE_ARG_REDUCE)
        return TEXT("Arg%s<%s, Index>", fold_type(value->op), dtype == FW_BOOL ? "int32" : type);
    if (value->kind == VALUE_CENTERED_SUM)
        return value->op == OP_EXP ? TEXT("SumOfExponentials<%s, %s>", type, slots)
                                   : TEXT("Comoment<%s, %s, %d>", type, slots, value->arg_count);
    if (has_tiles(e, value) && !is_float_sum(value))
        return TEXT("SumOfSmall<%s>", type);
    if (is_compensated(e, value) && kernel_is_paired(e->kernel, value) &&
        domain_points(&e->kernel->domain, value->reduced) <= SCHEDULE_PLAIN_PAIRS)
        return TEXT("SumOfTiles<%s>", type);
    const bool is_running_sum = value->kind == VALUE_SCAN && value->op == OP_ADD;
    const char *plain = TEXT("%s<%s>", is_running_sum ? "RunningSum" : fold_type(value->op), type);
    return is_compensated(e, value) ? TEXT("Compensated<%s>", plain) : plain;
}

const char *strip_type(struct emitter *e, const struct store *store)
{
    const fw_dtype dtype = sums_small_integers(e, store->fold, store->value)
                               ? FW_INT32
                               : e->kernel->values[store->value].dtype;
    return TEXT("%s<%s>", fold_type(store->fold), fw_dtype_name(total_dtype(e, dtype)));
}

void emit_reducer(struct emitter *e, int id)
{
    LINE("%s %s;", reducer_type(e, &e->kernel->values[id]),
         reducer_text(e, id, "[STEPS]", "[LANES]"));
}

/* Pauses. */

/* Those of the loop that pauses. */
static const char *paused_reducers(struct emitter *e)
{
    const char *list = "";
    EACH_VALUE(id) {
        if (e->schedule->pauses == PAUSES_IN_ROW
                ? has_reducer_in_pass(e, id)
                : kernel_is_paired(e->kernel, &e->kernel->values[id]))
            list = TEXT("%s%s%s", list, *list ? ", " : "", reducer_stem(e, id));
    }
    return list;
}

const char *emit_resume(struct emitter *e, const char *size, const char *stride)
{
    const char *reducers = paused_reducers(e);
    const char *part = TEXT("part%d", e->pass + 1);
    LINE("pause.resume(%d%s%s);", e->pass, *reducers ? ", " : "", reducers);
    LINE("const auto %s = pause.part<Index>(%s, %s);", part, size, stride);
    return part;
}

void emit_pause(struct emitter *e)
{
    emit_if(e, TEXT("pause.is_due(%s)", paused_reducers(e)), "return;");
}

/* Terms. */

/* Whether each thread meets the positions of an arg reduction in rising order. */
static bool positions_rise(const struct emitter *e, const struct value *value)
{
    const struct space *row = &e->kernel->row;
    return !is_along_row(e, value) ||
           index_is_linear(&e->kernel->domain, value->index, row, row->count);
}

/* A serial sum may take each product unrounded, which halves its work. */
static bool is_dot_product(const struct emitter *e, const struct value *sum)
{
    const struct value *term = &e->kernel->values[sum->args[0]];
    return is_float_sum(sum) && !is_along_row(e, sum) && term->kind == VALUE_APPLY &&
           term->op == OP_MULTIPLY && term->axes & sum->reduced;
}

static const char *term_statement(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    const char *reducer = reducer_name(e, id);
    const char *term = value_text(e, value->args[0]);
    if (value->kind == VALUE_ARG_REDUCE)
        return TEXT(positions_rise(e, value) ? "%s.add_next(%s, %s);" : "%s.add({%s, %s});",
                    reducer, term, index_text(e, value->index));
    if (value->kind == VALUE_CENTERED_SUM)
        return TEXT("%s.add(%s, %s%s);", reducer, slot_text(e), term,
                    value->arg_count > 1 ? TEXT(", %s", value_text(e, value->args[1])) : "");
    if (is_dot_product(e, value)) {
        const int *factors = e->kernel->values[value->args[0]].args;
        return TEXT("%s.add_product(%s, %s);", reducer, value_text(e, factors[0]),
                    value_text(e, factors[1]));
    }
    return TEXT("%s.add(%s);", reducer, term);
}

void emit_term(struct emitter *e, int id)
{
    emit_if(e, row_lane_exists(e), term_statement(e, id));
}

/* Along the row. */

void emit_end_of_tile(struct emitter *e)
{
    const bool has_lanes = schedule_kept_lanes(e->schedule) > 1;
    EACH_VALUE(id) {
        const struct value *value = &e->kernel->values[id];
        if (reduces_in(e, id, e->pass) && has_tiles(e, value))
            LINE("%s%s.end_tile();", has_lanes ? "UNROLLED(lane, LANES) " : "",
                 reducer_name(e, id));
    }
}

static int count_reductions(const struct emitter *e, int pass)
{
    int count = 0;
    EACH_VALUE(id)
        count += reduces_in(e, id, pass);
    return count;
}

bool blocks_meet(const struct emitter *e)
{
    return e->schedule->may_split && count_reductions(e, 0) > 0;
}

static void emit_combines(struct emitter *e)
{
    const bool is_last = e->pass + 1 == e->kernel->pass_count;
    EACH_VALUE(id) {
        if (!reduces_in(e, id, e->pass))
            continue;
        if (e->schedule->cluster_blocks > 1)
            LINE("Threads::combine(%s, %d);", reducers_pointer(e, id), e->cluster_turns++);
        else
            LINE("Threads::combine<ROWS%s>(%s);", is_last ? ", TO_FIRST_MEMBER" : "",
                 reducers_pointer(e, id));
    }
}

static void emit_meeting_calls(struct emitter *e, const char *method)
{
    int number = 0;
    EACH_VALUE(id)
        if (reduces_in(e, id, e->pass))
            LINE("meeting.%s(%s, %d);", method, reducers_pointer(e, id), number++);
}

/* The last block to arrive goes round again, with the totals of its group. */
void emit_totals(struct emitter *e)
{
    if (!blocks_meet(e)) {
        emit_combines(e);
        return;
    }
    LINE("Meeting<Threads, ROWS, STATE_WORDS> meeting(args.partials, args.counters, block, split,");
    LINE("    %s, %d);", writer_index(&e->out, "splits", e->schedule->splits),
         count_reductions(e, 0));
    OPEN("ROLLED for (;; meeting.go_on_for_group())");
    emit_combines(e);
    LINE("if (meeting.has_all())");
    LINE("    break;");
    OPEN("if (Threads::member() == 0)");
    emit_meeting_calls(e, "publish");
    emit_close(e);
    LINE("if (!meeting.arrives_last())");
    LINE("    return;");
    emit_meeting_calls(e, "collect");
    emit_close(e);
}

/* The identity, or the last key of all, stands in for elements outside the row. */
void emit_scan_begin(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    OPEN("UNROLLED(u, STEPS)");
    emit_open_bare_lanes(e);
    LINE("%s = %s;", variable_text(e, id),
         value->kind == VALUE_SCAN ? TEXT("%s.identity()", reducer_name(e, id))
                                   : TEXT("op_highest<%s>()", fw_dtype_name(value->dtype)));
    emit_close_lanes(e);
    emit_close(e);
}

void emit_scan_term(struct emitter *e, int id)
{
    const bool needs_guard = e->schedule->aligned_in || e->kernel->values[id].kind == VALUE_SORT;
    emit_if(e, needs_guard ? lane_exists(e) : NULL,
            TEXT("%s = %s;", variable_text(e, id), value_text(e, e->kernel->values[id].args[0])));
}

void emit_scan(struct emitter *e, int id)
{
    const char *ledger = "";
    if (e->schedule->may_split) {
        int scans = 0;
        int number = 0;
        EACH_VALUE(other) {
            const bool is_scan = e->kernel->values[other].kind == VALUE_SCAN;
            scans += is_scan;
            number += is_scan && other < id;
        }
        ledger = TEXT(",\n        Ledger<Threads, ROWS>::of<STATE_WORDS>(args.ledger, block * %d + "
                      "%d, split, %s)",
                      scans, number, writer_index(&e->out, "splits", e->schedule->splits));
    }
    LINE("Scanner::tile(%s, v%d%s%s);", reducers_pointer(e, id), id,
         e->schedule->lanes > 1 ? "[0]" : "", ledger);
}

/* Along serial axes. */

static void emit_loop_body(struct emitter *e, int id)
{
    const struct kernel *kernel = e->kernel;
    for (int inner = 0; inner < id; inner++) {
        const int loop = domain_innermost_serial(&kernel->domain, kernel->values[inner].axes);
        if (loop >= 0 && kernel->values[id].reduced & AXIS_BIT(loop))
            emit_value(e, inner);
    }
    LINE("%s", term_statement(e, id));
}

void emit_serial_loop(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    emit_reducer(e, id);
    EACH_AXIS(axis, value->reduced) {
        if (schedule_unrolls(e->kernel, value->reduced))
            OPEN("UNROLL for (Index i%d = 0; i%d < %" PRId64 "; i%d++)", axis, axis,
                 e->kernel->domain.axes[axis].extent, axis);
        else
            OPEN("for (Index i%d = 0; i%d < %s; i%d++)", axis, axis, serial_size_text(e, axis),
                 axis);
    }
    emit_loop_body(e, id);
    if (is_compensated(e, value))
        LINE("%s.end_tile();", reducer_name(e, id));
    EACH_AXIS(axis, value->reduced)
        emit_close(e);
}

static void open_pairs(struct emitter *e)
{
    OPEN("UNROLLED(u, STEPS)");
    emit_open_lanes(e);
}

static void close_pairs(struct emitter *e)
{
    emit_close_lanes(e);
    emit_close(e);
}

/* The loop is outside those over the pairs, so an element that is read once serves several. */
void emit_paired_loop(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    const int axis = axis_set_next(value->reduced, 0);
    const int depth = schedule_paired_depth(e->schedule, e->kernel, axis);
    const char *size = serial_size_text(e, axis);
    const bool is_whole = depth == e->kernel->domain.axes[axis].extent;
    const bool pauses = e->schedule->pauses == PAUSES_IN_PAIRS;
    emit_reducer(e, id);
    if (pauses) {
        const char *part = emit_resume(e, size, TEXT("%d", depth));
        OPEN("ROLLED for (Index first = %s.first; first < %s.end; first += %d)", part, part, depth);
    } else {
        OPEN("ROLLED for (Index first = 0; first < %s; first += %d)", is_whole ? "1" : size, depth);
    }
    emit_paired_loads(e, axis, "first");
    if (!is_whole)
        LINE("const uint32 lines = Range<Index>{first, %s}.limited_to(%d).end - first;", size,
             depth);
    OPEN("%s for (uint32 line = 0; line < %s; line++)",
         is_whole && depth <= SCHEDULE_UNROLLED_PAIRS ? "UNROLL" : "UNROLL_BY_FOUR",
         is_whole ? TEXT("%d", depth) : "lines");
    if (value->kind == VALUE_ARG_REDUCE)
        LINE("const Index i%d = first + line;", axis);
    open_pairs(e);
    emit_loop_body(e, id);
    close_pairs(e);
    emit_close(e);
    if (is_compensated(e, value)) {
        open_pairs(e);
        LINE("%s.end_tile();", reducer_name(e, id));
        close_pairs(e);
    }
    emit_close(e);
    if (pauses)
        emit_pause(e);
}
