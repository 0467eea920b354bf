#include "engine/language/values/primitives.h"

#include "engine/graph/scalar.h"
#include "engine/language/values/promotion.h"

static struct value fold(struct translation *t, enum op op, struct value x, struct value y)
{
    struct number result;
    if (number_apply(op, x.number, y.number, &result, t->error) != FW_OK)
        return FAILURE;
    return value_of_shared_number(t, result);
}

struct value value_unary(struct translation *t, enum op op, struct value x)
{
    if (failed(t))
        return FAILURE;
    if (x.kind == VALUE_NUMBER)
        return fold(t, op, x, x);
    return value_of_node(graph_unary(t->graph, op, x.node));
}

/* NULL after a failure. */
static const struct node *operand_node(struct translation *t, struct value x, fw_dtype dtype,
                                       const struct shape *shape)
{
    x = value_fill(t, x, dtype, shape);
    return failed(t) ? NULL : x.node;
}

struct value value_binary(struct translation *t, enum op op, struct value x, struct value y)
{
    if (failed(t))
        return FAILURE;
    if (x.kind == VALUE_NUMBER && y.kind == VALUE_NUMBER)
        return fold(t, op, x, y);

    const struct value operands[] = {x, y};
    const fw_dtype dtype = promote_values(operands, 2);
    const struct shape shape = promote_shapes(t, operands, 2);
    const struct node *left = operand_node(t, x, dtype, &shape);
    const struct node *right = operand_node(t, y, dtype, &shape);
    return value_of_node(graph_binary(t->graph, op, left, right));
}

static struct value select_number(struct translation *t, struct number condition, struct number x,
                                  struct number y)
{
    struct number chosen = condition.integer ? x : y;
    chosen.kind = MAX(x.kind, y.kind);
    chosen.origin = MAX(condition.origin, MAX(x.origin, y.origin));
    return value_of_shared_number(t, chosen);
}

struct value value_select(struct translation *t, struct value condition, struct value x,
                          struct value y)
{
    if (failed(t))
        return FAILURE;
    if (condition.kind == VALUE_NUMBER && x.kind == VALUE_NUMBER && y.kind == VALUE_NUMBER)
        return select_number(t, condition.number, x.number, y.number);

    const struct value operands[] = {condition, x, y};
    const fw_dtype dtype = promote_values(operands + 1, 2);
    const struct shape shape = promote_shapes(t, operands, 3);
    const struct node *test = operand_node(t, condition, FW_BOOL, &shape);
    const struct node *if_true = operand_node(t, x, dtype, &shape);
    const struct node *if_false = operand_node(t, y, dtype, &shape);
    return value_of_node(graph_select(t->graph, test, if_true, if_false));
}

struct value value_truth(struct translation *t, struct value x)
{
    if (failed(t))
        return FAILURE;
    return value_dtype(x) == FW_BOOL ? x : value_binary(t, OP_NOT_EQUAL, x, value_of_integer(0));
}

struct value value_convert(struct translation *t, struct value x, fw_dtype dtype)
{
    if (failed(t))
        return FAILURE;
    if (x.kind == VALUE_TENSOR)
        return value_dtype(x) == dtype ? x : value_of_node(graph_convert(t->graph, x.node, dtype));
    if (x.constants && x.constants[dtype])
        return value_of_node(x.constants[dtype]);

    union scalar scalar;
    if (number_to_scalar(x.number, dtype, &scalar, t->error) != FW_OK)
        return FAILURE;
    const struct node *constant = graph_constant(t->graph, dtype, scalar, x.number.origin);
    if (x.constants)
        x.constants[dtype] = constant;
    return value_of_node(constant);
}

static enum op rounding_to(fw_dtype half)
{
    return half == FW_FLOAT16 ? OP_ROUND_TO_FLOAT16 : OP_ROUND_TO_BFLOAT16;
}

struct value value_round_number(struct translation *t, struct value x, fw_dtype dtype)
{
    if (dtype == FW_BOOL)
        return value_truth(t, x);
    return dtype_computed(dtype) == dtype ? x : value_unary(t, rounding_to(dtype), x);
}

struct value value_cast(struct translation *t, struct value x, fw_dtype dtype)
{
    if (failed(t))
        return FAILURE;
    if (dtype == FW_BOOL) {
        x = value_truth(t, x);
    } else if (x.kind == VALUE_NUMBER) {
        x = value_round_number(t, x, dtype);
    } else if (dtype_computed(dtype) != dtype) {
        /* Rounding straight from a type that holds the source avoids rounding twice. */
        const fw_dtype exact = promote_dtypes(value_dtype(x), FW_FLOAT32);
        x = value_unary(t, rounding_to(dtype), value_convert(t, x, exact));
    }
    return value_convert(t, x, dtype);
}

struct value value_to_tensor(struct translation *t, struct value x)
{
    x = value_to_operand(t, x);
    return failed(t) ? FAILURE : value_convert(t, x, value_dtype(x));
}

struct value value_full_like(struct translation *t, struct value like, struct value x)
{
    if (like.kind != VALUE_TENSOR)
        return failed(t) ? FAILURE : x;
    return value_of_node(operand_node(t, x, value_dtype(like), value_shape(like)));
}

struct value value_reshape(struct translation *t, struct value x, const struct shape *shape)
{
    return failed(t) ? FAILURE : value_of_node(graph_reshape(t->graph, x.node, shape));
}

struct value value_broadcast(struct translation *t, struct value x, const struct shape *shape)
{
    return failed(t) ? FAILURE : value_of_node(graph_broadcast(t->graph, x.node, shape));
}

/* A sum of bools is whether any is true, and a product whether all are. */
static enum op fold_for(enum op fold, struct value x)
{
    if (value_dtype(x) != FW_BOOL || (fold != OP_ADD && fold != OP_MULTIPLY))
        return fold;
    return fold == OP_ADD ? OP_MAXIMUM : OP_MINIMUM;
}

struct value value_reduce(struct translation *t, enum op fold, struct value x, uint32_t axes)
{
    if (failed(t))
        return FAILURE;
    return value_of_node(graph_reduce(t->graph, fold_for(fold, x), x.node, axes));
}

struct value value_scan(struct translation *t, enum op fold, struct value x, int64_t axis)
{
    if (failed(t))
        return FAILURE;
    return value_of_node(graph_scan(t->graph, fold_for(fold, x), x.node, (int)axis));
}

struct value value_store(struct translation *t, struct value x)
{
    return failed(t) ? FAILURE : value_of_node(graph_store(t->graph, x.node));
}

struct value value_identity(struct translation *t, enum op fold, fw_dtype dtype)
{
    const union scalar identity = fold == OP_ADD ? (union scalar){0} : scalar_identity(fold, dtype);
    return value_of_node(graph_constant(t->graph, dtype, identity, ORIGIN_LITERAL));
}

struct value value_fill(struct translation *t, struct value x, fw_dtype dtype,
                        const struct shape *shape)
{
    return value_broadcast(t, value_convert(t, x, dtype), shape);
}

struct value value_guard(struct translation *t, struct value x, struct value is_valid,
                         const char *message)
{
    if (is_valid.kind == VALUE_NUMBER)
        return is_valid.number.integer ? x : refuse(t, "%s", message);
    const struct value sign = value_select(t, is_valid, value_of_integer(1), value_of_integer(-1));
    if (failed(t))
        return FAILURE;
    const struct node *checked =
        graph_check(t->graph, sign.node, translation_context(t, message).text);
    return value_select(t, value_truth(t, value_of_node(checked)), x, x);
}
