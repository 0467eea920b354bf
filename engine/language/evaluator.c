/* The stack machine that runs the parser's instructions. */
#include "engine/language/evaluator.h"

#include <assert.h>

#include "engine/language/attributes.h"
#include "engine/language/lookup.h"
#include "engine/language/outputs.h"
#include "engine/language/scope.h"
#include "engine/language/syntax/parser.h"
#include "engine/language/values/arguments.h"

#define FIRST_STACK_CAPACITY 16

/* Leaves a formula room for its own variables. */
#define FORMULA_SCOPE_CAPACITY (2 * CALL_MAX_VALUES)

struct formula {
    struct formula *next;
    struct span text;
    struct code code;
};

struct machine {
    struct translation *t;
    struct scope scope;
    struct argument *stack;
    size_t depth;
    size_t capacity;
};

static bool grow_stack(struct machine *machine, size_t capacity)
{
    struct argument *stack = translation_alloc(machine->t, capacity, sizeof *stack);
    if (!stack)
        return false;
    for (size_t i = 0; i < machine->depth; i++)
        stack[i] = machine->stack[i];
    machine->stack = stack;
    machine->capacity = capacity;
    return true;
}

static void push(struct machine *machine, struct value value)
{
    if (machine->depth == machine->capacity && !grow_stack(machine, 2 * machine->capacity))
        return;
    machine->stack[machine->depth++] = (struct argument){.value = value};
}

/* The slots stay valid until the next push. */
static struct argument *pop(struct machine *machine, size_t count)
{
    machine->depth -= count;
    return machine->stack + machine->depth;
}

static struct value load_name(struct machine *machine, struct span name)
{
    struct value value;
    if (scope_find(&machine->scope, name, &value) || scope_find_builtin(name, false, &value))
        return value;
    return refuse(machine->t, "unknown name %s; %s", quote(name).text,
                  describe_inputs(machine->t->program).text);
}

static struct value load_callee(struct machine *machine, struct span name)
{
    struct value value;
    if (!scope_find(&machine->scope, name, &value))
        return scope_require_builtin(machine->t, name, false);
    if ((value.kind == VALUE_TENSOR || value.kind == VALUE_NUMBER) && function_find(name))
        return refuse(machine->t, "%s is %s here, which hides the function; write np.%.*s",
                      quote(name).text, value_describe(value).text, (int)name.size, name.bytes);
    return value;
}

static struct value make_sequence(struct machine *machine, enum value_kind kind, size_t count)
{
    const struct value sequence = value_new_sequence(machine->t, kind, count);
    for (size_t i = sequence.count; i-- > 0;)
        sequence.items[i] = pop(machine, 1)->value;
    return sequence;
}

static void unpack(struct machine *machine, size_t count)
{
    struct translation *t = machine->t;
    const struct value source = pop(machine, 1)->value;
    const struct shape *shape = value_shape(source);
    if (value_is_sequence(source) && source.count == count) {
        for (size_t i = 0; i < count; i++)
            push(machine, source.items[i]);
    } else if (shape->rank > 0 && (size_t)shape->sizes[0] == count) {
        const struct function *getitem = function_find(span_of("getitem"));
        for (size_t i = 0; i < count; i++) {
            const struct argument row[] = {{.value = source}, {.value = value_of_integer(i)}};
            push(machine, call_function(t, getitem, row, COUNT_OF(row)));
        }
    } else {
        refuse(t, "%s cannot be unpacked into %zu names", value_describe(source).text, count);
    }
}

/* As in x.shape[:-1] + (2, -1). */
static struct value concatenate(struct translation *t, struct value first, struct value second)
{
    const struct value both = value_new_sequence(t, first.kind, first.count + second.count);
    for (size_t i = 0; i < both.count; i++)
        both.items[i] = i < first.count ? first.items[i] : second.items[i - first.count];
    return both;
}

/* As in (1,) * x.ndim. */
static struct value repeat(struct translation *t, struct value sequence, struct value times)
{
    const int64_t given = read_integer(t, times, "what a list is multiplied by");
    const size_t count = (size_t)MIN(MAX(given, 0), (int64_t)TRANSLATION_MAX_EXPANSION + 1);
    const struct value all = value_new_sequence(t, sequence.kind, sequence.count * count);
    for (size_t i = 0; i < all.count; i++)
        all.items[i] = sequence.items[i % sequence.count];
    return all;
}

/* Until a tensor joins them, + and * treat sequences as Python does. */
static struct value operate(struct machine *machine, const struct instruction *instruction)
{
    const struct argument *operands = pop(machine, instruction->count);
    const struct value left = operands[0].value;
    const struct value right = operands[instruction->count - 1].value;
    const struct span symbol = instruction->count == 2 ? instruction->mark.text : span_of("");
    if (span_is(symbol, "+") && value_is_sequence(left) && right.kind == left.kind)
        return concatenate(machine->t, left, right);
    if (span_is(symbol, "*") && value_is_sequence(left) && right.kind == VALUE_NUMBER)
        return repeat(machine->t, left, right);
    if (span_is(symbol, "*") && value_is_sequence(right) && left.kind == VALUE_NUMBER)
        return repeat(machine->t, right, left);
    return call_function(machine->t, instruction->function, operands, instruction->count);
}

static void execute(struct machine *machine, const struct instruction *instruction)
{
    const struct span name = instruction->mark.text;
    const size_t count = instruction->count;
    switch (instruction->kind) {
    case PUSH_VALUE:
        push(machine, *instruction->value);
        break;
    case PUSH_NAME:
        push(machine, load_name(machine, name));
        break;
    case PUSH_CALLEE:
        push(machine, load_callee(machine, name));
        break;
    case GET_ATTRIBUTE:
        push(machine, attribute_get(machine->t, pop(machine, 1)->value, name));
        break;
    case MAKE_TUPLE:
        push(machine, make_sequence(machine, VALUE_TUPLE, count));
        break;
    case MAKE_LIST:
        push(machine, make_sequence(machine, VALUE_LIST, count));
        break;
    case MAKE_SLICE:
        push(machine, make_sequence(machine, VALUE_SLICE, count));
        break;
    case NAME_ARGUMENT:
        machine->stack[machine->depth - 1].is_named = true;
        machine->stack[machine->depth - 1].keyword = name;
        break;
    case CALL:
        push(machine, call_value(machine->t, pop(machine, count + 1), count));
        break;
    case OPERATE:
        push(machine, operate(machine, instruction));
        break;
    case STORE:
        scope_store(&machine->scope, name, pop(machine, 1)->value);
        break;
    case UNPACK:
        unpack(machine, count);
        break;
    case DUPLICATE:
        push(machine, machine->stack[machine->depth - 1].value);
        break;
    case DROP:
        pop(machine, 1);
        break;
    }
}

static struct value run(struct translation *t, const struct code *code, struct scope scope)
{
    struct argument stack[FIRST_STACK_CAPACITY] = {0};
    struct machine machine = {.t = t, .scope = scope, .stack = stack, .capacity = COUNT_OF(stack)};
    for (size_t i = 0; i < code->count && graph_status(t->graph) == FW_OK; i++) {
        if (!t->function) /* Within one, the place stays that of its call. */
            t->place = code->instructions[i].mark.place;
        execute(&machine, &code->instructions[i]);
    }
    return failed(t) ? FAILURE : machine.stack[0].value;
}

void evaluate_text(struct translation *t)
{
    struct code code;
    if (parse(t, t->program->text.size > 0 ? t->program->text : span_of(""), &code) != FW_OK)
        return;
    t->place = (struct text_place){1, 1};
    struct value result = run(t, &code, scope_open(t, code.store_count));
    if (failed(t))
        return;

    t->place = code.result_place;
    if (result.kind == VALUE_TUPLE)
        outputs_add(t, result.items, result.count);
    else
        outputs_add(t, &result, 1);
}

static const struct code *parse_once(struct translation *t, struct span text)
{
    for (const struct formula *known = t->formulas; known; known = known->next) {
        if (span_equal(known->text, text))
            return &known->code;
    }
    struct formula *formula = translation_alloc(t, 1, sizeof *formula);
    if (!formula || parse(t, text, &formula->code) != FW_OK)
        return NULL;
    formula->text = text;
    formula->next = t->formulas;
    t->formulas = formula;
    return &formula->code;
}

struct value evaluate_formula(struct translation *t, struct span text, const struct call *call)
{
    const struct code *code = parse_once(t, text);
    if (!code)
        return FAILURE;
    assert(code->store_count < FORMULA_SCOPE_CAPACITY - CALL_MAX_VALUES);
    struct variable variables[FORMULA_SCOPE_CAPACITY] = {0};
    struct scope scope = {t, variables, COUNT_OF(variables)};
    for (size_t i = 0; call && i < call->count; i++)
        scope_bind(&scope, call->names[i], call->args[i]);
    return run(t, code, scope);
}
