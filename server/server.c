#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "server/listening/acceptor.h"
#include "server/log.h"
#include "server/monitor/monitor.h"
#include "server/worker.h"

/* Memory that has not been needed for this long goes back to the system, within as long again. */
#define TRIM_INTERVAL_MS 5000

static const int stop_signals[] = {SIGTERM, SIGINT};

struct main_thread {
    const struct settings *settings;
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_signal_t hang_up;
    uv_timer_t trim;
    struct acceptor acceptor;
    struct monitor monitor;
    struct server server;
};

static void wake_workers(const struct server *server)
{
    for (size_t i = 0; i < server->worker_count; i++)
        worker_wake(&server->workers[i]);
}

static void enter_phase(struct main_thread *self, enum server_phase phase)
{
    sd_notify(false, "STOPPING=1");
    acceptor_close(&self->acceptor);
    self->server.phase = phase;
    wake_workers(&self->server);
}

static fw_status load_accounts(struct server *server, const char *path, fw_error *error)
{
    struct account_file file;
    TRY(account_file_load(&file, path, error));
    accounts_adopt(&server->accounts, &file);
    server->reload_count++;
    wake_workers(server);
    return FW_OK;
}

static bool report_reload(const char *subject, fw_status status, const fw_error *error)
{
    if (status == FW_OK)
        log_line("reloaded the %s", subject);
    else
        log_line("kept the old %s: %s", subject, error->message);
    return status == FW_OK;
}

static void on_hang_up(uv_signal_t *handle, int number)
{
    struct main_thread *self = handle->loop->data;
    const struct settings *settings = self->settings;
    fw_error error;
    bool is_sound = true;
    if (settings->accounts_path)
        is_sound &= report_reload(
            "accounts", load_accounts(&self->server, settings->accounts_path, &error), &error);
    else
        log_line("%s: there is nothing to reload", strsignal(number));
    if (self->acceptor.certificate)
        is_sound &= report_reload(
            "certificate", acceptor_load_certificate(&self->acceptor, settings, &error), &error);
    self->server.has_reload_failed = !is_sound;
}

static void on_trim(uv_timer_t *timer)
{
    const struct main_thread *self = timer->loop->data;
    engine_trim(self->server.engine);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct main_thread *self = handle->loop->data;
    if (self->server.phase == SERVER_SERVING) {
        log_line("%s: finishing the work in flight; signal again to cancel it", strsignal(number));
        acceptor_take_waiting(&self->acceptor);
        enter_phase(self, SERVER_DRAINING);
    } else {
        log_line("%s: cancelling the work in flight", strsignal(number));
        enter_phase(self, SERVER_ABORTING);
    }
}

static void on_attention(uv_async_t *handle)
{
    struct main_thread *self = handle->loop->data;
    if (self->server.finished_workers == self->server.worker_count)
        uv_stop(&self->loop);
    else if (engine_is_lost(self->server.engine) && self->server.phase != SERVER_ABORTING)
        enter_phase(self, SERVER_ABORTING);
}

static fw_status watch_events(struct main_thread *self, fw_error *error)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        TRY(loop_check(uv_signal_init(&self->loop, &self->signals[i]), error));
        TRY(loop_check(uv_signal_start(&self->signals[i], on_signal, stop_signals[i]), error));
    }
    TRY(loop_check(uv_signal_init(&self->loop, &self->hang_up), error));
    TRY(loop_check(uv_signal_start(&self->hang_up, on_hang_up, SIGHUP), error));
    uv_timer_init(&self->loop, &self->trim);
    uv_timer_start(&self->trim, on_trim, TRIM_INTERVAL_MS, TRIM_INTERVAL_MS);
    return loop_check(uv_async_init(&self->loop, &self->server.attention, on_attention), error);
}

static fw_status choose_instance(struct server *server, fw_error *error)
{
    uint64_t random[2];
    TRY(loop_check(uv_random(NULL, NULL, random, sizeof random, 0, NULL), error));
    snprintf(server->instance, sizeof server->instance, "%016jx%016jx", (uintmax_t)random[0],
             (uintmax_t)random[1]);
    server->start_time = time(NULL);
    return FW_OK;
}

static fw_status open_engine(struct server *server, const struct settings *settings,
                             fw_error *error)
{
    const struct engine_options engine_options = {
        .device = settings->device,
        .cache_dir = settings->cache_dir[0] ? settings->cache_dir : NULL,
        .max_device_bytes = settings->max_device_bytes,
        .max_shared_bytes = settings->max_shared_bytes,
    };
    TRY(engine_open(&engine_options, &server->engine, error));
    const struct engine_info *info = engine_info(server->engine);
    if (info->device_notice)
        log_line("%s", info->device_notice);
    if (info->cache_notice)
        log_line("%s", info->cache_notice);
    if (!engine_options.cache_dir)
        log_line("kernels are cached in memory only: HOME is not set; pass --cache-dir");
    return FW_OK;
}

static fw_status open_accounts(struct server *server, const char *path, fw_error *error)
{
    TRY(load_accounts(server, path, error));
    server->takes_tokens = true;
    if (server->accounts.file.count > 0)
        return FW_OK;
    return error_set(error, FW_INVALID_ARGUMENT, "accounts file %s: it is empty; see --add-account",
                     quote(span_of(path)).text);
}

static fw_status share_engine(struct server *server, const struct settings *settings,
                              fw_error *error)
{
    server->accounts.engine = server->engine;
    server->accounts.worker_count = settings->loop_count;
    server->accounts.max_host_bytes = settings->max_host_bytes > 0
                                          ? settings->max_host_bytes
                                          : engine_info(server->engine)->host_bytes / 4;
    if (settings->has_metrics && !(server->probe_tenant = tenant_new(server->engine)))
        return error_no_memory(error);
    return FW_OK;
}

static fw_status start_workers(struct server *server, size_t count, fw_error *error)
{
    server->workers = calloc(count, sizeof *server->workers);
    if (!server->workers)
        return error_no_memory(error);
    for (; server->worker_count < count; server->worker_count++)
        TRY(worker_start(&server->workers[server->worker_count], server, error));
    return FW_OK;
}

static void log_ready(const struct main_thread *self)
{
    const struct server *server = &self->server;
    const struct acceptor *acceptor = &self->acceptor;
    const struct engine_info *info = engine_info(server->engine);
    for (size_t i = 0; i < acceptor->entrance_count; i++)
        log_line("listening on %s",
                 quote(span_of(acceptor->entrances[i].listener.address.text)).text);
    if (self->monitor.is_open)
        log_line("metrics on %s", quote(span_of(self->monitor.listener.address.text)).text);
    log_line("ready: version %s on %s (%s), %zu MiB for tensors, %zu loops", FW_VERSION,
             info->device_kind, info->device_name, info->max_device_bytes / MIB,
             server->worker_count);
}

/* The sockets come before the engine, so that a second daemon fails before it takes the GPU. */
static fw_status serve(struct main_thread *self, const struct settings *settings, fw_error *error)
{
    struct server *server = &self->server;
    TRY(watch_events(self, error));
    TRY(choose_instance(server, error));
    if (settings->accounts_path)
        TRY(open_accounts(server, settings->accounts_path, error));
    TRY(acceptor_open(&self->acceptor, server, &self->loop, settings, error));
    if (settings->has_metrics)
        TRY(monitor_open(&self->monitor, &settings->metrics_address, error));
    TRY(open_engine(server, settings, error));
    TRY(share_engine(server, settings, error));
    TRY(start_workers(server, settings->loop_count, error));
    if (settings->has_metrics)
        TRY(monitor_serve(&self->monitor, server, error));
    log_ready(self);
    sd_notify(false, "READY=1");

    uv_run(&self->loop, UV_RUN_DEFAULT);
    if (engine_is_lost(server->engine))
        return error_set(error, FW_UNAVAILABLE,
                         "the device has failed; only a restart recovers it");
    log_line("stopped");
    return FW_OK;
}

static void clean_up(struct main_thread *self)
{
    struct server *server = &self->server;
    enter_phase(self, SERVER_ABORTING);
    monitor_close(&self->monitor);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_join(&server->workers[i]);
    free(server->workers);
    accounts_free(&server->accounts);
    if (server->engine)
        engine_close(server->engine);
    loop_close(&self->loop);
}

fw_status server_run(const struct settings *settings, fw_error *error)
{
    struct main_thread self = {.settings = settings};
    accounts_init(&self.server.accounts);
    TRY(loop_check(uv_loop_init(&self.loop), error));
    self.loop.data = &self;
    const fw_status status = serve(&self, settings, error);
    clean_up(&self);
    return status;
}
