/* Prints a kernel as formulas. A value gets a line of its own if it is used twice, or if the
 * formula around it would grow hard to read. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/plan/kernel.h"

#define MOST_VALUES_IN_A_FORMULA 5

struct printer {
    const struct kernel *kernel;
    struct buffer *out;
    struct note {
        int users;
        int inlined; /* How many values its formula spells out. */
        bool is_named;
    } * notes;
};

void kernel_print_constant(const struct value *constant, struct buffer *out)
{
    if (dtype_kind(constant->dtype) == KIND_SIGNED) {
        buffer_printf(out, "%" PRId64, constant->constant.integer);
    } else if (dtype_kind(constant->dtype) != KIND_FLOAT) {
        buffer_printf(out, "%" PRIu64, constant->constant.natural);
    } else {
        const double real = constant->constant.real;
        char text[32];
        for (int digits = 6; digits <= 17; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, real);
            if ((constant->dtype == FW_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL)) == real)
                break;
        }
        buffer_printf(out, "%s%s", text, isfinite(real) && !strpbrk(text, ".e") ? ".0" : "");
    }
}

static const char *fold_name(enum op fold)
{
    static const char *const names[OP_COUNT] = {
        [OP_ADD] = "sum",         [OP_MULTIPLY] = "prod",   [OP_MINIMUM] = "min",
        [OP_MAXIMUM] = "max",     [OP_BITWISE_AND] = "and", [OP_BITWISE_OR] = "or",
        [OP_BITWISE_XOR] = "xor",
    };
    return names[fold];
}

static void print_operand(const struct printer *printer, int id, bool needs_parentheses);

static void print_call(const struct printer *printer, const char *name, const struct value *value)
{
    buffer_printf(printer->out, "%s(", name);
    for (int i = 0; i < value->arg_count; i++) {
        buffer_printf(printer->out, "%s", i > 0 ? ", " : "");
        print_operand(printer, value->args[i], false);
    }
    buffer_printf(printer->out, ")");
}

static void print_formula(const struct printer *printer, int id)
{
    const struct value *value = &printer->kernel->values[id];
    struct buffer *out = printer->out;
    switch (value->kind) {
    case VALUE_CONSTANT:
        if (value->argument)
            buffer_printf(out, "number%d", id);
        else
            kernel_print_constant(value, out);
        return;
    case VALUE_INDEX:
        buffer_printf(out, "position");
        return;
    case VALUE_LOAD:
        buffer_printf(out, "%s", kernel_buffer_name(printer->kernel, value->buffer).text);
        return;
    case VALUE_CONVERT:
        print_call(printer, fw_dtype_name(value->dtype), value);
        return;
    case VALUE_REINTERPRET:
        buffer_printf(out, "%s", fw_dtype_name(value->dtype));
        print_call(printer, "_from_bits", value);
        return;
    case VALUE_SELECT:
        print_call(printer, "where", value);
        return;
    case VALUE_REDUCE:
    case VALUE_ARG_REDUCE:
    case VALUE_SCAN:
        buffer_printf(out, "%s",
                      value->kind == VALUE_REDUCE ? ""
                      : value->kind == VALUE_SCAN ? "cum"
                                                  : "arg");
        print_call(printer, fold_name(value->op), value);
        return;
    case VALUE_CENTERED_SUM:
        print_call(printer, value->op == OP_EXP ? "sum_exp_from_max" : "comoment", value);
        return;
    case VALUE_SORT:
        print_call(printer, "sort", value);
        return;
    case VALUE_SPREAD:
        print_call(printer, "sort_by_digit", value);
        return;
    case VALUE_MERGE:
        buffer_printf(out, "merge(%s)", kernel_buffer_name(printer->kernel, value->buffer).text);
        return;
    case VALUE_KEYED:
        buffer_printf(out, "%s", fold_name(value->op));
        print_call(printer, "_by_key", value);
        return;
    case VALUE_CHECK:
        print_call(printer, "checked", value);
        return;
    case VALUE_GATHER:
        buffer_printf(out, "%s", kernel_buffer_name(printer->kernel, value->buffer).text);
        print_call(printer, ".at", value);
        return;
    case VALUE_APPLY:
        break;
    }
    const char *symbol = op_symbol(value->op);
    if (!symbol) {
        print_call(printer, op_table[value->op].name, value);
        return;
    }
    print_operand(printer, value->args[0], true);
    buffer_printf(out, " %s ", symbol);
    print_operand(printer, value->args[1], true);
}

static void print_operand(const struct printer *printer, int id, bool needs_parentheses)
{
    const struct value *value = &printer->kernel->values[id];
    if (printer->notes[id].is_named) {
        buffer_printf(printer->out, "v%d", id);
        return;
    }
    const bool is_wrapped = needs_parentheses && value->kind == VALUE_APPLY && op_symbol(value->op);
    buffer_printf(printer->out, "%s", is_wrapped ? "(" : "");
    print_formula(printer, id);
    buffer_printf(printer->out, "%s", is_wrapped ? ")" : "");
}

static void choose_names(const struct kernel *kernel, struct note *notes)
{
    for (int id = 0; id < kernel->value_count; id++)
        for (int i = 0; i < kernel->values[id].arg_count; i++)
            notes[kernel->values[id].args[i]].users++;
    for (int id = 0; id < kernel->value_count; id++) {
        const struct value *value = &kernel->values[id];
        struct note *note = &notes[id];
        note->inlined = value->arg_count > 0;
        for (int i = 0; i < value->arg_count; i++)
            note->inlined += notes[value->args[i]].is_named ? 0 : notes[value->args[i]].inlined;
        note->is_named = note->users > 0 && note->inlined > 0 &&
                         (note->users > 1 || note->inlined >= MOST_VALUES_IN_A_FORMULA);
    }
}

void kernel_print(const struct kernel *kernel, const char *prefix, struct buffer *out)
{
    const struct printer printer = {kernel, out,
                                    calloc((size_t)kernel->value_count, sizeof(struct note))};
    if (!printer.notes) {
        out->failed = true;
        return;
    }
    choose_names(kernel, printer.notes);

    for (int id = 0; id < kernel->value_count; id++) {
        if (printer.notes[id].is_named) {
            buffer_printf(out, "%sv%d = ", prefix, id);
            print_formula(&printer, id);
            buffer_printf(out, "\n");
        }
    }
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        buffer_printf(out, "%s%s = ", prefix, kernel_buffer_name(kernel, store->buffer).text);
        if (store->folds)
            buffer_printf(out, "%s of strips of ", fold_name(store->fold));
        print_operand(&printer, store->value, false);
        buffer_printf(out, "\n");
    }
    free(printer.notes);
}
