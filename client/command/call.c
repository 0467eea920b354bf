#include "client/command/call.h"

#include <unistd.h>

#include "client/command/text/json.h"
#include "client/command/text/print.h"
#include "client/library/client.h"

#define FIRST_PROGRESS_US 500000
#define PROGRESS_US 100000

/* Less than this is the reply to a hello, or a description of what is to come. */
#define NOTABLE_BYTES (64 * KIB)

static void show_progress(const fw_client *client)
{
    const struct outgoing *outgoing = &client->outgoing;
    fputs(PRINT_CLEAR_LINE, stderr);
    if (!outgoing_is_empty(outgoing)) {
        fputs("sent ", stderr);
        print_size(stderr, outgoing->sent_bytes);
        fputs(" of ", stderr);
        print_size(stderr, outgoing->total_bytes);
    } else if (client->transport.received_bytes >= NOTABLE_BYTES) {
        fputs("received ", stderr);
        print_size(stderr, client->transport.received_bytes);
    } else {
        fputs("waiting for the daemon", stderr);
    }
}

static fw_status await_response(fw_client *client, fw_response **response, fw_error *error)
{
    fw_status status =
        fw_receive(client, isatty(STDERR_FILENO) ? FIRST_PROGRESS_US : FW_FOREVER, response, error);
    if (status != FW_OK || *response)
        return status;
    while (status == FW_OK && !*response) {
        show_progress(client);
        status = fw_receive(client, PROGRESS_US, response, error);
    }
    fputs(PRINT_CLEAR_LINE, stderr);
    return status;
}

/* As fw_call, with progress on a terminal once it has taken a while. */
static fw_status call(fw_client *client, const fw_request *request, fw_response **response,
                      fw_error *error)
{
    *response = NULL;
    TRY(fw_submit(client, request, 0, error));
    TRY(await_response(client, response, error));
    const fw_status status = fw_response_status(*response, error);
    if (status != FW_OK) {
        fw_response_free(*response);
        *response = NULL;
    }
    return status;
}

fw_status call_once(const struct options *options, const fw_request *request,
                    fw_response **response, fw_error *error)
{
    fw_client *client;
    TRY(fw_client_new(options->address, &client, error));
    const fw_status status = call(client, request, response, error);
    fw_client_free(client);
    return status;
}

fw_status call_and_show(const struct options *options, const fw_request *request,
                        void (*print)(const fw_response *response),
                        json_t *(*to_json)(const fw_response *response), fw_error *error)
{
    fw_response *response;
    TRY(call_once(options, request, &response, error));
    fw_status status = FW_OK;
    if (options->json)
        status = json_print(stdout, to_json(response), error);
    else if (print)
        print(response);
    fw_response_free(response);
    return status;
}
