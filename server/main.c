#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/descriptor.h"
#include "server/log.h"
#include "server/server.h"

#define EXIT_USAGE 2

/* If stderr were closed, a client's socket could take its number and receive the log. */
static void occupy_standard_descriptors(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close(descriptor);
}

static int fail(const fw_error *error)
{
    log_line("%s", error->message);
    return error->status == FW_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

static int serve(const struct settings *settings)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* If it came ignored, nobody could learn how a compiler died. */
    occupy_standard_descriptors();
    descriptor_raise_limit();

    fw_error error;
    return server_run(settings, &error) == FW_OK ? EXIT_SUCCESS : fail(&error);
}

static int add_account(const struct settings *settings)
{
    occupy_standard_descriptors();
    struct token token;
    fw_error error;
    if (account_file_add(settings->accounts_path, settings->new_account, settings->new_quotas,
                         &token, &error) != FW_OK)
        return fail(&error);
    if (puts(token.text) < 0 || fflush(stdout) != 0) {
        log_line("cannot print the token; remove the account's line and add it again");
        return EXIT_FAILURE;
    }
    if (isatty(STDERR_FILENO))
        log_line("added the account; a daemon that is running learns of it at SIGHUP");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct settings settings;
    fw_error error;
    if (settings_parse(&settings, argc, argv, &error) != FW_OK) {
        log_line("%s; see fusewired --help", error.message);
        return EXIT_USAGE;
    }
    if (settings.action == SETTINGS_SERVE)
        return serve(&settings);
    if (settings.action == SETTINGS_ADD_ACCOUNT)
        return add_account(&settings);
    fputs(settings.action == SETTINGS_HELP ? settings_help : "fusewired " FW_VERSION "\n", stdout);
    return EXIT_SUCCESS;
}
