#include "engine/language/binding.h"

#include <assert.h>

#include "engine/language/evaluator.h"

/* What NumPy, or a library of neural networks, calls some of our parameters. */
static const struct {
    const char *theirs;
    const char *ours;
} spellings[] = {
    {"a", "x"},
    {"x", "x1"},
    {"y", "x2"},
    {"v", "x2"},
    {"a_min", "min"},
    {"a_max", "max"},
    {"ddof", "correction"},
    {"ndigits", "decimals"},
    {"newshape", "shape"},
    {"size", "shape"},
    {"reps", "repetitions"},
    {"N", "n_rows"},
    {"M", "n_cols"},
    {"alpha", "negative_slope"},
    {"interpolation", "method"},
    {"data", "values"},
    {"segment_ids", "ids"},
    {"num_segments", "count"},
    {"length", "minlength"},
};

/* NumPy takes these in many functions, so they are a gap here and not the user's mistake. */
static const char *const numpy_keywords[] = {"out",   "where",   "initial", "dtype",
                                             "order", "casting", "device"};

struct signature {
    size_t positional; /* The rest need their keyword. */
    bool is_variadic;  /* The first parameter takes every positional argument. */
    struct span defaults[CALL_MAX_VALUES];
};

/* Also gives the call its names. */
static struct signature read_signature(struct call *call)
{
    const char *next = call->function->parameters;
    struct signature signature = {.positional = SIZE_MAX};
    for (; *next; next += strspn(next, ", ")) {
        if (*next == '*' && *++next == ',') {
            signature.positional = call->count;
            continue;
        }
        assert(call->count < CALL_MAX_VALUES);
        const size_t name_size = strcspn(next, "=,");
        const size_t size = strcspn(next, ",");
        if (name_size < size)
            signature.defaults[call->count] =
                (struct span){next + name_size + 1, size - name_size - 1};
        call->names[call->count++] = (struct span){next, name_size};
        next += size;
    }
    signature.is_variadic = call->function->parameters[0] == '*';
    signature.positional = MIN(signature.positional, call->count);
    return signature;
}

static struct value *find_parameter(struct call *call, struct span keyword)
{
    for (size_t i = 0; i < call->count; i++) {
        if (span_equal(call->names[i], keyword))
            return &call->args[i];
    }
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (span_is(keyword, spellings[i].theirs))
            return find_parameter(call, span_of(spellings[i].ours));
    }
    return NULL;
}

static void refuse_keyword(const struct call *call, struct span keyword)
{
    fw_status status = FW_INVALID_ARGUMENT;
    for (size_t i = 0; i < COUNT_OF(numpy_keywords); i++) {
        if (span_is(keyword, numpy_keywords[i]))
            status = FW_UNIMPLEMENTED;
    }
    fail(call->t, status, "there is no parameter %s in (%s)", quote(keyword).text,
         call->function->parameters);
}

static void bind_keyword(struct call *call, const struct argument *argument)
{
    struct value *parameter = find_parameter(call, argument->keyword);
    if (!parameter)
        refuse_keyword(call, argument->keyword);
    else if (parameter->kind != VALUE_ABSENT)
        refuse(call->t, "the argument %s is given twice",
               quote(call->names[parameter - call->args]).text);
    else
        *parameter = argument->value;
}

static struct value read_default(struct translation *t, struct span name, struct span text)
{
    if (text.size == 0)
        return refuse(t, "the argument %s is missing", quote(name).text);
    return span_is(text, "None") ? NONE : evaluate_formula(t, text, NULL);
}

void bind_arguments(struct call *call, const struct argument *arguments, size_t count)
{
    struct translation *t = call->t;
    const struct signature signature = read_signature(call);
    size_t positional = 0;
    while (positional < count && !arguments[positional].is_named)
        positional++;

    if (signature.is_variadic)
        call->args[0] = value_new_sequence(t, VALUE_TUPLE, positional);
    else if (positional > signature.positional)
        refuse(t, "too many arguments: at most %zu without a keyword in (%s)", signature.positional,
               call->function->parameters);
    struct value *places = signature.is_variadic ? call->args[0].items : call->args;
    for (size_t i = 0; i < count && !failed(t); i++) {
        if (i < positional)
            places[i] = arguments[i].value;
        else
            bind_keyword(call, &arguments[i]);
    }
    for (size_t i = 0; i < call->count; i++) {
        if (call->args[i].kind == VALUE_ABSENT)
            call->args[i] = read_default(t, call->names[i], signature.defaults[i]);
    }
}
