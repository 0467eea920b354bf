/* The commands on resident tensors: put, get, drop and list. */
#include "client/command/call.h"
#include "client/command/commands/commands.h"
#include "client/command/operand.h"
#include "client/command/targets.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

#define NAME_COLUMNS 24
#define TYPE_COLUMNS 24

static json_t *empty_json(const fw_response *response)
{
    (void)response;
    return json_object();
}

static fw_status parse_put(const struct options *options, const char **name, struct operand *value,
                           fw_error *error)
{
    const char *text = options->operands.items[1];
    TRY(operand_shared_name(options->operands.items[0], name, error));
    TRY(operand_parse(text, value, error));
    if (value->kind != OPERAND_FILE && value->kind != OPERAND_RANDOM)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "put takes a .npy file or random data such as float32[1024,3], not %s",
                         quote(span_of(text)).text);
    return FW_OK;
}

static fw_status check_put(const struct options *options, fw_error *error)
{
    return parse_put(options, &(const char *){NULL}, &(struct operand){0}, error);
}

static fw_status run_put(const struct options *options, fw_error *error)
{
    const char *name;
    struct operand value;
    TRY(parse_put(options, &name, &value, error));
    TRY(operand_load(&value, true, span_of(name), error));
    fw_request *request = fw_request_put(name, &value.array.tensor);
    const fw_status status = call_and_show(options, request, NULL, empty_json, error);
    fw_request_free(request);
    array_free(&value.array);
    return status;
}

const struct command command_put = {
    .name = "put",
    .synopsis = "/NAME FILE",
    .summary = "Keep a tensor in the daemon",
    .details = "It replaces any tensor of that name, and stays until it is dropped or the daemon\n"
               "stops. FILE is a .npy file, - for standard input, or random data.\n"
               "\n"
               "Examples:\n"
               "  fusewire put /data data.npy\n"
               "  fusewire put /noise 'float32[1024,3]'\n"
               "  fusewire eval 'sum(x)' x=@/data\n",
    .min_operands = 2,
    .max_operands = 2,
    .check = check_put,
    .run = run_put,
};

static fw_status check_name(const struct options *options, fw_error *error)
{
    return operand_shared_name(options->operands.items[0], &(const char *){NULL}, error);
}

/* The file may follow the name, as in put, or -o, as in eval. */
static struct words files_of_get(const struct options *options)
{
    const struct words *operands = &options->operands;
    return operands->count > 1 ? (struct words){operands->items + 1, 1} : options->targets;
}

static fw_status check_get(const struct options *options, fw_error *error)
{
    const struct words files = files_of_get(options);
    if (options->operands.count + options->targets.count > 2 ||
        (files.count == 1 && files.items[0][0] == '@'))
        return error_set(error, FW_INVALID_ARGUMENT, "get takes one TARGET, which is a file");
    TRY(check_name(options, error));
    return targets_check(&files, options->json, error);
}

static fw_status fetch(const struct options *options, struct targets *targets,
                       fw_response **response, fw_error *error)
{
    const char *name;
    TRY(operand_shared_name(options->operands.items[0], &name, error));
    fw_request *request = fw_request_get(name);
    const fw_status status = call_once(options, request, response, error);
    fw_request_free(request);
    TRY(status);

    TRY(targets_deliver(targets, *response, options->json, error));
    if (options->json) {
        printf("{\"tensor\": ");
        TRY(targets_print_json(targets, *response, 0, error));
        printf("}\n");
    }
    return FW_OK;
}

static fw_status run_get(const struct options *options, fw_error *error)
{
    const struct words files = files_of_get(options);
    struct targets targets;
    fw_response *response = NULL;
    fw_status status = targets_open(&targets, &files, error);
    if (status == FW_OK)
        status = fetch(options, &targets, &response, error);
    fw_response_free(response);
    targets_free(&targets);
    return status;
}

const struct command command_get = {
    .name = "get",
    .synopsis = "/NAME [FILE]",
    .summary = "Print or save a resident tensor",
    .details = "Examples:\n"
               "  fusewire get /data\n"
               "  fusewire get /data data.npy\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = OPTION_BIT(OUTPUT),
    .check = check_get,
    .run = run_get,
};

static fw_status run_drop(const struct options *options, fw_error *error)
{
    const char *name;
    TRY(operand_shared_name(options->operands.items[0], &name, error));
    fw_request *request = fw_request_drop(name);
    const fw_status status = call_and_show(options, request, NULL, empty_json, error);
    fw_request_free(request);
    return status;
}

const struct command command_drop = {
    .name = "drop",
    .synopsis = "/NAME",
    .summary = "Free a resident tensor",
    .details = "Example:\n"
               "  fusewire drop /data\n",
    .min_operands = 1,
    .max_operands = 1,
    .check = check_name,
    .run = run_drop,
};

static void pad(int width, int columns)
{
    printf("%*s", MAX(columns - width, 2), "");
}

static void print_listing(const fw_response *response)
{
    for (size_t i = 0; i < fw_response_tensor_count(response); i++) {
        const fw_tensor *tensor = fw_response_tensor(response, i);
        const char *name = fw_response_tensor_name(response, i);
        pad(print_bytes(stdout, name, fw_response_tensor_name_bytes(response, i)), NAME_COLUMNS);
        pad(print_type(stdout, tensor), TYPE_COLUMNS);
        print_size(stdout, fw_tensor_bytes(tensor));
        putchar('\n');
    }
}

static json_t *listing_to_json(const fw_response *response)
{
    return json_pack("{s:o}", "tensors",
                     json_list(response, fw_response_tensor_count(response), json_describe_tensor));
}

static fw_status run_list(const struct options *options, fw_error *error)
{
    fw_request *request = fw_request_list();
    const fw_status status = call_and_show(options, request, print_listing, listing_to_json, error);
    fw_request_free(request);
    return status;
}

const struct command command_list = {
    .name = "list",
    .synopsis = "",
    .summary = "List the resident tensors",
    .details = "Example:\n"
               "  fusewire list --json\n",
    .run = run_list,
};
