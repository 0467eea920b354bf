#include "server/settings.h"

#include <ctype.h>
#include <getopt.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/accounts/quotas.h"

#define FEWEST_DEFAULT_LOOPS 2
#define MOST_DEFAULT_LOOPS 10

const char settings_help[] =
    "Usage: fusewired [OPTION]...\n"
    "       fusewired --accounts FILE --add-account NAME [QUOTA=VALUE]...\n"
    "Evaluates array expressions for its clients as fused GPU kernels. Runs in the\n"
    "foreground and logs to stderr. SIGTERM or SIGINT finishes the work in flight,\n"
    "then exits. SIGHUP reloads the accounts and the certificate.\n"
    "\n"
    "  --listen ADDRESS          unix:PATH, tls://HOST:PORT, or tcp://HOST:PORT on\n"
    "                            loopback; may be repeated. Default:\n"
    "                            $XDG_RUNTIME_DIR/fusewire/socket, or else\n"
    "                            /tmp/fusewire-UID/socket.\n"
    "  --socket-group NAME       Admit this group to the Unix sockets, each user as\n"
    "                            an account.\n"
    "  --accounts FILE           Tokens and quotas. TCP and TLS need it.\n"
    "  --add-account NAME        Add one to that file, print its token and exit.\n"
    "                            Quotas may follow, as in device=4G connections=64.\n"
    "  --tls-cert FILE           The certificate for TLS and its chain, in PEM.\n"
    "  --tls-key FILE            Its private key.\n"
    "  --metrics HOST:PORT       Serve /metrics, /livez and /readyz over HTTP.\n"
    "  --device auto|cpu|cuda:N  Default: auto, the first GPU, or the CPU if the\n"
    "                            machine has none.\n"
    "  --cache-dir DIR           Where compiled kernels are kept. Default:\n"
    "                            $XDG_CACHE_HOME/fusewire, or else ~/.cache/fusewire.\n"
    "  --max-device-memory SIZE  The most that tensors may take, as in 512M or 1.5GiB.\n"
    "                            Default: a share of what the device has.\n"
    "  --max-shared-memory SIZE  The most that clients may share with the daemon.\n"
    "                            Default: a quarter of the host's memory.\n"
    "  --max-host-memory SIZE    The most that requests and replies may take on their\n"
    "                            way through. Default: a quarter of the host's memory.\n"
    "  --loops N                 Threads that serve connections. Default: two thirds\n"
    "                            of the processors, from 2 to 10.\n"
    "  -h, --help                Print this and exit.\n"
    "  --version                 Print the version and exit.\n";

static fw_status parse_size(const char *option, const char *text, size_t *size_bytes,
                            fw_error *error)
{
    if (quotas_read_size(text, size_bytes) && *size_bytes > 0)
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT, "%s takes a size such as 512M or 1.5GiB, not %s",
                     option, quote(span_of(text)).text);
}

static fw_status parse_group(const char *text, struct settings *settings, fw_error *error)
{
    const struct group *group = getgrnam(text);
    char *end;
    const unsigned long number = group ? group->gr_gid : strtoul(text, &end, 10);
    if (!group && (!isdigit((unsigned char)*text) || *end || number >= (gid_t)-1))
        return error_set(error, FW_INVALID_ARGUMENT, "--socket-group: there is no group %s",
                         quote(span_of(text)).text);
    settings->has_socket_group = true;
    settings->socket_group = (gid_t)number;
    return FW_OK;
}

static fw_status parse_loops(const char *text, size_t *loop_count, fw_error *error)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > SETTINGS_MAX_LOOPS)
        return error_set(error, FW_INVALID_ARGUMENT, "--loops takes a number from 1 to %d, not %s",
                         SETTINGS_MAX_LOOPS, quote(span_of(text)).text);
    *loop_count = (size_t)number;
    return FW_OK;
}

static fw_status add_address(struct settings *settings, const char *text, fw_error *error)
{
    if (settings->address_count == SETTINGS_MAX_ADDRESSES)
        return error_set(error, FW_INVALID_ARGUMENT, "--listen can be given at most %d times",
                         SETTINGS_MAX_ADDRESSES);
    return address_parse(text, &settings->addresses[settings->address_count++], error);
}

static fw_status set_cache_dir(struct settings *settings, const char *base, const char *rest,
                               fw_error *error)
{
    const int length =
        snprintf(settings->cache_dir, sizeof settings->cache_dir, "%s%s", base, rest);
    if (length > 0 && (size_t)length < sizeof settings->cache_dir)
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT, "the cache directory %s is %s",
                     quote(span_of(base)).text, length == 0 ? "empty" : "too long");
}

static fw_status set_default_cache_dir(struct settings *settings, fw_error *error)
{
    const char *cache_home = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (cache_home && cache_home[0] == '/')
        return set_cache_dir(settings, cache_home, "/fusewire", error);
    return home && home[0] ? set_cache_dir(settings, home, "/.cache/fusewire", error) : FW_OK;
}

/* Not all, because a busy loop polls, and the clients need processors too. */
static size_t default_loop_count(void)
{
    cpu_set_t processors;
    if (sched_getaffinity(0, sizeof processors, &processors) != 0)
        return MOST_DEFAULT_LOOPS;
    const size_t share = (size_t)CPU_COUNT(&processors) * 2 / 3;
    return share < FEWEST_DEFAULT_LOOPS ? FEWEST_DEFAULT_LOOPS : MIN(share, MOST_DEFAULT_LOOPS);
}

enum {
    HELP = 'h',
    NO_VALUE = ':',
    LISTEN = 256,
    DEVICE,
    CACHE_DIR,
    ACCOUNTS,
    ADD_ACCOUNT,
    MAX_MEMORY,
    MAX_SHARED,
    MAX_HOST,
    SOCKET_GROUP,
    TLS_CERT,
    TLS_KEY,
    METRICS,
    LOOPS,
    VERSION
};

/* `word` is the argument that getopt_long last finished. */
static fw_status apply(struct settings *settings, int option, const char *word, fw_error *error)
{
    const char letter[] = {'-', (char)optopt, '\0'};
    switch (option) {
    case LISTEN:
        return add_address(settings, optarg, error);
    case DEVICE:
        settings->device = optarg;
        return FW_OK;
    case CACHE_DIR:
        return set_cache_dir(settings, optarg, "", error);
    case MAX_MEMORY:
        return parse_size("--max-device-memory", optarg, &settings->max_device_bytes, error);
    case MAX_SHARED:
        return parse_size("--max-shared-memory", optarg, &settings->max_shared_bytes, error);
    case MAX_HOST:
        return parse_size("--max-host-memory", optarg, &settings->max_host_bytes, error);
    case SOCKET_GROUP:
        return parse_group(optarg, settings, error);
    case TLS_CERT:
        settings->certificate_path = optarg;
        return FW_OK;
    case TLS_KEY:
        settings->key_path = optarg;
        return FW_OK;
    case METRICS:
        settings->has_metrics = true;
        return address_parse_http(optarg, &settings->metrics_address, error);
    case ACCOUNTS:
        settings->accounts_path = optarg;
        return FW_OK;
    case ADD_ACCOUNT:
        settings->new_account = optarg;
        return FW_OK;
    case LOOPS:
        return parse_loops(optarg, &settings->loop_count, error);
    case HELP:
    case VERSION:
        settings->action = option == HELP ? SETTINGS_HELP : SETTINGS_VERSION;
        return FW_OK;
    case NO_VALUE:
        return error_set(error, FW_INVALID_ARGUMENT, "%s needs a value", quote(span_of(word)).text);
    default:
        return error_set(error, FW_INVALID_ARGUMENT, "unknown option %s",
                         quote(span_of(optopt > 0 && optopt < LISTEN ? letter : word)).text);
    }
}

static fw_status check_address(const struct settings *settings, const struct address *address,
                               fw_error *error)
{
    const struct quoted quoted = quote(span_of(address->text));
    if (!address_is_unix(address) && !settings->accounts_path)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "any user can connect to %s, so it needs --accounts FILE; make one "
                         "with: fusewired --accounts FILE --add-account NAME",
                         quoted.text);
    if (address->is_tls && !(settings->certificate_path && settings->key_path))
        return error_set(error, FW_INVALID_ARGUMENT, "%s needs --tls-cert FILE and --tls-key FILE",
                         quoted.text);
    return FW_OK;
}

static fw_status check_addresses(const struct settings *settings, fw_error *error)
{
    bool has_tls = false;
    bool has_path = false;
    for (size_t i = 0; i < settings->address_count; i++) {
        TRY(check_address(settings, &settings->addresses[i], error));
        has_tls |= settings->addresses[i].is_tls;
        has_path |= address_is_unix(&settings->addresses[i]);
    }
    if ((settings->certificate_path || settings->key_path) && !has_tls)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "--tls-cert and --tls-key need --listen tls://HOST:PORT");
    if (settings->has_socket_group && !has_path)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "--socket-group needs --listen unix:PATH, in a directory that the group "
                         "can enter");
    return FW_OK;
}

static fw_status finish_adding(struct settings *settings, char **rest, fw_error *error)
{
    if (!settings->accounts_path)
        return error_set(error, FW_INVALID_ARGUMENT, "--add-account needs --accounts FILE");
    settings->action = SETTINGS_ADD_ACCOUNT;
    settings->new_quotas = rest;
    return FW_OK;
}

fw_status settings_parse(struct settings *settings, int argc, char **argv, fw_error *error)
{
    static const struct option known[] = {
        {"listen", required_argument, NULL, LISTEN},
        {"device", required_argument, NULL, DEVICE},
        {"cache-dir", required_argument, NULL, CACHE_DIR},
        {"max-device-memory", required_argument, NULL, MAX_MEMORY},
        {"max-shared-memory", required_argument, NULL, MAX_SHARED},
        {"max-host-memory", required_argument, NULL, MAX_HOST},
        {"socket-group", required_argument, NULL, SOCKET_GROUP},
        {"tls-cert", required_argument, NULL, TLS_CERT},
        {"tls-key", required_argument, NULL, TLS_KEY},
        {"metrics", required_argument, NULL, METRICS},
        {"accounts", required_argument, NULL, ACCOUNTS},
        {"add-account", required_argument, NULL, ADD_ACCOUNT},
        {"loops", required_argument, NULL, LOOPS},
        {"help", no_argument, NULL, HELP},
        {"version", no_argument, NULL, VERSION},
        {0},
    };
    *settings = (struct settings){.device = "auto", .loop_count = default_loop_count()};
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
        TRY(apply(settings, option, argv[optind - 1], error));
    if (settings->action != SETTINGS_SERVE)
        return FW_OK;
    if (settings->new_account)
        return finish_adding(settings, argv + optind, error);
    if (optind < argc)
        return error_set(error, FW_INVALID_ARGUMENT, "unexpected argument %s",
                         quote(span_of(argv[optind])).text);
    TRY(check_addresses(settings, error));
    if (settings->address_count == 0)
        TRY(add_address(settings, NULL, error));
    return settings->cache_dir[0] ? FW_OK : set_default_cache_dir(settings, error);
}
