#include "client/command/load/report.h"

#include <inttypes.h>
#include <math.h>

#include "client/command/text/print.h"

#define NOTABLE_SHARE 0.1
#define BAR_COLUMNS 40
#define EXPRESSION_COLUMNS 40

void report_print_setup(const struct options *options, const char *device_name)
{
    printf("device    ");
    print_text(stdout, device_name);
    printf("\nsending   depth %zu, carrier %s, %s\n", options->depth, options->carrier,
           options->rate.values[0] == 0 ? "as fast as replies come"
           : options->poisson           ? "at random (Poisson) times"
                                        : "evenly spaced");
}

static void print_totals(const struct load_figures *figures)
{
    const struct load_plan *plan = figures->plan;
    const struct tally *tally = figures->tally;
    printf("measured  %zu client%s for %.2f s", plan->client_count,
           plan->client_count == 1 ? "" : "s", figures->seconds);
    if (plan->rate > 0)
        printf(", at %.10g requests/s", plan->rate);
    printf("\n\nrequests  %" PRIu64 " (%.1f/s, %.3f GB/s)\n", figures->latency_ns.count,
           figures->requests_per_second, figures->gigabytes_per_second);
    if (tally->unsent > 0)
        printf("unsent    %" PRIu64 " (behind the rate when time ran out)\n", tally->unsent);
    if (figures->checking_share >= NOTABLE_SHARE)
        printf("checking  held the clients up %.0f%% of the time; see --no-check\n",
               100 * figures->checking_share);
    printf("errors    %" PRIu64, tally->errors);
    for (size_t kind = 0; kind < TALLY_KINDS; kind++) {
        if (tally->errors_by_kind[kind] > 0)
            printf(", %" PRIu64 " %s", tally->errors_by_kind[kind], tally_kind_name(kind));
    }
    putchar('\n');
    if (figures->has_server)
        printf("server    queue %.1f us, compile %.1f us, run %.1f us, %.3f launches (means)\n",
               figures->queue_us, figures->compile_us, figures->run_us, figures->launches);
}

static void print_latency(const struct load_figures *figures)
{
    printf("\nlatency  %9s", "mean");
    for (size_t i = 0; i < COUNT_OF(figures_percentiles); i++)
        printf(" %9s", figures_percentiles[i].label);
    printf("\n     us  %9.1f", figures_mean_us(&figures->latency_ns));
    for (size_t i = 0; i < COUNT_OF(figures_percentiles); i++)
        printf(" %9.1f", figures_latency_us(&figures->latency_ns, figures_percentiles[i].percent));
    printf("\n\n");

    for (size_t i = 0; i < figures->bar_count; i++) {
        const uint64_t count = figures->bars[i].count;
        const double columns = BAR_COLUMNS * (double)count / (double)figures->latency_ns.count;
        printf("  up to %10.1f us %10" PRIu64 "%s", figures->bars[i].up_to_us, count,
               count > 0 ? "  " : "");
        for (int column = 0; column < (int)ceil(columns); column++)
            putchar('#');
        putchar('\n');
    }
}

static void print_mix(const struct load_figures *figures)
{
    const struct mix *mix = figures->plan->mix;
    printf("\n%10s %10s %10s  expression\n", "requests", "p50, us", "p99, us");
    for (size_t i = 0; i < mix->count; i++) {
        const struct histogram *latency_ns = &figures->tally->latency_ns[i];
        const struct job *job = &mix->entries[i].job;
        char start[EXPRESSION_COLUMNS + 1];
        snprintf(start, sizeof start, "%s", job->expression);
        printf("%10" PRIu64 " %10.1f %10.1f  ", latency_ns->count,
               figures_latency_us(latency_ns, 50), figures_latency_us(latency_ns, 99));
        print_text(stdout, start);
        printf(" (");
        print_size(stdout, job->sent_bytes);
        printf(")\n");
    }
}

void report_print_whole(const struct load_figures *figures)
{
    print_totals(figures);
    print_latency(figures);
    if (figures->plan->mix->count > 1)
        print_mix(figures);
}

void report_print_heading(void)
{
    printf("\n%7s %9s %11s %7s %9s %9s %9s %7s %7s\n", "clients", "rate", "requests/s", "GB/s",
           "p50, us", "p99, us", "p99.99", "errors", "unsent");
}

void report_print_row(const struct load_figures *figures)
{
    const struct histogram *latency_ns = &figures->latency_ns;
    printf("%7zu ", figures->plan->client_count);
    if (figures->plan->rate > 0)
        printf("%9.9g", figures->plan->rate);
    else
        printf("%9s", "-");
    printf(" %11.1f %7.3f %9.1f %9.1f %9.1f %7" PRIu64 " %7" PRIu64 "\n",
           figures->requests_per_second, figures->gigabytes_per_second,
           figures_latency_us(latency_ns, 50), figures_latency_us(latency_ns, 99),
           figures_latency_us(latency_ns, 99.99), figures->tally->errors, figures->tally->unsent);
    fflush(stdout);
}

void report_show_progress(const struct load_plan *plan, struct load_progress progress)
{
    fprintf(stderr,
            PRINT_CLEAR_LINE "%s: %.1f of %.1f s, %" PRIu64 " replies (%.0f/s), %" PRIu64 " errors",
            plan->label, progress.elapsed_s, plan->duration_s, progress.answers,
            (double)progress.answers / progress.elapsed_s, progress.errors);
}

void report_clear_progress(void)
{
    fputs(PRINT_CLEAR_LINE, stderr);
}
