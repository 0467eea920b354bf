#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/listening/listener.h"
#include "server/settings.h"

static char directory[] = "/tmp/fusewire-test-XXXXXX";
static char private_directory[sizeof directory + sizeof "/fusewire"];
static struct settings settings;
static fw_error error;

static int set_up(void **state)
{
    (void)state;
    if (!mkdtemp(directory))
        return 1;
    snprintf(private_directory, sizeof private_directory, "%s/fusewire", directory);
    return setenv("XDG_RUNTIME_DIR", directory, true);
}

static int tear_down(void **state)
{
    (void)state;
    return rmdir(directory);
}

static fw_status parse(char *option)
{
    return settings_parse(&settings, option ? 2 : 1, (char *[]){"fusewired", option, NULL}, &error);
}

static void sizes_take_units(void **state)
{
    (void)state;
    const struct {
        char *option;
        size_t size_bytes;
    } cases[] = {
        {"--max-device-memory=4096", 4096},
        {"--max-device-memory=512m", 512 * MIB},
        {"--max-device-memory=1.5GiB", 1536 * MIB},
        {"--max-device-memory=2 GB", 2000000000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse(cases[i].option), FW_OK);
        assert_int_equal(settings.max_device_bytes, cases[i].size_bytes);
    }
}

static void bad_options_are_named(void **state)
{
    (void)state;
    char long_path[200];
    snprintf(long_path, sizeof long_path, "--listen=unix:/%0107d", 0);
    char *const cases[][2] = {
        {"--max-device-memory=-1G", "'-1G'"},
        {"--max-device-memory=nan", "'nan'"},
        {"--max-device-memory=5X", "'5X'"},
        {"--max-device-memory=", "''"},
        {"--loops=0", "'0'"},
        {"--loops", "needs a value"},
        {"--colour", "'--colour'"},
        {"-xy", "'-x'"},
        {"stray", "'stray'"},
        {"--listen=/tmp/socket", "unix:PATH"},
        {"--listen=tls://localhost:1", "needs --accounts"},
        {"--tls-key=key", "need --listen tls://"},
        {"--socket-group=0", "needs --listen unix:PATH"},
        {"--socket-group=no such", "'no such'"},
        {"--metrics=9100", "HOST:PORT"},
        {"--max-host-memory=0", "--max-host-memory takes"},
        {"--listen=tcp://127.0.0.1:1", "needs --accounts"},
        {"--listen=tcp://0.0.0.0:1", "loopback"},
        {"--listen=tcp://[::]:1", "loopback"},
        {"--listen=tcp://127.0.0.1", "HOST:PORT"},
        {"--listen=tcp://:1", "HOST:PORT"},
        {"--listen=tcp://127.0.0.1:65536", "65535"},
        {"--add-account=web", "needs --accounts"},
        {"--max-shared-memory=lots", "--max-shared-memory takes"},
        {long_path, "108 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_not_equal(parse(cases[i][0]), FW_OK);
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void the_cache_is_under_the_users_own(void **state)
{
    (void)state;
    setenv("HOME", "/home/user", true);
    setenv("XDG_CACHE_HOME", "relative", true);
    assert_int_equal(parse(NULL), FW_OK);
    assert_string_equal(settings.cache_dir, "/home/user/.cache/fusewire");
    setenv("XDG_CACHE_HOME", "/cache", true);
    assert_int_equal(parse(NULL), FW_OK);
    assert_string_equal(settings.cache_dir, "/cache/fusewire");
}

static void the_default_directory_must_be_private(void **state)
{
    (void)state;
    struct address address;
    assert_int_equal(address_parse(NULL, &address, &error), FW_OK);
    assert_int_equal(address_check_directory(&address, false, &error), FW_UNAVAILABLE);
    assert_int_equal(address_check_directory(&address, true, &error), FW_OK);
    assert_int_equal(chmod(private_directory, 0710), 0);
    assert_int_equal(address_check_directory(&address, true, &error), FW_PERMISSION_DENIED);
    assert_int_equal(rmdir(private_directory), 0);

    assert_int_equal(symlink(directory, private_directory), 0);
    assert_int_equal(address_check_directory(&address, true, &error), FW_PERMISSION_DENIED);
    assert_int_equal(unlink(private_directory), 0);
}

static void only_a_stale_socket_is_replaced(void **state)
{
    (void)state;
    struct address address;
    struct listener first, second;
    assert_int_equal(address_parse(NULL, &address, &error), FW_OK);
    const char *path = address.socket.local.sun_path;
    const mode_t mask = umask(0);
    assert_int_equal(listener_open(&first, &address, NULL, &error), FW_OK);
    umask(mask);
    assert_int_equal(first.file.st_mode & ACCESSPERMS, 0600);
    assert_int_equal(listener_open(&second, &address, NULL, &error), FW_UNAVAILABLE);
    assert_int_equal(access(path, F_OK), 0);

    close(first.socket);
    assert_int_equal(listener_open(&second, &address, NULL, &error), FW_OK);

    assert_int_equal(unlink(path), 0);
    assert_int_equal(mkfifo(path, 0600), 0);
    listener_close(&second);
    assert_int_equal(listener_open(&first, &address, NULL, &error), FW_INVALID_ARGUMENT);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(private_directory), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(the_cache_is_under_the_users_own),
        cmocka_unit_test(the_default_directory_must_be_private),
        cmocka_unit_test(only_a_stale_socket_is_replaced),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
