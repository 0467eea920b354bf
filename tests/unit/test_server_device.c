/* A whole daemon, on a device that is held up or fails under it. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "client/include/fusewire.h"
#include "server/server.h"
#include "tests/unit/support/fake_gpu.h"

static struct daemon {
    char directory[32];
    char address[64];
    pthread_t thread;
    struct settings settings;
    fw_status status;
    fw_error error;
} served;

static atomic_int devices_opened;

/* Stands in for the back end that the daemon is built with. */
fw_status cuda_backend_open(int ordinal, struct backend **backend, fw_error *error)
{
    (void)ordinal, (void)error;
    *backend = fake_gpu_open();
    devices_opened++;
    return FW_OK;
}

static void *serve(void *argument)
{
    struct daemon *daemon = argument;
    daemon->status = server_run(&daemon->settings, &daemon->error);
    return NULL;
}

/* `*state` points to the number of loops. */
static int start(void **state)
{
    served = (struct daemon){
        .directory = "/tmp/fusewire-device-XXXXXX",
        .settings = {.address_count = 1, .device = "auto", .loop_count = *(size_t *)*state},
    };
    assert_non_null(mkdtemp(served.directory));
    snprintf(served.address, sizeof served.address, "unix:%s/socket", served.directory);
    assert_int_equal(address_parse(served.address, served.settings.addresses, &served.error),
                     FW_OK);
    devices_opened = 0;
    assert_int_equal(pthread_create(&served.thread, NULL, serve, &served), 0);
    await_count(&devices_opened, 1);
    return 0;
}

static void expect_end(fw_status status)
{
    assert_int_equal(pthread_join(served.thread, NULL), 0);
    assert_int_equal(served.status, status);
    assert_int_equal(rmdir(served.directory), 0); /* So the socket is gone. */
}

static void send_request(fw_client *client, fw_request *request)
{
    fw_error error;
    assert_int_equal(fw_send(client, request, 0, &error), FW_OK);
    fw_request_free(request);
}

static fw_client *connect_and_send(fw_request *request)
{
    fw_client *client;
    fw_error error;
    assert_int_equal(fw_client_new(served.address, &client, &error), FW_OK);
    send_request(client, request);
    return client;
}

static void assert_reply(fw_client *client, fw_status status)
{
    fw_response *response;
    fw_error error;
    assert_int_equal(fw_receive(client, FW_FOREVER, &response, &error), FW_OK);
    assert_int_equal(fw_response_status(response, &error), status);
    fw_response_free(response);
}

static fw_request *eval_into_shared(void)
{
    fw_request *request = fw_request_eval("sum(sin(arange(100)))");
    fw_into_resident(request, "/total");
    return request;
}

static void every_client_is_told_and_the_daemon_fails(void **state)
{
    (void)state;
    fake_gpu.hold_steps = true;
    fw_client *runner = connect_and_send(eval_into_shared());
    await_count(&fake_gpu.steps_begun, 1);
    fw_client *follower = connect_and_send(eval_into_shared());
    fw_client *idler = connect_and_send(fw_request_hello());
    assert_reply(idler, FW_OK);
    fake_gpu.step_status = FW_UNAVAILABLE;
    fake_gpu.hold_steps = false;

    assert_reply(runner, FW_UNAVAILABLE);
    assert_reply(follower, FW_UNAVAILABLE);
    expect_end(FW_UNAVAILABLE);
    assert_non_null(strstr(served.error.message, "restart"));
    fw_client_free(runner);
    fw_client_free(follower);
    fw_client_free(idler);
}

static const int64_t zeros[3];
static const int64_t written[3] = {0, 1, 0};

/* Its tables are "private", "/table" and "/whole", all zeros. */
static fw_client *connect_with_tables(void)
{
    const fw_tensor table = {.dtype = FW_INT64, .rank = 1, .shape = {3}, .data = zeros};
    fw_client *client = connect_and_send(fw_request_put("private", &table));
    send_request(client, fw_request_put("/table", &table));
    send_request(client, fw_request_put("/whole", &table));
    for (int i = 0; i < 3; i++)
        assert_reply(client, FW_OK);
    return client;
}

/* Makes each of them `written`: the first two with one copy each. */
static void send_update(fw_client *client)
{
    fw_request *request = fw_request_eval("arange(2), arange(2), arange(3) % 2");
    fw_into_rows(request, "/table", 0);
    fw_into_rows(request, "private", 0);
    fw_into_resident(request, "/whole");
    send_request(client, request);
}

static void hold_an_update_halfway(fw_client *client)
{
    const int copies_before = fake_gpu.copies;
    fake_gpu.copies_until_hold = 1;
    send_update(client);
    await_count(&fake_gpu.copies, copies_before + 2);
}

static void assert_holds(fw_client *client, const char *name, const int64_t *expected)
{
    fw_request *request = fw_request_get(name);
    fw_response *response;
    fw_error error;
    assert_int_equal(fw_call(client, request, &response, &error), FW_OK);
    assert_memory_equal(fw_response_tensor(response, 0)->data, expected, sizeof zeros);
    fw_response_free(response);
    fw_request_free(request);
}

static void expect_shared_tables_and_stop(const int64_t *expected)
{
    fw_client *client = connect_and_send(fw_request_hello());
    assert_reply(client, FW_OK);
    assert_holds(client, "/table", expected);
    assert_holds(client, "/whole", expected);
    fw_client_free(client);
    assert_int_equal(fake_gpu.blocking_calls, 0);
    assert_int_equal(raise(SIGTERM), 0);
    expect_end(FW_OK);
}

static void rows_that_are_being_written_cannot_be_cancelled(void **state)
{
    (void)state;
    fw_client *client = connect_with_tables();
    hold_an_update_halfway(client);
    /* [2, "cancel", [{"id": id}]], for every id that the client can have used. */
    char cancel[] = "\x93\x02\xa6"
                    "cancel\x91\x81\xa2id?";
    for (char id = 0; id < 8; id++) {
        cancel[sizeof cancel - 2] = id;
        assert_int_equal(write(fw_client_descriptor(client), cancel, sizeof cancel - 1),
                         sizeof cancel - 1);
    }
    send_request(client, fw_request_hello());
    assert_reply(client, FW_OK);
    fake_gpu.hold_marks = false;
    assert_reply(client, FW_OK);
    assert_holds(client, "private", written);
    fw_client_free(client);
    expect_shared_tables_and_stop(written);
}

static void a_client_that_leaves_while_rows_are_written_commits_wholly(void **state)
{
    (void)state;
    fw_client *client = connect_with_tables();
    hold_an_update_halfway(client);
    fw_client_free(client);
    /* The one loop has seen that by the time it has answered twice. */
    fw_client *other = connect_and_send(fw_request_hello());
    assert_reply(other, FW_OK);
    send_request(other, fw_request_hello());
    assert_reply(other, FW_OK);
    fake_gpu.hold_marks = false;
    fw_client_free(other);
    expect_shared_tables_and_stop(written);
}

static void a_first_copy_of_rows_that_fails_changes_nothing(void **state)
{
    (void)state;
    fw_client *client = connect_with_tables();
    fake_gpu.copies_until_failure = 1;
    send_update(client);
    assert_reply(client, FW_INTERNAL);
    assert_holds(client, "private", zeros);
    fw_client_free(client);
    expect_shared_tables_and_stop(zeros);
}

static void half_written_rows_stop_the_daemon(void **state)
{
    (void)state;
    fw_client *client = connect_with_tables();
    fake_gpu.copies_until_failure = 2;
    send_update(client);
    assert_reply(client, FW_UNAVAILABLE);
    expect_end(FW_UNAVAILABLE);
    fw_client_free(client);
}

#define TEST(name, loops) \
    cmocka_unit_test_prestate_setup_teardown(name, start, NULL, &(size_t){loops})

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_client_is_told_and_the_daemon_fails, 2),
        TEST(rows_that_are_being_written_cannot_be_cancelled, 1),
        TEST(a_client_that_leaves_while_rows_are_written_commits_wholly, 1),
        TEST(a_first_copy_of_rows_that_fails_changes_nothing, 1),
        TEST(half_written_rows_stop_the_daemon, 1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
