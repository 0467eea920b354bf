/* Fails each allocation of the client library in turn. Its argument is the address of a daemon. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/include/fusewire.h"
#include "common/macros.h"
#include "tests/faults/fuses.h"

/* Too many for one chunk. */
#define VALUE_COUNT 300000
#define PIPELINE_DEPTH 20

/* These use a new connection, and are false once it has reported a lack of memory. */
typedef bool exchange_fn(fw_client *client);

static const char *address;
static int32_t values[VALUE_COUNT];
static const fw_tensor large = {FW_INT32, 1, {VALUE_COUNT}, values};
static const fw_tensor small = {FW_INT32, 1, {4}, values};
static fw_error error;
static enum fuse swept;

static bool succeeds(fw_status status)
{
    if (status != FW_OK && (status != FW_RESOURCE_EXHAUSTED || !fuse_has_blown(swept)))
        fail_msg("%s: %s", fw_status_name(status), error.message);
    return status == FW_OK;
}

/* Frees the request. NULL after a failure. */
static fw_response *call(fw_client *client, fw_request *request)
{
    fw_response *response;
    const bool succeeded = succeeds(fw_call(client, request, &response, &error));
    assert_true(succeeded == (response != NULL));
    fw_request_free(request);
    return response;
}

/* Frees the response, which may be NULL. So may `expected`. */
static bool gives(fw_response *response, const fw_tensor *expected)
{
    if (!response)
        return false;
    if (expected) {
        const fw_tensor *tensor = fw_response_tensor(response, 0);
        assert_int_equal(fw_tensor_bytes(tensor), fw_tensor_bytes(expected));
        assert_memory_equal(tensor->data, expected->data, fw_tensor_bytes(expected));
    }
    fw_response_free(response);
    return true;
}

static bool has_some(fw_response *response, size_t (*count)(const fw_response *))
{
    assert_true(!response || count(response) > 0);
    return gives(response, NULL);
}

static fw_request *with_input(fw_request *request, const fw_tensor *x)
{
    fw_input_tensor(request, "x", x);
    return request;
}

static bool inquiries(fw_client *client)
{
    return has_some(call(client, fw_request_hello()), fw_response_counter_count) &&
           has_some(call(client, fw_request_stats()), fw_response_counter_count) &&
           has_some(call(client, fw_request_functions()), fw_response_function_count) &&
           has_some(call(client, with_input(fw_request_prepare("sum(x)"), &large)),
                    fw_response_kernel_count);
}

static bool residents(fw_client *client)
{
    if (!gives(call(client, fw_request_put("x", &large)), NULL))
        return false;
    fw_request *update = with_input(fw_request_eval("x * k"), &small);
    fw_input_int(update, "k", 1);
    fw_into_rows(update, "x", 0);
    return gives(call(client, update), NULL) && gives(call(client, fw_request_get("x")), &large) &&
           has_some(call(client, fw_request_list()), fw_response_tensor_count) &&
           gives(call(client, fw_request_drop("x")), NULL);
}

static bool graphs(fw_client *client)
{
    fw_graph *graph = fw_graph_new();
    const fw_node factors[] = {fw_graph_input(graph, "x"), fw_graph_int(graph, 1)};
    const fw_node product = fw_graph_op(graph, "multiply", factors, COUNT_OF(factors));
    const fw_node same = fw_graph_op(graph, "expand_dims", &product, 1);
    fw_graph_set_ints(graph, same, "axis", (int64_t[]){0}, 1);
    fw_graph_output(graph, same);
    fw_request *request = with_input(fw_request_eval_graph(graph), &small);
    fw_graph_free(graph);
    return gives(call(client, request), &small);
}

static bool shared_memory(fw_client *client)
{
    fw_tensor shared = large;
    if (!fw_tensor_alloc(client, &shared, &error))
        return succeeds(error.status);
    fw_request *request = with_input(fw_request_eval("x"), &large);
    fw_into_tensor(request, &shared);
    return gives(call(client, request), &large) &&
           succeeds(fw_tensor_free(client, &shared, &error));
}

static bool pipelining(fw_client *client)
{
    fw_request *request = with_input(fw_request_eval("x"), &small);
    int pending = 0;
    while (pending < PIPELINE_DEPTH &&
           succeeds((pending % 2 ? fw_send : fw_submit)(client, request, 0, &error)))
        pending++;
    fw_request_free(request);

    bool succeeded = pending == PIPELINE_DEPTH;
    for (fw_response *response; pending > 0; pending--) {
        if (!succeeds(fw_receive(client, FW_FOREVER, &response, &error)))
            return false;
        const bool has_output = succeeds(fw_response_status(response, &error));
        gives(response, has_output ? &small : NULL);
        succeeded &= has_output;
    }
    return succeeded;
}

static int open_descriptor_count(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 100; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

/* After a failure, a client either works or says that it has failed for good. */
static void take_turn(exchange_fn *exchange)
{
    fw_client *client;
    if (succeeds(fw_client_new_with_token(address, "ignored", &client, &error)) &&
        !exchange(client))
        exchange(client);
    fw_client_free(client);
}

static void sweep_fuse(exchange_fn *exchange, enum fuse fuse)
{
    swept = fuse;
    const int descriptors = open_descriptor_count();
    int count = 0;
    do {
        fuse_set(fuse, ++count);
        take_turn(exchange);
        assert_int_equal(open_descriptor_count(), descriptors);
    } while (fuse_has_blown(fuse));
    fuse_set(fuse, 0);
    assert_true(count > 1);
}

static void sweep(void **state)
{
    exchange_fn *const *exchange = *state;
    sweep_fuse(*exchange, FUSE_ALLOCATION);
    sweep_fuse(*exchange, FUSE_ARENA);
}

#define SWEEP(exchange)                                     \
    {                                                       \
#exchange, sweep, .initial_state = &(exchange_fn *) \
        {                                                   \
            exchange                                        \
        }                                                   \
    }

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    address = argv[1];
    for (int32_t i = 0; i < VALUE_COUNT; i++)
        values[i] = i;
    const struct CMUnitTest tests[] = {
        SWEEP(inquiries), SWEEP(residents), SWEEP(graphs), SWEEP(shared_memory), SWEEP(pipelining),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
