/* A tour of libfusewire: a blocking call, pipelining, the graph builder, shared memory, and an
 * event loop.
 *
 *     cc -Ibuild/include client/examples/tour.c build/libfusewire.a -lssl -lcrypto -lm -o tour */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "fusewire.h"

#define SCALES 4

static const float values[2][3] = {{1, 2, 3}, {4, 5, 6}};
static const fw_tensor x = {.dtype = FW_FLOAT32, .rank = 2, .shape = {2, 3}, .data = values};
static fw_error error;

static _Noreturn void fail(void)
{
    fprintf(stderr, "%s: %s\n", fw_status_name(error.status), error.message);
    exit(EXIT_FAILURE);
}

static void check(fw_status status)
{
    if (status != FW_OK)
        fail();
}

/* Sends a request, waits for its response and frees the request. */
static fw_response *call(fw_client *client, fw_request *request)
{
    fw_response *response;
    const fw_status status = fw_call(client, request, &response, &error);
    fw_request_free(request);
    check(status);
    return response;
}

static void blocking_call(fw_client *client)
{
    fw_request *request = fw_request_eval("sum(x * x)");
    fw_input_tensor(request, "x", &x);

    fw_response *response = call(client, request);
    const float *sum = fw_response_tensor(response, 0)->data;
    printf("sum(x * x) = %g\n", *sum);
    fw_response_free(response);
}

/* x is uploaded once, and every request is sent before any answer is read. */
static void pipelining(fw_client *client)
{
    fw_response_free(call(client, fw_request_put("kept", &x)));
    for (int scale = 0; scale < SCALES; scale++) {
        fw_request *request = fw_request_eval("max(x * scale)");
        fw_input_resident(request, "x", "kept");
        fw_input_int(request, "scale", scale);
        check(fw_send(client, request, (uint64_t)scale, &error));
        fw_request_free(request);
    }

    float maxima[SCALES] = {0};
    for (int i = 0; i < SCALES; i++) {
        fw_response *response; /* They come in any order; the tag tells which one this is. */
        check(fw_receive(client, FW_FOREVER, &response, &error));
        check(fw_response_status(response, &error));
        maxima[fw_response_tag(response)] = *(const float *)fw_response_tensor(response, 0)->data;
        fw_response_free(response);
    }
    for (int scale = 0; scale < SCALES; scale++)
        printf("max(x * %d) = %g\n", scale, maxima[scale]);
}

static void graph_builder(fw_client *client)
{
    fw_graph *graph = fw_graph_new();
    const fw_node input = fw_graph_input(graph, "x");
    const fw_node two = fw_graph_int(graph, 2);
    const fw_node doubled = fw_graph_op(graph, "multiply", (fw_node[]){input, two}, 2);
    const fw_node sums = fw_graph_op(graph, "sum", &doubled, 1);
    fw_graph_set_int(graph, sums, "axis", 0);
    fw_graph_output(graph, sums);

    fw_request *request = fw_request_eval_graph(graph);
    fw_graph_free(graph);
    fw_input_tensor(request, "x", &x);

    fw_response *response = call(client, request);
    const float *columns = fw_response_tensor(response, 0)->data;
    printf("sum(x * 2, axis=0) = [%g %g %g]\n", columns[0], columns[1], columns[2]);
    fw_response_free(response);
}

static void shared_memory(fw_client *client)
{
    fw_tensor counts = {.dtype = FW_INT64, .rank = 1, .shape = {100000}};
    int64_t *values = fw_tensor_alloc(client, &counts, &error);
    if (!values)
        fail();
    for (int64_t i = 0; i < counts.shape[0]; i++)
        values[i] = i;

    fw_request *request = fw_request_eval("cumsum(x)");
    fw_input_tensor(request, "x", &counts);
    fw_into_tensor(request, &counts); /* In place. Nothing but the request crosses the socket. */
    fw_response_free(call(client, request));
    printf("in shared memory, cumsum(x) = %lld\n", (long long)values[counts.shape[0] - 1]);
    check(fw_tensor_free(client, &counts, &error));
}

static void event_loop(fw_client *client)
{
    float sums[3] = {0};
    int pending = 0;
    for (; pending < 3; pending++) {
        fw_request *request = fw_request_eval("sum(x) + n");
        fw_input_tensor(request, "x", &x);
        fw_input_int(request, "n", pending);
        check(fw_submit(client, request, (uint64_t)pending, &error));
        fw_request_free(request);
    }

    while (pending > 0) {
        const short events = fw_client_wants_to_write(client) ? POLLIN | POLLOUT : POLLIN;
        poll(&(struct pollfd){.fd = fw_client_descriptor(client), .events = events}, 1, -1);
        for (fw_response *response;; pending--) {
            check(fw_receive(client, 0, &response, &error));
            if (!response)
                break;
            check(fw_response_status(response, &error));
            sums[fw_response_tag(response)] = *(const float *)fw_response_tensor(response, 0)->data;
            fw_response_free(response);
        }
    }
    for (int n = 0; n < 3; n++)
        printf("from an event loop, sum(x) + %d = %g\n", n, sums[n]);
}

int main(void)
{
    fw_client *client;
    check(fw_client_new(NULL, &client, &error));
    blocking_call(client);
    pipelining(client);
    graph_builder(client);
    shared_memory(client);
    event_loop(client);
    fw_client_free(client);
    return EXIT_SUCCESS;
}
