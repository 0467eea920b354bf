/* The load command: gets first answers, then warms up, measures and reports at each point. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/command/commands/commands.h"
#include "client/command/files/output_file.h"
#include "client/command/load/plot.h"
#include "client/command/load/report.h"
#include "client/command/text/json.h"
#include "client/library/once.h"
#include "common/descriptor.h"

struct load {
    const struct options *options;
    struct mix mix;
    struct feed_plan feed_plan;
    struct feed *feeds;
    size_t feed_count;
    fw_response *greeting;
    json_t *reports;
    struct output_file plot;
    struct plot_point points[SERIES_MAX_VALUES * SERIES_MAX_VALUES];
    size_t point_count;
    fw_error verdict; /* About the first run that had errors. */
};

static atomic_bool interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static bool is_sweep(const struct options *options)
{
    return options->clients.count * options->rate.count > 1;
}

static const char *device_name(const struct load *load)
{
    return fw_response_daemon(load->greeting)->device_name;
}

static fw_status connect_clients(struct load *load, fw_error *error)
{
    size_t most = 1;
    for (size_t i = 0; i < load->options->clients.count; i++)
        most = MAX(most, (size_t)load->options->clients.values[i]);
    load->feeds = calloc(most, sizeof *load->feeds);
    if (!load->feeds)
        return error_no_memory(error);
    descriptor_raise_limit();
    while (load->feed_count < most)
        TRY(fw_client_new(load->options->address, &load->feeds[load->feed_count++].client, error));
    return FW_OK;
}

static fw_status set_up(struct load *load, fw_error *error)
{
    load->feed_plan = (struct feed_plan){.mix = &load->mix, .depth = load->options->depth};
    TRY(feed_parse_carrier(load->options->carrier, &load->feed_plan.carrier, error));
    if (load->options->plot)
        TRY(output_file_open(&load->plot, load->options->plot, error));
    TRY(mix_build(&load->mix, load->options, error));
    TRY(connect_clients(load, error));
    TRY(mix_get_first_answers(&load->mix, load->feeds[0].client, error));
    for (size_t i = 0; i < load->feed_count; i++)
        TRY(feed_prepare(&load->feeds[i], &load->feed_plan, error));
    return client_call_once(load->feeds[0].client, fw_request_hello(), &load->greeting, error);
}

static void note_errors(struct load *load, const struct tally *tally, const char *whose)
{
    if (tally->errors == 0 || load->verdict.status != FW_OK)
        return;
    load->verdict = tally->first_error;
    error_prefix(&load->verdict, "%" PRIu64 " of the %srequests failed. The first: ", tally->errors,
                 whose);
}

static void report(struct load *load, const struct load_figures *figures)
{
    load->points[load->point_count++] = (struct plot_point){
        .clients = figures->plan->client_count,
        .requests_per_second = figures->requests_per_second,
        .p50_us = figures_latency_us(&figures->latency_ns, 50),
        .p99_us = figures_latency_us(&figures->latency_ns, 99),
    };
    if (load->options->json)
        load->reports =
            json_append(load->reports, report_to_json(figures, load->options, device_name(load)));
    else if (is_sweep(load->options))
        report_print_row(figures);
    else
        report_print_whole(figures);
}

static fw_status run_phase(struct load_plan *plan, const char *label, double duration_s,
                           struct tally *tally, fw_error *error)
{
    plan->label = label;
    plan->duration_s = interrupted ? 0 : duration_s;
    const fw_status status = load_run(plan, tally, error);
    if (plan->show)
        report_clear_progress();
    return status;
}

static fw_status measure(struct load *load, struct load_plan *plan, struct tally *tally,
                         fw_error *error)
{
    struct server_counters before;
    struct server_counters after;
    figures_ask_server(load->feeds[0].client, &before);
    TRY(run_phase(plan, "measuring", load->options->duration_s, tally, error));
    figures_ask_server(load->feeds[0].client, &after);

    struct load_figures figures;
    figures_work_out(&figures, plan, tally, load->feed_plan.carrier != FEED_RESIDENT);
    figures_add_server(&figures, before, after);
    report(load, &figures);
    return FW_OK;
}

static fw_status run_point(struct load *load, size_t client_count, double rate, fw_error *error)
{
    const struct options *options = load->options;
    struct load_plan plan = {
        .mix = &load->mix,
        .feeds = load->feeds,
        .client_count = client_count,
        .depth = options->depth,
        .rate = rate,
        .is_poisson = options->poisson,
        .checks_answers = !options->no_check,
        .stop = &interrupted,
        .show = isatty(STDERR_FILENO) ? report_show_progress : NULL,
    };
    struct tally warmup;
    struct tally tally = {0};
    fw_status status = run_phase(&plan, "warming up", options->warmup_s, &warmup, error);
    if (status == FW_OK)
        status = measure(load, &plan, &tally, error);
    /* Warming up excuses a slow reply, not a wrong one. */
    note_errors(load, &tally, "");
    note_errors(load, &warmup, "warm-up's ");
    tally_free(&tally);
    tally_free(&warmup);
    return status;
}

static fw_status save_plot(struct load *load, fw_error *error)
{
    const size_t rate_count = load->options->rate.count;
    plot_write(load->plot.stream, load->points, load->point_count,
               rate_count > 1 ? rate_count : load->point_count);
    TRY(output_file_close(&load->plot, !ferror(load->plot.stream), error));
    return output_file_commit_all(error);
}

static fw_status run_points(struct load *load, fw_error *error)
{
    const struct options *options = load->options;
    if (!options->json)
        report_print_setup(options, device_name(load));
    if (!options->json && is_sweep(options))
        report_print_heading();
    fflush(stdout);

    /* The first interrupt ends the run and reports on it; a second ends the program. */
    sigaction(
        SIGINT,
        &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART},
        NULL);
    size_t point = 0;
    do {
        const size_t client_count = (size_t)options->clients.values[point / options->rate.count];
        TRY(run_point(load, client_count, options->rate.values[point % options->rate.count],
                      error));
    } while (++point < options->clients.count * options->rate.count && !interrupted);

    if (options->json)
        TRY(json_print(stdout,
                       is_sweep(options) ? json_pack("{s:O}", "sweep", load->reports)
                                         : json_incref(json_array_get(load->reports, 0)),
                       error));
    if (options->plot)
        TRY(save_plot(load, error));
    *error = load->verdict;
    return error->status;
}

static fw_status run_load(const struct options *options, fw_error *error)
{
    struct load load = {.options = options, .reports = json_array()};
    fw_status status = set_up(&load, error);
    if (status == FW_OK)
        status = run_points(&load, error);

    for (size_t i = 0; i < load.feed_count; i++)
        feed_free(&load.feeds[i]);
    free(load.feeds);
    output_file_free(&load.plot);
    fw_response_free(load.greeting);
    json_decref(load.reports);
    mix_free(&load.mix);
    return status;
}

static fw_status check_load(const struct options *options, fw_error *error)
{
    if (!options->mix == (options->operands.count == 0))
        return error_set(error, FW_INVALID_ARGUMENT, "%s",
                         options->mix ? "give either an expression or --mix, not both"
                                      : "load is missing an operand");
    if (options->poisson && !(options->given & OPTION_BIT(RATE)))
        return error_set(error, FW_INVALID_ARGUMENT, "--poisson needs a --rate");
    if (options->plot && !is_sweep(options))
        return error_set(error, FW_INVALID_ARGUMENT,
                         "--plot needs a sweep, such as --clients 1,2,4 or --rate 1e3,1e4");
    if (options->plot && strcmp(options->plot, "-") == 0)
        return error_set(error, FW_INVALID_ARGUMENT,
                         "--plot needs a file, since the report goes to standard output");
    TRY(feed_parse_carrier(options->carrier, &(enum feed_carrier){FEED_AUTO}, error));
    return job_check(options, error);
}

const struct command command_load = {
    .name = "load",
    .synopsis = JOB_SYNOPSIS,
    .summary = "Measure throughput and latency under load",
    .details = JOB_HELP
    "\n"
    "Every reply is checked against the first. With --rate, latency counts from when a\n"
    "request was due, so it includes any wait for room in --depth. Several values for\n"
    "--clients or --rate, as in 1,2,4, make a sweep. Each line of a --mix file is like\n"
    "  {\"expr\": \"sum(x * k)\", \"inputs\": {\"x\": \"float32[1024]\", \"k\": 2}, \"weight\": "
    "3}\n"
    "\n"
    "Examples:\n"
    "  fusewire load 'sum(x * x)' 'x=float32[1024]' --clients 12 --depth 32\n"
    "  fusewire load 'sum(x * x)' 'x=float32[67108864]' --carrier shared\n"
    "  fusewire load --mix jobs.jsonl --rate 1e4,1e5 --poisson --depth 64 --json\n",
    .max_operands = ANY_NUMBER,
    .options = OPTION_BIT(FILE) | OPTION_BIT(MIX) | OPTION_BIT(CLIENTS) | OPTION_BIT(DEPTH) |
               OPTION_BIT(RATE) | OPTION_BIT(POISSON) | OPTION_BIT(CARRIER) | OPTION_BIT(DURATION) |
               OPTION_BIT(WARMUP) | OPTION_BIT(NO_CHECK) | OPTION_BIT(PLOT),
    .check = check_load,
    .run = run_load,
};
