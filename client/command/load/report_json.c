#include "client/command/load/report.h"
#include "client/command/text/json.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *with_latency(json_t *json, const struct histogram *latency_ns)
{
    json = json_with(json, "requests", count(latency_ns->count));
    json = json_with(json, "mean_us", json_real(figures_mean_us(latency_ns)));
    for (size_t i = 0; i < COUNT_OF(figures_percentiles); i++)
        json = json_with(json, figures_percentiles[i].key,
                         json_real(figures_latency_us(latency_ns, figures_percentiles[i].percent)));
    return json;
}

static json_t *errors_by_code(const struct tally *tally)
{
    json_t *json = json_object();
    for (size_t kind = 0; kind < TALLY_KINDS; kind++) {
        if (tally->errors_by_kind[kind] > 0)
            json = json_with(json, tally_kind_name(kind), count(tally->errors_by_kind[kind]));
    }
    return json;
}

static json_t *bars(const struct load_figures *figures)
{
    json_t *json = json_array();
    for (size_t i = 0; i < figures->bar_count; i++)
        json = json_append(json, json_pack("{s:f, s:o}", "up_to_us", figures->bars[i].up_to_us,
                                           "requests", count(figures->bars[i].count)));
    return json;
}

static json_t *server(const struct load_figures *figures)
{
    if (!figures->has_server)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f}", "queue_us", figures->queue_us, "compile_us",
                     figures->compile_us, "run_us", figures->run_us, "launches", figures->launches);
}

static json_t *entries(const struct load_figures *figures)
{
    const struct mix *mix = figures->plan->mix;
    json_t *json = json_array();
    for (size_t i = 0; i < mix->count; i++) {
        json_t *entry = json_pack("{s:o}", "expr", json_from_text(mix->entries[i].job.expression));
        json = json_append(json, with_latency(entry, &figures->tally->latency_ns[i]));
    }
    return json;
}

json_t *report_to_json(const struct load_figures *figures, const struct options *options,
                       const char *device_name)
{
    const struct load_plan *plan = figures->plan;
    json_t *json = json_object();
    json = json_with(json, "device", json_from_text(device_name));
    json = json_with(json, "clients", count(plan->client_count));
    json = json_with(json, "depth", count(plan->depth));
    json = json_with(json, "rate", plan->rate > 0 ? json_real(plan->rate) : json_null());
    json = json_with(json, "carrier", json_from_text(options->carrier));
    json = json_with(json, "seconds", json_real(figures->seconds));
    json = json_with(json, "requests_per_second", json_real(figures->requests_per_second));
    json = json_with(json, "gigabytes_per_second", json_real(figures->gigabytes_per_second));
    json = with_latency(json, &figures->latency_ns);
    json = json_with(json, "errors", count(figures->tally->errors));
    json = json_with(json, "errors_by_code", errors_by_code(figures->tally));
    json = json_with(json, "unsent", count(figures->tally->unsent));
    json = json_with(json, "checking_share", json_real(figures->checking_share));
    json = json_with(json, "server", server(figures));
    json = json_with(json, "histogram", bars(figures));
    return options->mix ? json_with(json, "mix", entries(figures)) : json;
}
