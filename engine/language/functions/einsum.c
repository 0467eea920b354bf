/* Einstein's notation. Each label gets an axis of one space, over which the operands broadcast. */
#include <ctype.h>

#include "engine/language/functions/groups.h"
#include "engine/language/values/promotion.h"

#define MOST_OPERANDS 6

/* A letter, or for the axes of an ellipsis a number that counts up to FW_MAX_RANK at the last. */
struct labels {
    int count;
    char items[FW_MAX_RANK + 1];
};

struct equation {
    int operand_count;
    struct value operands[MOST_OPERANDS];
    struct labels inputs[MOST_OPERANDS];
    struct labels all; /* The result's, and then those that are summed. */
    int result_rank;
    int ellipsis_rank; /* The most of any operand. */
};

static int place_of(const struct labels *labels, char label)
{
    const char *found = strchr(labels->items, label);
    return found ? (int)(found - labels->items) : -1;
}

static void add_label(struct translation *t, struct labels *labels, char label)
{
    require_rank(t, (size_t)labels->count + 1);
    if (place_of(labels, label) >= 0)
        refuse(t, "the label '%c' is repeated within a term; for a diagonal, write x[i, i]", label);
    if (!failed(t))
        labels->items[labels->count++] = label;
}

/* Takes what comes before the separator off the text, and says whether there was one. */
static bool cut(struct span *text, const char *separator, struct span *head)
{
    const char *found = memmem(text->bytes, text->size, separator, strlen(separator));
    *head = (struct span){text->bytes, found ? (size_t)(found - text->bytes) : text->size};
    const size_t taken = head->size + (found ? strlen(separator) : 0);
    *text = (struct span){text->bytes + taken, text->size - taken};
    return found;
}

static void read_letters(struct translation *t, struct span text, struct labels *labels)
{
    for (size_t i = 0; i < text.size && !failed(t); i++) {
        if (isascii(text.bytes[i]) && isalpha(text.bytes[i]))
            add_label(t, labels, text.bytes[i]);
        else if (text.bytes[i] != ' ')
            refuse(t, "a term has letters and at most one '...', not %s", quote(text).text);
    }
}

static struct labels read_term(struct translation *t, struct span text, int ellipsis_rank)
{
    struct labels labels = {0};
    struct span before;
    const bool has_ellipsis = cut(&text, "...", &before);
    read_letters(t, before, &labels);
    for (int i = ellipsis_rank; has_ellipsis && i > 0; i--)
        add_label(t, &labels, (char)(FW_MAX_RANK + 1 - i));
    read_letters(t, text, &labels);
    return labels;
}

static void read_inputs(struct translation *t, struct span text, struct equation *e)
{
    for (int i = 0; i < e->operand_count && !failed(t); i++) {
        struct span term;
        if (cut(&text, ",", &term) != (i + 1 < e->operand_count))
            refuse(t, "the subscripts need one term for each of the %d operands", e->operand_count);
        const struct shape *shape = value_shape(e->operands[i]);
        const int ellipsis_rank = (int)shape->rank - read_term(t, term, 0).count;
        e->inputs[i] = read_term(t, term, ellipsis_rank);
        e->ellipsis_rank = MAX(e->ellipsis_rank, ellipsis_rank);
        if (e->inputs[i].count != shape->rank)
            refuse(t, "the term %s does not fit shape %s", quote(term).text,
                   shape_print(shape).text);
    }
}

/* Among the operands from `first` on. */
static int count_uses(const struct equation *e, int first, char label)
{
    int uses = 0;
    for (int i = first; i < e->operand_count; i++)
        uses += place_of(&e->inputs[i], label) >= 0;
    return uses;
}

/* Without an arrow, the result has the ellipsis, and then the letters that occur once. */
static void read_equation(struct translation *t, struct span text, struct equation *e)
{
    struct span inputs;
    const bool has_arrow = cut(&text, "->", &inputs);
    read_inputs(t, inputs, e);
    e->all = read_term(t, has_arrow ? text : span_of("..."), e->ellipsis_rank);
    for (int code = 'A'; code <= 'z'; code++) {
        const char label = (char)code;
        if (!has_arrow && count_uses(e, 0, label) == 1)
            add_label(t, &e->all, label);
        if (place_of(&e->all, label) >= 0 && count_uses(e, 0, label) == 0)
            refuse(t, "the result's label '%c' is in no operand", label);
    }
    if (e->ellipsis_rank > 0 && place_of(&e->all, FW_MAX_RANK) < 0)
        refuse(t, "the result needs '...' too");
    e->result_rank = e->all.count;
    for (int i = 0; i < e->operand_count; i++)
        for (const char *label = e->inputs[i].items; *label; label++)
            if (place_of(&e->all, *label) < 0)
                add_label(t, &e->all, *label);
}

static struct value spread(struct translation *t, const struct equation *e, int operand)
{
    int64_t places[FW_MAX_RANK];
    for (int axis = 0; axis < e->inputs[operand].count; axis++)
        places[axis] = place_of(&e->all, e->inputs[operand].items[axis]);
    return value_spread_axes(t, e->operands[operand], places, e->all.count);
}

/* From left to right. Each label is summed once no later operand has it, so that a chain of
 * matrices costs what its products would. */
static struct value contract(struct translation *t, const struct equation *e)
{
    struct value result = spread(t, e, 0);
    uint32_t summed = 0;
    for (int i = MIN(1, e->operand_count - 1); i < e->operand_count; i++) {
        if (i > 0)
            result = value_binary(t, OP_MULTIPLY, result, spread(t, e, i));
        uint32_t due = 0;
        for (int axis = e->result_rank; axis < e->all.count; axis++)
            due |= count_uses(e, i + 1, e->all.items[axis]) == 0 ? axis_bit(axis) & ~summed : 0;
        if (due && !failed(t))
            result = value_reduce(t, OP_ADD, result, due);
        summed |= due;
    }
    return failed(t) ? FAILURE : value_drop_axes(t, result, summed);
}

static struct value build_einsum(struct call *call)
{
    struct translation *t = call->t;
    const struct value *given = call->args + 1;
    if (call->args[0].kind != VALUE_TEXT)
        return refuse(t, "the subscripts must be a string, not %s",
                      value_describe(call->args[0]).text);

    struct equation e = {0};
    fw_dtype dtype = FW_BOOL;
    for (int i = 0; i < MOST_OPERANDS && (i == 0 || value_is_given(given[i])); i++) {
        e.operands[e.operand_count++] = value_to_tensor(t, given[i]);
        if (failed(t))
            return FAILURE;
        dtype = promote_dtypes(dtype, value_dtype(e.operands[i]));
    }
    for (int i = 0; i < e.operand_count; i++)
        e.operands[i] = value_convert(t, e.operands[i], dtype);
    read_equation(t, call->args[0].text, &e);
    return failed(t) ? FAILURE : contract(t, &e);
}

static const struct function functions[] = {
    {{"einsum"},
     "subscripts, x1, x2=None, x3=None, x4=None, x5=None, x6=None, *, optimize=False",
     "Sums of products, as in 'ij,jk->ik', from left to right. A term may not repeat a label.",
     RULE_NONE,
     .build = build_einsum},
};

const struct function_group einsum_group = {"Einstein's notation", functions, COUNT_OF(functions)};
