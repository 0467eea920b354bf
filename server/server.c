#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/acceptor.h"
#include "server/log.h"
#include "server/worker.h"

static const int stop_signals[] = {SIGTERM, SIGINT};

struct main_thread {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    struct acceptor acceptor;
    struct server server;
};

static void enter_phase(struct main_thread *self, enum server_phase phase)
{
    acceptor_close(&self->acceptor);
    self->server.phase = phase;
    for (size_t i = 0; i < self->server.worker_count; i++)
        worker_wake(&self->server.workers[i]);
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
    return loop_check(uv_async_init(&self->loop, &self->server.attention, on_attention), error);
}

static fw_status choose_instance(struct server *server, fw_error *error)
{
    uint64_t random[2];
    TRY(loop_check(uv_random(NULL, NULL, random, sizeof random, 0, NULL), error));
    snprintf(server->instance, sizeof server->instance, "%016jx%016jx", (uintmax_t)random[0],
             (uintmax_t)random[1]);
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

static fw_status start_workers(struct server *server, size_t count, fw_error *error)
{
    server->workers = calloc(count, sizeof *server->workers);
    if (!server->workers)
        return error_no_memory(error);
    for (; server->worker_count < count; server->worker_count++)
        TRY(worker_start(&server->workers[server->worker_count], server, error));
    return FW_OK;
}

static void log_ready(const struct server *server, const struct acceptor *acceptor)
{
    const struct engine_info *info = engine_info(server->engine);
    for (size_t i = 0; i < acceptor->entrance_count; i++)
        log_line("listening on %s",
                 quote(span_of(acceptor->entrances[i].listener.address.text)).text);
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
        TRY(accounts_load(&server->accounts, settings->accounts_path, error));
    TRY(acceptor_open(&self->acceptor, server, &self->loop, settings, error));
    TRY(open_engine(server, settings, error));
    TRY(start_workers(server, settings->loop_count, error));
    log_ready(server, &self->acceptor);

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
    struct main_thread self = {0};
    store_init(&self.server.store);
    TRY(loop_check(uv_loop_init(&self.loop), error));
    self.loop.data = &self;
    const fw_status status = serve(&self, settings, error);
    clean_up(&self);
    return status;
}
