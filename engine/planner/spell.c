/* Spells centered sums out again for the interpreter, where a second pass costs less than keeping a
 * moving center for each lane would. */
#include "engine/planner/passes.h"

static int apply(struct kernel *kernel, fw_dtype dtype, enum op op, int a, int b)
{
    const int count = op_table[op].operand_count;
    const struct value value = {
        .kind = VALUE_APPLY, .op = op, .dtype = dtype, .arg_count = count, .args = {a, b}};
    return kernel_add_value(kernel, value);
}

static int reduce(struct kernel *kernel, const struct value *sum, enum op fold, int x)
{
    return kernel_add_value(kernel, (struct value){.kind = VALUE_REDUCE,
                                                   .op = fold,
                                                   .dtype = sum->dtype,
                                                   .arg_count = 1,
                                                   .args = {x},
                                                   .reduced = sum->reduced});
}

static int constant(struct kernel *kernel, fw_dtype dtype, double real)
{
    const struct value value = {.kind = VALUE_CONSTANT, .dtype = dtype, .constant.real = real};
    return kernel_add_value(kernel, value);
}

static int mean(struct kernel *kernel, const struct value *sum, int x)
{
    const int count = constant(kernel, sum->dtype, (double)kernel->row.points);
    return apply(kernel, sum->dtype, OP_DIVIDE, reduce(kernel, sum, OP_ADD, x), count);
}

static int spell_exponentials(struct kernel *kernel, const struct value *sum)
{
    const int x = sum->args[0];
    const int below = apply(kernel, sum->dtype, OP_SUBTRACT, x, reduce(kernel, sum, OP_MAXIMUM, x));
    return reduce(kernel, sum, OP_ADD, apply(kernel, sum->dtype, OP_EXP, below, 0));
}

static int convert(struct kernel *kernel, int x, fw_dtype from, fw_dtype to)
{
    const struct value value = {.kind = VALUE_CONVERT, .dtype = to, .arg_count = 1, .args = {x}};
    return from == to ? x : kernel_add_value(kernel, value);
}

static int deviate(struct kernel *kernel, const struct value *sum, int x)
{
    return apply(kernel, sum->dtype, OP_SUBTRACT, x, mean(kernel, sum, x));
}

/* In float64, as on a GPU. Where that has no digits to spare, the mean of the deviations takes off
 * what rounding left of the first mean. */
static int spell_products(struct kernel *kernel, const struct value *sum)
{
    const struct value wide = {.dtype = FW_FLOAT64, .reduced = sum->reduced};
    int factors[2];
    for (int i = 0; i < 2; i++) {
        factors[i] = deviate(
            kernel, &wide, convert(kernel, sum->args[i % sum->arg_count], sum->dtype, wide.dtype));
        if (sum->dtype == wide.dtype)
            factors[i] = deviate(kernel, &wide, factors[i]);
    }
    const int products = apply(kernel, wide.dtype, OP_MULTIPLY, factors[0], factors[1]);
    return convert(kernel, reduce(kernel, &wide, OP_ADD, products), wide.dtype, sum->dtype);
}

const struct kernel *spell_out_centered_sums(struct planner *planner, const struct kernel *kernel)
{
    if (!kernel_has(kernel, VALUE_CENTERED_SUM))
        return kernel;
    struct kernel *plain = arena_copy(&planner->plan->arena, kernel, 1, sizeof *kernel);
    int *moved = ARENA_NEW(&planner->scratch, int, (size_t)kernel->value_count);
    if (!plain || !moved)
        return NULL;
    plain->values = NULL;
    plain->stores = NULL;
    plain->value_count = plain->store_count = 0;

    for (int id = 0; id < kernel->value_count; id++) {
        struct value value = kernel->values[id];
        for (int i = 0; i < value.arg_count; i++)
            value.args[i] = moved[value.args[i]];
        moved[id] = value.kind != VALUE_CENTERED_SUM ? kernel_add_value(plain, value)
                    : value.op == OP_EXP             ? spell_exponentials(plain, &value)
                                                     : spell_products(plain, &value);
    }
    for (int i = 0; i < kernel->store_count; i++) {
        struct store store = kernel->stores[i];
        store.value = moved[store.value];
        kernel_add_store(plain, store);
    }
    if (plain->domain.out_of_memory)
        return NULL;
    plain->pass_count = kernel_count_passes(plain);
    return plain;
}
