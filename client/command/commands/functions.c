/* The functions command: what the daemon's language has. */
#include "client/command/call.h"
#include "client/command/commands/commands.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

struct selection {
    const fw_response *response;
    const char *word; /* NULL selects every function. */
    bool (*matches)(const char *text, const char *word);
};

static bool is_word(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static bool has_word(const char *text, const char *word)
{
    return strcasestr(text, word) != NULL;
}

static bool is_selected(const struct selection *selection, const fw_function *function)
{
    const char *word = selection->word;
    bool selected = !word || selection->matches(function->name, word) ||
                    selection->matches(function->group, word);
    for (size_t i = 0; i < function->alias_count && !selected; i++)
        selected = selection->matches(function->aliases[i], word);
    return selected;
}

/* The first selected function from `*index` on, which moves past it. NULL if there is none. */
static const fw_function *next_selected(const struct selection *selection, size_t *index)
{
    const fw_function *function;
    do
        function = fw_response_function(selection->response, (*index)++);
    while (function && !is_selected(selection, function));
    return function;
}

static const char *without_module(const char *name)
{
    static const char *const modules[] = {"np.", "numpy."};
    for (size_t i = 0; name && i < COUNT_OF(modules); i++) {
        if (strncmp(name, modules[i], strlen(modules[i])) == 0)
            return name + strlen(modules[i]);
    }
    return name;
}

static fw_status select_functions(struct selection *selection, const char *name, fw_error *error)
{
    selection->word = without_module(name);
    selection->matches = is_word;
    if (!name || next_selected(selection, &(size_t){0}))
        return FW_OK;
    selection->matches = has_word;
    if (next_selected(selection, &(size_t){0}))
        return FW_OK;
    return error_set(error, FW_NOT_FOUND,
                     "no function has %s in its name; to see them all, run: fusewire functions",
                     quote(span_of(name)).text);
}

static void print_after(const char *lead, const char *text)
{
    fputs(lead, stdout);
    print_text(stdout, text);
}

static void print_function(const fw_function *function)
{
    print_after("  ", function->signature);
    print_after("\n      ", function->summary);
    for (size_t i = 0; i < function->alias_count; i++)
        print_after(i == 0 ? " Also: " : ", ", function->aliases[i]);
    if (function->is_method || function->is_attribute)
        print_after(function->alias_count == 0 ? " Also: x." : ", x.", function->name);
    puts(function->is_method ? "()" : "");
}

static void print_selection(const struct selection *selection)
{
    const char *group = NULL;
    size_t index = 0;
    for (const fw_function *function; (function = next_selected(selection, &index));) {
        if (!group || strcmp(group, function->group) != 0) {
            print_after(group ? "\n" : "", function->group);
            putchar('\n');
        }
        group = function->group;
        print_function(function);
    }
}

static json_t *function_to_json(const fw_function *function)
{
    json_t *aliases = json_array();
    for (size_t i = 0; i < function->alias_count; i++)
        aliases = json_append(aliases, json_from_text(function->aliases[i]));
    json_t *json = json_object();
    json = json_with(json, "name", json_from_text(function->name));
    json = json_with(json, "aliases", aliases);
    json = json_with(json, "group", json_from_text(function->group));
    json = json_with(json, "signature", json_from_text(function->signature));
    json = json_with(json, "summary", json_from_text(function->summary));
    json = json_with(json, "method", json_boolean(function->is_method));
    return json_with(json, "attribute", json_boolean(function->is_attribute));
}

static json_t *selection_to_json(const struct selection *selection)
{
    json_t *list = json_array();
    size_t index = 0;
    for (const fw_function *function; (function = next_selected(selection, &index));)
        list = json_append(list, function_to_json(function));
    return json_pack("{s:o}", "functions", list);
}

static fw_status show(const struct options *options, const fw_response *response, fw_error *error)
{
    struct selection selection = {.response = response};
    TRY(select_functions(&selection, options->operands.items[0], error));
    if (options->json)
        return json_print(stdout, selection_to_json(&selection), error);
    print_selection(&selection);
    return FW_OK;
}

static fw_status run_functions(const struct options *options, fw_error *error)
{
    fw_request *request = fw_request_functions();
    fw_response *response = NULL;
    fw_status status = call_once(options, request, &response, error);
    if (status == FW_OK)
        status = show(options, response, error);
    fw_response_free(response);
    fw_request_free(request);
    return status;
}

const struct command command_functions = {
    .name = "functions",
    .synopsis = "[NAME]",
    .summary = "List the functions that an expression can use",
    .details = "With a NAME, shows that function, or else those with NAME in a name or a heading.\n"
               "\n"
               "Examples:\n"
               "  fusewire functions sum\n"
               "  fusewire functions nan --json\n",
    .max_operands = 1,
    .run = run_functions,
};
