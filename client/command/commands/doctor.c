/* The doctor command: looks at this machine and at the daemon, and says what to do. */
#include <dlfcn.h>
#include <stdarg.h>
#include <unistd.h>

#include "client/command/commands/commands.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"
#include "client/library/client.h"
#include "client/library/once.h"

#define CONTROL_DEVICE "/dev/nvidiactl"
#define OLDEST_CUDA 12

enum subject {
    DRIVER,
    NVRTC,
    SOCKET,
    DAEMON,
    SUBJECT_COUNT,
};

static const char *const subject_names[SUBJECT_COUNT] = {"driver", "nvrtc", "socket", "daemon"};

struct finding {
    bool is_good;
    char text[sizeof(fw_error)];
    const char *advice; /* May be NULL. */
};

PRINTF_LIKE(4)
static void find(struct finding *finding, bool is_good, const char *advice, const char *format, ...)
{
    *finding = (struct finding){.is_good = is_good, .advice = advice};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
}

static void *find_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY);
    return handle ? dlsym(handle, name) : NULL;
}

/* Returns the newest major version of CUDA that the driver supports, or 0. It starts no context. */
static int examine_driver(struct finding *finding)
{
    int (*get_version)(int *) = (int (*)(int *))find_function("libcuda.so.1", "cuDriverGetVersion");
    int version = 0;
    if (access(CONTROL_DEVICE, F_OK) != 0)
        find(finding, false,
             "Only a daemon on this machine needs it, and without it computes on the CPU. In a "
             "container, pass the GPU in.",
             "no NVIDIA driver: there is no " CONTROL_DEVICE);
    else if (access(CONTROL_DEVICE, R_OK | W_OK) != 0)
        find(finding, false, "To run a daemon yourself, join the group that owns it.",
             "you may not open " CONTROL_DEVICE);
    else if (!get_version || get_version(&version) != 0)
        find(finding, false, "Install the driver's libraries, of the version of its kernel module.",
             "there is a GPU, but libcuda.so.1 is missing or only a stub");
    else
        find(finding, true, NULL, "supports CUDA %d.%d", version / 1000, version % 1000 / 10);
    return finding->is_good ? version / 1000 : 0;
}

static void examine_nvrtc(struct finding *finding, int newest_major)
{
    for (int wanted = newest_major; wanted >= OLDEST_CUDA; wanted--) {
        char library[sizeof "libnvrtc.so.2147483647"];
        snprintf(library, sizeof library, "libnvrtc.so.%d", wanted);
        int (*get_version)(int *, int *) =
            (int (*)(int *, int *))find_function(library, "nvrtcVersion");
        int major;
        int minor;
        if (get_version && get_version(&major, &minor) == 0) {
            find(finding, true, NULL, "version %d.%d", major, minor);
            return;
        }
    }
    if (newest_major == 0)
        find(finding, true, NULL, "not needed without a driver");
    else
        find(finding, false,
             "The daemon also looks in the toolkit that it was built with. If it finds none "
             "there, install NVRTC, or add its folder to LD_LIBRARY_PATH.",
             "none for this driver is on the library path");
}

static fw_status try_computing(fw_client *client, fw_error *error)
{
    const int32_t terms[] = {6, 7};
    fw_request *request = fw_request_eval("prod(x, dtype=int32)");
    fw_input_tensor(request, "x", &(fw_tensor){FW_INT32, 1, {COUNT_OF(terms)}, terms});
    fw_response *response;
    TRY(client_call_once(client, request, &response, error));
    const fw_tensor *product = fw_response_tensor(response, 0);
    const int32_t expected = terms[0] * terms[1];
    const bool is_right = product && product->data && fw_tensor_bytes(product) == sizeof expected &&
                          memcmp(product->data, &expected, sizeof expected) == 0;
    fw_response_free(response);
    return is_right ? FW_OK : error_set(error, FW_INTERNAL, "a trial gave the wrong answer");
}

static fw_status examine_daemon(struct finding *finding, fw_client *client, bool has_idle_gpu,
                                fw_error *error)
{
    fw_response *greeting = NULL;
    fw_status status = client_call_once(client, fw_request_hello(), &greeting, error);
    if (status == FW_OK)
        status = try_computing(client, error);
    if (status == FW_OK) {
        const fw_daemon *daemon = fw_response_daemon(greeting);
        const bool misses_gpu = has_idle_gpu && strcmp(daemon->device_kind, "cpu") == 0;
        find(finding, true,
             misses_gpu ? "For the GPU, start it without --device cpu, from a build with the CUDA "
                          "toolkit. Its log says why it took the CPU."
                        : NULL,
             "version %s computes on %s (%s)", daemon->version, daemon->device_kind,
             daemon->device_name);
    } else {
        find(finding, false, "See the daemon's log, and restart it if its device has failed.", "%s",
             error->message);
    }
    fw_response_free(greeting);
    return status;
}

static const char *advice_on_connecting(fw_status status)
{
    if (status == FW_PERMISSION_DENIED)
        return "Connect as the daemon's user, or as one in its --socket-group.";
    if (status == FW_UNAUTHENTICATED)
        return "Ask the daemon's operator for a token, and for its certificate if it has its own.";
    return "If the daemon is elsewhere, give --address or set FUSEWIRE_ADDRESS.";
}

static fw_status examine(struct finding *findings, const char *address, fw_error *error)
{
    examine_nvrtc(&findings[NVRTC], examine_driver(&findings[DRIVER]));
    fw_client *client;
    if (fw_client_new(address, &client, error) != FW_OK) {
        find(&findings[SOCKET], false, advice_on_connecting(error->status), "%s", error->message);
        find(&findings[DAEMON], false, NULL, "not reached");
        return error->status;
    }
    const struct address *reached = &client->transport.address;
    find(&findings[SOCKET], true, NULL, "connected to %s", reached->text);
    const fw_status status = examine_daemon(
        &findings[DAEMON], client, findings[DRIVER].is_good && address_is_unix(reached), error);
    fw_client_free(client);
    return status;
}

static void print_findings(const struct finding *findings)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct finding *finding = &findings[subject];
        printf("%-6s  %-3s  ", subject_names[subject], finding->is_good ? "ok" : "no");
        print_text(stdout, finding->text);
        putchar('\n');
        if (finding->advice)
            printf("%13s%s\n", "", finding->advice);
    }
}

static json_t *findings_to_json(const struct finding *findings)
{
    json_t *json = json_object();
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct finding *finding = &findings[subject];
        json = json_with(json, subject_names[subject],
                         json_pack("{s:b, s:o, s:s?}", "ok", finding->is_good, "found",
                                   json_from_text(finding->text), "advice", finding->advice));
    }
    return json;
}

static fw_status run_doctor(const struct options *options, fw_error *error)
{
    struct finding findings[SUBJECT_COUNT];
    const fw_status status = examine(findings, options->address, error);
    if (options->json)
        TRY(json_print(stdout, findings_to_json(findings), error));
    else
        print_findings(findings);
    return status == FW_OK ? FW_OK : error_set(error, status, "no daemon computes for you yet");
}

const struct command command_doctor = {
    .name = "doctor",
    .synopsis = "",
    .summary = "Check the driver, NVRTC, the socket and the daemon",
    .details = "Says what it finds, and what to do about it. It fails unless the daemon answers a\n"
               "small expression rightly. The driver and NVRTC are this machine's.\n",
    .run = run_doctor,
};
