#include "engine/language/scope.h"

#include <math.h>
#include <xxhash.h>

#include "engine/language/lookup.h"

static struct variable *slot_for(const struct scope *scope, struct span name)
{
    /* The table's address seeds the hash, so that no text can be prepared to collide. */
    size_t i = XXH3_64bits_withSeed(name.bytes, name.size, (uintptr_t)scope->variables);
    for (;; i++) {
        struct variable *variable = &scope->variables[i % scope->capacity];
        if (!variable->exists || span_equal(variable->name, name))
            return variable;
    }
}

struct scope scope_open(struct translation *t, size_t store_count)
{
    const struct program *program = t->program;
    struct scope scope = {.t = t, .capacity = (program->input_count + store_count) * 3 / 2 + 1};
    scope.variables = translation_alloc(t, scope.capacity, sizeof *scope.variables);
    for (uint32_t i = 0; i < program->input_count && scope.variables; i++) {
        const struct program_input *input = &program->inputs[i];
        if (input->is_addend)
            continue;
        struct variable *variable = slot_for(&scope, input->name);
        if (variable->exists)
            refuse(t, "two inputs are named %s", quote(input->name).text);
        *variable = (struct variable){.exists = true, .input = i, .name = input->name};
    }
    return scope;
}

void scope_bind(struct scope *scope, struct span name, struct value value)
{
    *slot_for(scope, name) = (struct variable){.exists = true, .name = name, .value = value};
}

void scope_store(struct scope *scope, struct span name, struct value value)
{
    struct variable *variable = slot_for(scope, name);
    if (!variable->is_assigned || variable->name.bytes < name.bytes)
        *variable =
            (struct variable){.exists = true, .is_assigned = true, .name = name, .value = value};
}

static struct value load_input(struct translation *t, uint32_t position)
{
    const struct program_input *input = &t->program->inputs[position];
    if (input->number.kind != LITERAL_NONE)
        return value_of_literal(t, &input->number, ORIGIN_NUMBER);
    return value_of_node(graph_input(t->graph, position, &input->type));
}

bool scope_find(struct scope *scope, struct span name, struct value *value)
{
    struct variable *variable = slot_for(scope, name);
    if (!variable->exists)
        return false;
    if (variable->value.kind == VALUE_ABSENT)
        variable->value = load_input(scope->t, variable->input);
    *value = variable->value;
    return true;
}

bool scope_find_builtin(struct span name, bool is_qualified, struct value *value)
{
    /* A bare `e` is far more often an input that was left out. */
    static const struct {
        const char *name;
        double real;
        bool needs_module;
    } constants[] = {
        {"pi", M_PI, false}, {"inf", INFINITY, false}, {"nan", NAN, false}, {"e", M_E, true}};
    static const struct {
        const char *name;
        bool needs_module;
    } modules[] = {{"linalg", false}, {"lib", true}, {"lib.stride_tricks", true}};

    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (span_is(name, constants[i].name) && (is_qualified || !constants[i].needs_module)) {
            *value = value_of_real(constants[i].real);
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        if (span_is(name, modules[i].name) && (is_qualified || !modules[i].needs_module)) {
            *value = (struct value){.kind = VALUE_MODULE, .text = span_of(modules[i].name)};
            return true;
        }
    }
    const struct function *function = function_find(name);
    if (function)
        *value = (struct value){.kind = VALUE_FUNCTION, .function = function};
    else if (span_is(name, "newaxis"))
        *value = NONE;
    else if (!is_qualified && (span_is(name, "np") || span_is(name, "numpy")))
        *value = (struct value){.kind = VALUE_MODULE};
    else
        return value_find_dtype(name, value);
    return true;
}

struct value scope_require_builtin(struct translation *t, struct span name, bool is_qualified)
{
    struct value value;
    if (scope_find_builtin(name, is_qualified, &value))
        return value;
    const char *advice = function_advice(name);
    if (advice)
        return fail(t, FW_UNIMPLEMENTED, "there is no function %s; %s", quote(name).text, advice);
    return fail(t, FW_UNIMPLEMENTED, "there is no function %s; the nearest name is '%s'",
                quote(name).text, function_nearest(name));
}
