/* The variable and the formula of each value. */
#include <inttypes.h>
#include <math.h>

#include "common/half.h"
#include "engine/codegen/emitter.h"
#include "engine/graph/scalar.h"

/* Variables. */

bool is_fetched(const struct emitter *e, const struct value *value)
{
    return value->kind == VALUE_LOAD && kernel_scope(e->kernel, value->axes) == SCOPE_ELEMENT;
}

bool differs_by_lane(const struct emitter *e, const struct value *value)
{
    return schedule_kept_lanes(e->schedule) > 1 && value->axes != 0 &&
           kernel_scope(e->kernel, value->axes) == SCOPE_KEPT;
}

/* What follows a value's name, with `u` and `lane` given as the array's bounds or as subscripts. */
static const char *subscripts(struct emitter *e, int id, const char *u, const char *lane)
{
    const struct value *value = &e->kernel->values[id];
    const bool has_lanes =
        is_fetched(e, value) ? fetch_pattern(e, value) != LANES_SAME : e->schedule->lanes > 1;
    if (is_fetched(e, value) || e->notes[id].is_held || value_takes_tile(value))
        return has_lanes ? TEXT("[%s][%s]", u, lane) : TEXT("[%s]", u);
    return differs_by_lane(e, value) ? TEXT("[%s]", lane) : "";
}

const char *variable_text(struct emitter *e, int id)
{
    return TEXT("v%d%s", id, subscripts(e, id, "u", "lane"));
}

const char *value_text(struct emitter *e, int id)
{
    return is_fetched(e, &e->kernel->values[id]) ? fetched_text(e, id) : variable_text(e, id);
}

void emit_declaration(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    const char *type = fw_dtype_name(value->dtype);
    const char *bounds = subscripts(e, id, "STEPS", "LANES");
    if (is_fetched(e, value) || !*bounds)
        return;
    LINE("%s v%d%s;", type, id, bounds);
    if (e->notes[id].is_denominator)
        LINE("Denominator<%s> by%d%s;", type, id, bounds);
}

/* Formulas. */

static const char *literal_text(struct emitter *e, const struct value *value)
{
    const enum dtype_kind kind = dtype_kind(value->dtype);
    const union scalar constant = value->constant;
    if (kind == KIND_BOOL)
        return constant.natural ? "true" : "false";
    if (kind == KIND_FLOAT && !isfinite(constant.real))
        return TEXT("float_from_bits(0x%" PRIx32 "U)", float_to_bits((float)constant.real));
    if (kind == KIND_SIGNED && constant.integer == INT64_MIN)
        return "op_lowest<int64>()";

    struct buffer digits = {0};
    kernel_print_constant(value, &digits);
    e->out.body.failed |= digits.failed;
    const char *suffix = value->dtype == FW_FLOAT32 ? "F" : kind == KIND_UNSIGNED ? "U" : "";
    const char *text = digits.failed ? "" : TEXT("%s%s", digits.bytes, suffix);
    buffer_free(&digits);
    return text;
}

static const char *constant_text(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    if (!value->argument)
        return literal_text(e, value);
    union scalar_element element;
    scalar_store(value->constant, value->dtype, &element);
    return writer_number(&e->out, fw_dtype_name(value->dtype), TEXT("number%d", id), &element,
                         fw_dtype_size(value->dtype));
}

static const char *operation_text(struct emitter *e, const struct value *value, const char **args)
{
    /* On integers, C's own arithmetic does not wrap. */
    const bool is_exact =
        dtype_kind(value->dtype) == KIND_FLOAT || op_table[value->op].result == RESULT_BOOL;
    if (is_exact && op_symbol(value->op))
        return TEXT("%s %s %s", args[0], op_symbol(value->op), args[1]);
    if (value->arg_count == 1)
        return TEXT("op_%s(%s)", op_table[value->op].name, args[0]);
    return TEXT("op_%s(%s, %s)", op_table[value->op].name, args[0], args[1]);
}

static const char *conversion_text(struct emitter *e, const struct value *value, const char *arg)
{
    const enum dtype_kind to = dtype_kind(value->dtype);
    const enum dtype_kind from = dtype_kind(e->kernel->values[value->args[0]].dtype);
    if (from == KIND_FLOAT && (to == KIND_SIGNED || to == KIND_UNSIGNED))
        return TEXT("op_saturate<%s>(%s)", fw_dtype_name(value->dtype), arg);
    return TEXT("(%s)%s", fw_dtype_name(value->dtype), arg);
}

static bool has_kept_denominator(const struct emitter *e, const struct value *value)
{
    return value->kind == VALUE_APPLY && value->op == OP_DIVIDE &&
           e->notes[value->args[1]].is_denominator;
}

/* A lane past the end still computes, on whatever was loaded with the others. */
static const char *check_text(struct emitter *e, int id, const char **args)
{
    const char *matters = element_exists(e);
    return TEXT("check%d(%s, %s, %s)", id, args[1], args[0], matters ? matters : "true");
}

void emit_checks(struct emitter *e)
{
    EACH_VALUE(id) {
        const struct value *value = &e->kernel->values[id];
        if (value->kind == VALUE_CHECK)
            LINE("Check check%d = {args.%s, (int64)%s};", id,
                 kernel_buffer_name(e->kernel, value->buffer).text,
                 writer_index(&e->out, TEXT("check%d", id), value->argument));
    }
}

static const char *formula_text(struct emitter *e, int id)
{
    const struct value *value = &e->kernel->values[id];
    if (value_is_reduction(value))
        return TEXT("%s.result()", reducer_name(e, id));
    const char *args[COUNT_OF(value->args)] = {"", "", ""};
    for (int i = 0; i < value->arg_count; i++)
        args[i] = value_text(e, value->args[i]);

    switch (value->kind) {
    case VALUE_CONSTANT:
        return constant_text(e, id);
    case VALUE_INDEX:
        return index_text(e, value->index);
    case VALUE_APPLY:
        if (id == e->divided)
            return "quotients[lane]";
        if (has_kept_denominator(e, value))
            return TEXT("by%d%s.divide(%s)", value->args[1],
                        subscripts(e, value->args[1], "u", "lane"), args[0]);
        return operation_text(e, value, args);
    case VALUE_CONVERT:
        return conversion_text(e, value, args[0]);
    case VALUE_REINTERPRET:
        return TEXT("reinterpret<%s>(%s)", fw_dtype_name(value->dtype), args[0]);
    case VALUE_SELECT:
        return TEXT("%s ? %s : %s", args[0], args[1], args[2]);
    case VALUE_CHECK:
        return check_text(e, id, args);
    default:
        return load_text(e, value);
    }
}

void emit_value(struct emitter *e, int id)
{
    const struct kernel *kernel = e->kernel;
    const struct value *value = &kernel->values[id];
    if (is_fetched(e, value) || value_takes_tile(value) || value->kind == VALUE_KEYED)
        return;
    if (value_is_reduction(value) && !kernel_is_row_reduction(kernel, value) &&
        !kernel_is_paired(kernel, value))
        emit_serial_loop(e, id);

    const char *type = fw_dtype_name(value->dtype);
    const char *formula = formula_text(e, id);
    const char *at = subscripts(e, id, "u", "lane");
    LINE("%sv%d%s = %s;", *at ? "" : TEXT("const %s ", type), id, at, formula);
    if (e->notes[id].is_denominator)
        LINE("%sby%d%s = Denominator<%s>::of(v%d%s);", *at ? "" : "const auto ", id, at, type, id,
             at);
}

/* What comes before it is written twice, and the compiler keeps one copy, as it could not of a
 * loop. */
void emit_division_ahead(struct emitter *e)
{
    const struct kernel *kernel = e->kernel;
    int last = 0;
    EACH_VALUE(id)
        if (e->notes[id].is_in_sweep && has_kept_denominator(e, &kernel->values[id]))
            last = id;
    if (last == 0 || e->schedule->lanes == 1 || domain_axes(&kernel->domain, AXIS_SERIAL))
        return;

    const struct value *value = &kernel->values[last];
    const bool has_several = differs_by_lane(e, &kernel->values[value->args[1]]);
    LINE("%s quotients[LANES];", fw_dtype_name(value->dtype));
    emit_open_lanes(e);
    for (int id = 0; id < last; id++)
        if (e->notes[id].is_in_sweep)
            emit_value(e, id);
    LINE("quotients[lane] = %s;", value_text(e, value->args[0]));
    emit_close_lanes(e);
    LINE("Denominator<%s>::divide_each<LANES, %s>(quotients, %sby%d);", fw_dtype_name(value->dtype),
         has_several ? "LANES" : "1", has_several ? "" : "&", value->args[1]);
    e->divided = last;
}
