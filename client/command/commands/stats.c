#include <inttypes.h>

#include "client/command/call.h"
#include "client/command/commands/commands.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

static void print_counters(const fw_response *response)
{
    const size_t count = fw_response_counter_count(response);
    int widest = 0;
    for (size_t i = 0; i < count; i++)
        widest = MAX(widest, (int)strlen(fw_response_counter(response, i)->name));

    for (size_t i = 0; i < count; i++) {
        const fw_counter *counter = fw_response_counter(response, i);
        const int width = print_text(stdout, counter->name);
        printf("%*s  %" PRIu64 "\n", widest - width, "", counter->value);
    }
}

static json_t *counters_to_json(const fw_response *response)
{
    json_t *counters = json_object();
    for (size_t i = 0; i < fw_response_counter_count(response); i++) {
        const fw_counter *counter = fw_response_counter(response, i);
        counters = json_with(counters, counter->name, json_integer((json_int_t)counter->value));
    }
    return counters;
}

static fw_status run_stats(const struct options *options, fw_error *error)
{
    fw_request *request = fw_request_stats();
    const fw_status status =
        call_and_show(options, request, print_counters, counters_to_json, error);
    fw_request_free(request);
    return status;
}

const struct command command_stats = {
    .name = "stats",
    .synopsis = "",
    .summary = "Show the daemon's counters",
    .details = "Example:\n"
               "  fusewire stats --address unix:/run/fusewire.sock\n",
    .run = run_stats,
};
