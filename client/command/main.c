#include <errno.h>
#include <locale.h>

#include "client/command/commands/commands.h"
#include "client/command/expression.h"
#include "client/command/files/output_file.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

#define COMMON_OPTIONS (OPTION_BIT(ADDRESS) | OPTION_BIT(JSON) | OPTION_BIT(HELP))

enum exit_code {
    SUCCEEDED,
    FAILED,
    MISUSED,
};

static const struct command *const commands[] = {
    &command_eval, &command_explain, &command_put,  &command_get,       &command_drop,
    &command_list, &command_stats,   &command_load, &command_functions, &command_doctor,
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    }
    return NULL;
}

static void print_overview(FILE *out)
{
    fprintf(out, "Usage: fusewire COMMAND [OPERAND]... [OPTION]...\n"
                 "Run NumPy-style expressions as fused kernels in the fusewired daemon.\n"
                 "\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out, "\nOptions:\n");
    options_print_help(out, COMMON_OPTIONS | OPTION_BIT(VERSION));
    fprintf(out, "\nExample:\n"
                 "  fusewired    # in another terminal\n"
                 "  fusewire eval 'sqrt(sum(x * x, axis=1))' 'x=float32[1024,3]'\n"
                 "\nFor more on a command, run: fusewire COMMAND --help\n");
}

static void print_usage(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: fusewire %s %s%s[OPTION]...\n", command->name, command->synopsis,
            *command->synopsis ? " " : "");
}

static void print_help(const struct command *command)
{
    if (!command) {
        print_overview(stdout);
        return;
    }
    print_usage(stdout, command);
    printf("%s.\n\n%s\nOptions:\n", command->summary, command->details);
    options_print_help(stdout, command->options | COMMON_OPTIONS);
}

static fw_status check_usage(const struct command *command, const struct options *options,
                             fw_error *error)
{
    const struct words *operands = &options->operands;
    if (!command)
        return error_set(error, FW_INVALID_ARGUMENT, "unknown command %s",
                         quote(span_of(options->command)).text);
    TRY(options_restrict(options, command->options | COMMON_OPTIONS, error));
    if (operands->count < command->min_operands)
        return error_set(error, FW_INVALID_ARGUMENT, "%s is missing an operand", command->name);
    if (operands->count > command->max_operands)
        return error_set(error, FW_INVALID_ARGUMENT, "unexpected operand %s",
                         quote(span_of(operands->items[command->max_operands])).text);
    return command->check ? command->check(options, error) : FW_OK;
}

static void print_error(const struct options *options, const fw_error *error)
{
    fflush(stdout);
    if (options->json) {
        json_t *document =
            json_pack("{s:{s:s, s:o}}", "error", "code", fw_status_name(error->status), "message",
                      json_from_text(error->message));
        if (json_print(stderr, document, &(fw_error){0}) == FW_OK)
            return;
    }
    fprintf(stderr, "fusewire: ");
    print_text(stderr, error->message);
    fputc('\n', stderr);
}

static enum exit_code misused(const struct options *options, const fw_error *error)
{
    const struct command *command = find_command(options->command);
    print_error(options, error);
    if (options->json)
        return MISUSED;
    if (command)
        print_usage(stderr, command);
    fprintf(stderr, "For more, run: fusewire %s%s--help\n", command ? command->name : "",
            command ? " " : "");
    return MISUSED;
}

static enum exit_code execute(const struct command *command, struct options *options)
{
    const bool has_expression = command->options & OPTION_BIT(FILE) && options->operands.count > 0;
    struct buffer text = {0};
    fw_error error;
    fw_status status = has_expression ? expression_load(options, &text, &error) : FW_OK;
    if (status == FW_OK)
        status = command->run(options, &error);
    if (status != FW_OK) {
        print_error(options, &error);
        if (has_expression && !options->json)
            expression_print_fault(stderr, options->operands.items[0], &error);
    }
    buffer_free(&text);
    return status == FW_OK ? SUCCEEDED : FAILED;
}

static enum exit_code run(struct options *options)
{
    const struct command *command = find_command(options->command);
    fw_error error;
    if (options->version) {
        printf("fusewire " FW_VERSION "\n");
        return SUCCEEDED;
    }
    if (options->command && strcmp(options->command, "help") == 0) {
        print_help(find_command(options->operands.items[0]));
        return SUCCEEDED;
    }
    if (options->help && (command || !options->command)) {
        print_help(command);
        return SUCCEEDED;
    }
    if (!options->command) {
        print_overview(stderr);
        return MISUSED;
    }
    if (check_usage(command, options, &error) != FW_OK)
        return misused(options, &error);
    return execute(command, options);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* For the width of characters; the wire is always UTF-8. */
    output_file_handle_signals();

    struct options options;
    fw_error error;
    enum exit_code code = options_parse(&options, argc, argv, &error) == FW_OK
                              ? run(&options)
                              : misused(&options, &error);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_format(&error, FW_UNAVAILABLE, "cannot write to standard output: %s",
                     strerror(errno));
        print_error(&options, &error);
        code = FAILED;
    }
    options_free(&options);
    return code;
}
