/* libfusewire against a mock daemon. */
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "protocol/limits.h"
#include "protocol/pack.h"
#include "protocol/program.h"
#include "tests/unit/support/mock_daemon.h"

static fw_error error;

/* One test asks for more memory than exists. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

static void assert_fails(fw_status status, fw_status expected, const char *words)
{
    assert_int_equal(status, expected);
    if (!strstr(error.message, words))
        fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

static fw_status send_once(struct mock_daemon *mock, fw_request *request, uint64_t tag)
{
    const fw_status status = fw_send(mock->client, request, tag, &error);
    fw_request_free(request);
    return status;
}

/* Sends a request and returns it as the daemon sees it. */
static const struct message *pass(struct mock_daemon *mock, fw_request *request, uint64_t tag)
{
    assert_int_equal(send_once(mock, request, tag), FW_OK);
    return mock_daemon_read(mock);
}

static fw_response *receive(struct mock_daemon *mock)
{
    fw_response *response;
    assert_int_equal(fw_receive(mock->client, FW_FOREVER, &response, &error), FW_OK);
    return response;
}

static fw_status receive_failure(struct mock_daemon *mock)
{
    fw_response *response;
    const fw_status status = fw_receive(mock->client, FW_FOREVER, &response, &error);
    assert_null(response);
    return status;
}

static void assert_output(fw_response *response, uint64_t tag, const void *data, size_t size)
{
    assert_int_equal(fw_response_status(response, &error), FW_OK);
    assert_int_equal(fw_response_tag(response), tag);
    assert_int_equal(fw_response_tensor_count(response), 1);
    assert_null(fw_response_tensor(response, 1));
    const fw_tensor *tensor = fw_response_tensor(response, 0);
    assert_int_equal(fw_tensor_bytes(tensor), size);
    assert_non_null(tensor->data);
    assert_int_equal((uintptr_t)tensor->data % 64, 0);
    assert_memory_equal(tensor->data, data, size);
    fw_response_free(response);
}

static void pack_inline(struct buffer *out, uint32_t id, struct span data)
{
    mock_daemon_pack_output(out, id, CARRIER_DATA, (int64_t)data.size);
    buffer_append(out, data.bytes, data.size);
}

static void pack_chunk(struct buffer *out, uint32_t id, uint32_t output, struct span data)
{
    wire_chunk_pack(out, &(struct wire_chunk){.id = id, .output = output, .data = data});
    buffer_append(out, data.bytes, data.size);
}

static const msgpack_object *member(const msgpack_object *map, const char *key)
{
    const msgpack_object *value;
    assert_int_equal(fields_pick(map, &(struct field){key, VALUE_ANY, true}, 1, &value, &error),
                     FW_OK);
    return value;
}

static void assert_prints(const msgpack_object *value, const char *expected)
{
    char text[512];
    msgpack_object_print_buffer(text, sizeof text, *value);
    assert_string_equal(text, expected);
}

static void an_eval_carries_each_kind_of_input_and_target(void **state)
{
    fw_request *request = fw_request_eval("f(x)");
    fw_input_tensor(request, "x", &(fw_tensor){FW_UINT8, 2, {1, 3}, "abc"});
    fw_input_resident(request, "r", "/kept");
    fw_input_int(request, "i", INT64_MIN);
    fw_input_uint(request, "u", UINT64_MAX);
    fw_input_bool(request, "b", true);
    fw_into_response(request);
    fw_into_resident(request, "y");
    fw_into_add(request, "/z");
    fw_into_rows(request, "/t", 0);

    const struct message *message = pass(*state, request, 0);
    assert_true(span_is(message->method, "eval"));
    assert_prints(member(message->body, "expr"), "\"f(x)\"");
    assert_prints(member(message->body, "into"),
                  "[nil, {\"name\"=>\"y\"}, {\"name\"=>\"/z\", \"add\"=>true}, "
                  "{\"name\"=>\"/t\", \"start\"=>0}]");
    assert_prints(member(message->body, "inputs"),
                  "{\"x\"=>{\"dtype\"=>\"uint8\", \"shape\"=>[1, 3], \"data\"=>\"abc\"}, "
                  "\"r\"=>{\"name\"=>\"/kept\"}, \"i\"=>-9223372036854775808, "
                  "\"u\"=>18446744073709551615, \"b\"=>true}");
}

static void a_prepare_sends_a_graph_and_no_data(void **state)
{
    fw_graph *graph = fw_graph_new();
    const fw_node x = fw_graph_input(graph, "x");
    const fw_node sum = fw_graph_op(graph, "sum", &x, 1);
    fw_graph_int(graph, 2);
    fw_graph_set_ints(graph, sum, "axis", (int64_t[]){0, -1}, 2);
    fw_graph_set_bool(graph, sum, "keepdims", true);
    fw_graph_output(graph, sum);
    fw_request *request = fw_request_prepare_graph(graph);
    fw_graph_free(graph);
    fw_input_tensor(request, "x", &(fw_tensor){FW_FLOAT32, 2, {1 << 30, 3}, NULL});

    assert_prints(pass(*state, request, 0)->body,
                  "{\"graph\"=>{\"nodes\"=>[{\"op\"=>\"input\", \"name\"=>\"x\"}, "
                  "{\"op\"=>\"sum\", \"args\"=>[0], \"axis\"=>[0, -1], \"keepdims\"=>true}, "
                  "{\"op\"=>\"constant\", \"value\"=>2}], \"outputs\"=>[1]}, "
                  "\"inputs\"=>{\"x\"=>{\"dtype\"=>\"float32\", \"shape\"=>[1073741824, 3]}}}");
}

static void a_mistake_in_building_is_reported_on_sending_and_harms_nothing(void **state)
{
    static const struct {
        fw_tensor tensor;
        const char *words;
    } tensors[] = {
        {{(fw_dtype)99, 0, {0}, ""}, "tensor 'x': 99 is not a dtype"},
        {{FW_INT8, 17, {0}, ""}, "rank 17"},
        {{FW_INT8, 1, {-1}, ""}, "negative size"},
        {{FW_INT8, 2, {INT64_MAX, 2}, ""}, "elements"},
        {{FW_INT8, 1, {1}, NULL}, "the data is NULL"},
    };
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        assert_fails(send_once(*state, fw_request_put("x", &tensors[i].tensor), 0),
                     FW_INVALID_ARGUMENT, tensors[i].words);

    fw_request *request = fw_request_stats();
    fw_input_int(request, "n", 1);
    assert_fails(send_once(*state, request, 0), FW_INVALID_ARGUMENT, "stats takes no inputs");
    request = fw_request_eval("1");
    fw_into_resident(request, "");
    assert_fails(send_once(*state, request, 0), FW_INVALID_ARGUMENT, "name is empty");
    assert_fails(send_once(*state, fw_request_eval(NULL), 0), FW_INVALID_ARGUMENT, "expr is NULL");

    fw_graph *graph = fw_graph_new();
    fw_graph_set_int(graph, 7, "axis", 0);
    assert_fails(send_once(*state, fw_request_eval_graph(graph), 0), FW_INVALID_ARGUMENT, "node 7");
    fw_graph_free(graph);

    assert_true(span_is(pass(*state, fw_request_list(), 0)->method, "list"));
}

static void a_null_graph_or_request_stands_for_a_lack_of_memory(void **state)
{
    fw_graph_output(NULL, fw_graph_input(NULL, "x"));
    fw_input_float(NULL, "x", 1);
    fw_into_response(NULL);
    assert_fails(send_once(*state, NULL, 0), FW_RESOURCE_EXHAUSTED, "memory");
    assert_fails(send_once(*state, fw_request_eval_graph(NULL), 0), FW_RESOURCE_EXHAUSTED,
                 "memory");
}

static void responses_come_in_any_order_and_split_at_any_byte(void **state)
{
    struct mock_daemon *mock = *state;
    uint32_t ids[3];
    for (size_t tag = 0; tag < COUNT_OF(ids); tag++)
        ids[tag] = pass(mock, fw_request_eval("x"), tag)->id;
    struct buffer stream = {0};
    mock_daemon_pack_output(&stream, ids[0], CARRIER_CHUNKED, 5);
    pack_chunk(&stream, ids[0], 0, span_of("fir"));
    pack_inline(&stream, ids[2], span_of("third"));
    mock_daemon_pack_output(&stream, ids[1], CARRIER_CHUNKED, 0);
    pack_chunk(&stream, ids[0], 0, span_of("st"));

    fw_response *responses[COUNT_OF(ids)] = {0};
    size_t count = 0;
    for (size_t i = 0; i < stream.size && count < COUNT_OF(ids); i++) {
        assert_int_equal(write(mock->socket, &stream.bytes[i], 1), 1);
        assert_int_equal(fw_receive(mock->client, 0, &responses[count], &error), FW_OK);
        count += responses[count] != NULL;
    }
    buffer_free(&stream);
    assert_int_equal(count, COUNT_OF(ids));
    assert_output(responses[0], 2, "third", 5);
    assert_output(responses[1], 1, "", 0);
    assert_output(responses[2], 0, "first", 5);
}

static void *answer_the_call_last(void *argument)
{
    struct mock_daemon *mock = argument;
    const uint32_t sent = mock_daemon_read(mock)->id;
    const uint32_t called = mock_daemon_read(mock)->id;
    struct buffer out = {0};
    pack_inline(&out, sent, span_of("kept"));
    message_pack_failure(&out, called, &(fw_error){FW_NOT_FOUND, "no such name"});
    mock_daemon_write(mock, &out);
    return NULL;
}

static void a_call_reports_a_refusal_and_keeps_other_responses(void **state)
{
    struct mock_daemon *mock = *state;
    pthread_t daemon;
    assert_int_equal(pthread_create(&daemon, NULL, answer_the_call_last, mock), 0);
    fw_request *request = fw_request_eval("x");
    fw_response *response;
    assert_int_equal(fw_send(mock->client, request, 7, &error), FW_OK);
    assert_fails(fw_call(mock->client, request, &response, &error), FW_NOT_FOUND, "no such name");
    assert_null(response);
    assert_output(receive(mock), 7, "kept", 4);
    fw_request_free(request);
    pthread_join(daemon, NULL);
}

/* Sends each input back before it reads on, as a daemon with full buffers would. */
static void *echo(void *argument)
{
    struct mock_daemon *mock = argument;
    for (;;) {
        const struct message *message = mock_daemon_read(mock);
        struct buffer out = {0};
        struct wire_tensor x;
        struct wire_chunk chunk;
        fw_error unused;
        if (span_is(message->method, "stats"))
            return NULL;
        if (message->kind == MESSAGE_NOTIFICATION) {
            assert_int_equal(wire_chunk_read(message->body, &chunk, &unused), FW_OK);
            assert_true(span_is(chunk.input, "x"));
            pack_chunk(&out, chunk.id, 0, chunk.data);
        } else {
            assert_int_equal(
                wire_tensor_read(member(member(message->body, "inputs"), "x"), &x, &unused), FW_OK);
            assert_int_equal(x.carrier == CARRIER_CHUNKED, x.type.shape.sizes[0] > (int64_t)MIB);
            mock_daemon_pack_output(&out, message->id, x.carrier, x.type.shape.sizes[0]);
            buffer_append(&out, x.data.bytes, x.data.size);
        }
        mock_daemon_write(mock, &out);
    }
}

static void send_all_then_receive_all(struct mock_daemon *mock, size_t count, size_t size)
{
    struct buffer data = {0};
    for (size_t i = 0; data.size < size; i++)
        buffer_append(&data, &i, sizeof i);
    fw_request *request = fw_request_eval("x");
    fw_input_tensor(request, "x", &(fw_tensor){FW_UINT8, 1, {(int64_t)size}, data.bytes});

    pthread_t daemon;
    assert_int_equal(pthread_create(&daemon, NULL, echo, mock), 0);
    for (size_t tag = 0; tag < count; tag++)
        assert_int_equal(fw_send(mock->client, request, tag, &error), FW_OK);
    for (size_t tag = 0; tag < count; tag++)
        assert_output(receive(mock), tag, data.bytes, size);
    assert_int_equal(send_once(mock, fw_request_stats(), 0), FW_OK);
    pthread_join(daemon, NULL);
    fw_request_free(request);
    buffer_free(&data);
}

static void a_pipeline_deeper_than_the_limit_does_not_deadlock(void **state)
{
    send_all_then_receive_all(*state, 3 * WIRE_MAX_IN_FLIGHT, 2 * KIB);
}

static void large_tensors_go_in_chunks_and_do_not_deadlock(void **state)
{
    send_all_then_receive_all(*state, 3, 5 * MIB + 3);
}

static void submitting_never_blocks_and_stops_at_the_limit(void **state)
{
    struct mock_daemon *mock = *state;
    static const char data[32 * KIB] = "payload";
    fw_request *request = fw_request_eval("x");
    fw_input_tensor(request, "x", &(fw_tensor){FW_UINT8, 1, {sizeof data}, data});
    for (size_t tag = 0; tag < WIRE_MAX_IN_FLIGHT; tag++) {
        assert_int_equal(fw_submit(mock->client, request, tag, &error), FW_OK);
        assert_int_equal(fw_flush(mock->client, &error), FW_OK);
    }
    assert_true(fw_client_wants_to_write(mock->client));
    assert_fails(fw_submit(mock->client, request, 0, &error), FW_RESOURCE_EXHAUSTED, "1024");
    fw_request_free(request);

    pthread_t daemon;
    assert_int_equal(pthread_create(&daemon, NULL, echo, mock), 0);
    for (size_t tag = 0; tag < WIRE_MAX_IN_FLIGHT;) {
        const short events = fw_client_wants_to_write(mock->client) ? POLLIN | POLLOUT : POLLIN;
        poll(&(struct pollfd){.fd = fw_client_descriptor(mock->client), .events = events}, 1, -1);
        fw_response *response;
        while (fw_receive(mock->client, 0, &response, &error) == FW_OK && response)
            assert_output(response, tag++, data, sizeof data);
    }
    assert_false(fw_client_wants_to_write(mock->client));
    assert_int_equal(send_once(mock, fw_request_stats(), 0), FW_OK);
    pthread_join(daemon, NULL);
}

static void an_early_refusal_is_held_back_while_the_data_is_still_being_read(void **state)
{
    struct mock_daemon *mock = *state;
    static char data[16 * MIB];
    fw_request *request = fw_request_put("x", &(fw_tensor){FW_UINT8, 1, {sizeof data}, data});
    assert_int_equal(fw_submit(mock->client, request, 0, &error), FW_OK);
    fw_request_free(request);
    assert_int_equal(fw_flush(mock->client, &error), FW_OK);
    struct buffer out = {0};
    message_pack_failure(&out, mock_daemon_read(mock)->id,
                         &(fw_error){FW_RESOURCE_EXHAUSTED, "full"});
    mock_daemon_write(mock, &out);

    fw_response *response;
    assert_int_equal(fw_receive(mock->client, 0, &response, &error), FW_OK);
    assert_null(response);
    char dropped[64 * KIB];
    while (recv(mock->socket, dropped, sizeof dropped, MSG_DONTWAIT) > 0)
        assert_int_equal(fw_flush(mock->client, &error), FW_OK);

    /* Nothing more will come to read, so only this can wake an event loop. */
    assert_true(fw_client_wants_to_write(mock->client));
    response = receive(mock);
    assert_false(fw_client_wants_to_write(mock->client));
    assert_fails(fw_response_status(response, &error), FW_RESOURCE_EXHAUSTED, "full");
    fw_response_free(response);
}

static void *count_chunks_before_stats(void *mock)
{
    static size_t count;
    for (count = 0; !span_is(mock_daemon_read(mock)->method, "stats"); count++)
        continue;
    return &count;
}

static void the_rest_of_a_refused_upload_is_left_out_and_the_stream_stays_whole(void **state)
{
    struct mock_daemon *mock = *state;
    static char data[32 * MIB + 5];
    fw_request *request = fw_request_eval("x + y");
    fw_input_tensor(request, "x", &(fw_tensor){FW_UINT8, 1, {sizeof data}, data});
    fw_input_tensor(request, "y", &(fw_tensor){FW_UINT8, 1, {sizeof data}, data});
    for (int round = 0; round < 2; round++) {
        assert_int_equal(fw_submit(mock->client, request, 0, &error), FW_OK);
        assert_int_equal(fw_flush(mock->client, &error), FW_OK);
        struct buffer out = {0};
        message_pack_failure(&out, mock_daemon_read(mock)->id,
                             &(fw_error){FW_RESOURCE_EXHAUSTED, "full"});
        mock_daemon_write(mock, &out);

        pthread_t daemon;
        void *count;
        assert_int_equal(pthread_create(&daemon, NULL, count_chunks_before_stats, mock), 0);
        assert_int_equal(send_once(mock, fw_request_stats(), 1), FW_OK);
        pthread_join(daemon, &count);
        assert_in_range(*(size_t *)count, 1, sizeof data / WIRE_CHUNK_BYTES);
        fw_response *response = receive(mock);
        assert_fails(fw_response_status(response, &error), FW_RESOURCE_EXHAUSTED, "full");
        fw_response_free(response);
    }
    fw_request_free(request);
}

/* The start of a large chunk is all that the client has when it chooses where the rest goes. */
static void a_large_chunk_goes_straight_to_the_callers_tensor(void **state)
{
    struct mock_daemon *mock = *state;
    static char sent[70000];
    static char own[sizeof sent];
    for (size_t first_bytes = 1; first_bytes < 100; first_bytes++) {
        memset(sent, (int)first_bytes, sizeof sent);
        fw_request *request = fw_request_eval("x");
        fw_into_tensor(request, &(fw_tensor){FW_UINT8, 1, {sizeof own}, own});
        const uint32_t id = pass(mock, request, 0)->id;
        struct buffer out = {0};
        mock_daemon_pack_output(&out, id, CARRIER_CHUNKED, sizeof sent);
        mock_daemon_write(mock, &out);

        pack_chunk(&out, id, 0, (struct span){sent, sizeof sent});
        const size_t header_bytes = out.size - sizeof sent;
        fw_response *response;
        assert_int_equal(write(mock->socket, out.bytes, first_bytes), first_bytes);
        assert_int_equal(fw_receive(mock->client, 0, &response, &error), FW_OK);
        assert_null(response);
        assert_int_equal(own[0] == sent[0], first_bytes > header_bytes);
        assert_int_equal(write(mock->socket, out.bytes + first_bytes, out.size - first_bytes),
                         out.size - first_bytes);
        buffer_free(&out);
        response = receive(mock);
        assert_ptr_equal(fw_response_tensor(response, 0)->data, own);
        assert_memory_equal(own, sent, sizeof sent);
        fw_response_free(response);
    }
}

static void an_output_of_another_size_never_reaches_the_callers_tensor(void **state)
{
    char own[2] = {0};
    fw_request *request = fw_request_eval("x");
    fw_into_tensor(request, &(fw_tensor){FW_UINT8, 1, {sizeof own}, own});
    struct buffer out = {0};
    pack_inline(&out, pass(*state, request, 0)->id, span_of("abc"));
    mock_daemon_write(*state, &out);
    assert_fails(receive_failure(*state), FW_INTERNAL, "has 3 bytes, not 2");
    assert_int_equal(own[0], 0);
}

static void only_shared_memory_can_be_freed(void **state)
{
    struct mock_daemon *mock = *state;
    assert_fails(fw_tensor_free(mock->client, &(fw_tensor){.data = "x"}, &error),
                 FW_INVALID_ARGUMENT, "not from fw_tensor_alloc");
    assert_null(fw_tensor_alloc(mock->client, &(fw_tensor){.rank = -1}, &error));
    assert_int_equal(error.status, FW_INVALID_ARGUMENT);
}

static void a_wait_ends_at_its_timeout_and_is_refused_if_it_never_would(void **state)
{
    struct mock_daemon *mock = *state;
    fw_response *response;
    assert_fails(receive_failure(mock), FW_INVALID_ARGUMENT, "no request is in flight");
    pass(mock, fw_request_stats(), 0);
    assert_int_equal(fw_receive(mock->client, 1000, &response, &error), FW_OK);
    assert_null(response);
}

static void a_hang_up_raises_no_signal_and_loses_no_answer(void **state)
{
    struct mock_daemon *mock = *state;
    struct buffer out = {0};
    pack_inline(&out, pass(mock, fw_request_eval("x"), 1)->id, span_of("last"));
    mock_daemon_write(mock, &out);
    mock_daemon_hang_up(mock);

    assert_fails(send_once(mock, fw_request_stats(), 2), FW_UNAVAILABLE, "closed the connection");
    assert_output(receive(mock), 1, "last", 4);
    assert_fails(receive_failure(mock), FW_UNAVAILABLE, mock->address);
}

static void the_daemons_reason_for_hanging_up_is_passed_on(void **state)
{
    struct buffer out = {0};
    message_pack_failure(&out, MESSAGE_NO_ID, &(fw_error){FW_RESOURCE_EXHAUSTED, "too many"});
    mock_daemon_write(*state, &out);
    mock_daemon_hang_up(*state);
    assert_fails(send_once(*state, fw_request_stats(), 0), FW_RESOURCE_EXHAUSTED, "too many");
}

static void an_output_too_large_for_memory_is_no_crash(void **state)
{
    struct mock_daemon *mock = *state;
    struct buffer out = {0};
    const uint32_t id = pass(mock, fw_request_eval("x"), 0)->id;
    mock_daemon_pack_output(&out, id, CARRIER_CHUNKED, INT64_C(1) << 58);
    pack_chunk(&out, id, 0, span_of("dropped"));
    pack_inline(&out, pass(mock, fw_request_eval("x"), 1)->id, span_of("fine"));
    mock_daemon_write(mock, &out);
    assert_output(receive(mock), 1, "fine", 4);
}

static const char *const lies[] = {
    "request 900 is not in flight",
    "answered twice",
    "overruns the 2 bytes",
    "belongs to no output",
    "belongs to no output",
    "'outputs' is missing",
    "data has 1 bytes",
    "limit",
};

static void pack_lie(struct buffer *out, size_t lie, uint32_t id)
{
    if (lie >= 1 && lie <= 3)
        mock_daemon_pack_output(out, id, CARRIER_CHUNKED, 2);
    switch (lie) {
    case 0:
    case 1:
        pack_inline(out, lie == 0 ? 900 : id, span_of("x"));
        break;
    case 2:
    case 3:
    case 4:
        pack_chunk(out, id, lie == 3, span_of("abc"));
        break;
    case 5:
        message_pack_result(out, id);
        pack_map(out, 0);
        break;
    case 6:
        mock_daemon_pack_output(out, id, CARRIER_DATA, 100);
        out->size--;
        buffer_append(out, "\1x", 2);
        break;
    default:
        pack_array(out, UINT32_MAX);
    }
}

static void a_reply_that_breaks_the_protocol_ends_the_connection(void **state)
{
    for (size_t lie = 0; lie < COUNT_OF(lies); lie++) {
        struct buffer out = {0};
        pack_lie(&out, lie, pass(*state, fw_request_eval("x"), 0)->id);
        mock_daemon_write(*state, &out);
        const fw_status status = receive_failure(*state);
        assert_true(status == FW_INTERNAL || status == FW_RESOURCE_EXHAUSTED);
        assert_fails(send_once(*state, fw_request_stats(), 0), status, lies[lie]);
        assert_int_equal(mock_daemon_stop(state), 0);
        assert_int_equal(mock_daemon_start(state), 0);
    }
}

static void counters_are_read_and_other_kinds_of_value_passed_over(void **state)
{
    struct buffer out = {0};
    message_pack_result(&out, pass(*state, fw_request_stats(), 0)->id);
    pack_map(&out, 2);
    pack_string(&out, "novelty");
    pack_array(&out, 0);
    pack_string(&out, "requests");
    pack_unsigned(&out, UINT64_MAX);
    mock_daemon_write(*state, &out);

    fw_response *response = receive(*state);
    assert_int_equal(fw_response_counter_count(response), 1);
    assert_string_equal(fw_response_counter(response, 0)->name, "requests");
    assert_int_equal(fw_response_counter(response, 0)->value, UINT64_MAX);
    assert_null(fw_response_daemon(response));
    fw_response_free(response);
}

static void the_address_comes_from_the_argument_then_the_environment(void **state)
{
    struct mock_daemon *mock = *state;
    fw_client *client;
    setenv("FUSEWIRE_ADDRESS", mock->address, 1);
    assert_int_equal(fw_client_new(NULL, &client, &error), FW_OK);
    fw_client_free(client);

    char absent[sizeof mock->address + 8];
    snprintf(absent, sizeof absent, "%s-absent", mock->address);
    assert_fails(fw_client_new(absent, &client, &error), FW_UNAVAILABLE, "fusewired --listen");
    assert_non_null(strstr(error.message, absent));
    assert_null(client);

    setenv("FUSEWIRE_ADDRESS", "nonsense", 1);
    assert_fails(fw_client_new(NULL, &client, &error), FW_INVALID_ARGUMENT, "FUSEWIRE_ADDRESS");
}

static void the_default_socket_must_be_in_a_private_directory(void **state)
{
    struct mock_daemon *mock = *state;
    fw_client *client;
    char directory[sizeof mock->directory + 16];
    snprintf(directory, sizeof directory, "%s/fusewire", mock->directory);
    unsetenv("FUSEWIRE_ADDRESS");
    setenv("XDG_RUNTIME_DIR", mock->directory, 1);
    assert_fails(fw_client_new(NULL, &client, &error), FW_UNAVAILABLE, "start one with: fusewired");

    assert_int_equal(mkdir(directory, 0700) | chmod(directory, 0755), 0);
    assert_fails(fw_client_new(NULL, &client, &error), FW_PERMISSION_DENIED, "only you");
    rmdir(directory);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, mock_daemon_start, mock_daemon_stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_eval_carries_each_kind_of_input_and_target),
        TEST(a_prepare_sends_a_graph_and_no_data),
        TEST(a_mistake_in_building_is_reported_on_sending_and_harms_nothing),
        TEST(a_null_graph_or_request_stands_for_a_lack_of_memory),
        TEST(responses_come_in_any_order_and_split_at_any_byte),
        TEST(a_call_reports_a_refusal_and_keeps_other_responses),
        TEST(a_pipeline_deeper_than_the_limit_does_not_deadlock),
        TEST(large_tensors_go_in_chunks_and_do_not_deadlock),
        TEST(submitting_never_blocks_and_stops_at_the_limit),
        TEST(an_early_refusal_is_held_back_while_the_data_is_still_being_read),
        TEST(the_rest_of_a_refused_upload_is_left_out_and_the_stream_stays_whole),
        TEST(a_large_chunk_goes_straight_to_the_callers_tensor),
        TEST(an_output_of_another_size_never_reaches_the_callers_tensor),
        TEST(only_shared_memory_can_be_freed),
        TEST(a_wait_ends_at_its_timeout_and_is_refused_if_it_never_would),
        TEST(a_hang_up_raises_no_signal_and_loses_no_answer),
        TEST(the_daemons_reason_for_hanging_up_is_passed_on),
        TEST(an_output_too_large_for_memory_is_no_crash),
        TEST(a_reply_that_breaks_the_protocol_ends_the_connection),
        TEST(counters_are_read_and_other_kinds_of_value_passed_over),
        TEST(the_address_comes_from_the_argument_then_the_environment),
        TEST(the_default_socket_must_be_in_a_private_directory),
    };
    return cmocka_run_group_tests_name("client", tests, NULL, NULL);
}
