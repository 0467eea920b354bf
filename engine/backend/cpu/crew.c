#include "engine/backend/cpu/crew.h"

#include <stdatomic.h>
#include <uv.h>

#include "common/macros.h"
#include "engine/backend/cpu/courtesy.h"
#include "engine/threads/workers.h"

/* Each has a machine, and perhaps a table, for every kernel that it helps with. */
#define MOST_HELPERS 31

struct call {
    struct list link;
    crew_part_fn *run;
    void *context;
    int seats;
    int64_t parts;
    int64_t next_part;
    int running;
    bool has_failed;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t part_ended;
    struct list calls;
    int working; /* Threads that are running a part. */
    bool closing;

    pthread_mutex_t opening_lock;
    int users;
    atomic_int helper_count;
    pthread_t helpers[MOST_HELPERS];
} crew = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .has_work = PTHREAD_COND_INITIALIZER,
    .part_ended = PTHREAD_COND_INITIALIZER,
    .calls = {&crew.calls, &crew.calls},
    .opening_lock = PTHREAD_MUTEX_INITIALIZER,
};

static bool has_parts(const struct call *call)
{
    return call->next_part < call->parts && !call->has_failed;
}

/* This and the next are called with the lock held. */
static void run_part(struct call *call, int seat)
{
    const int64_t part = call->next_part++;
    call->running++;
    crew.working++;
    pthread_mutex_unlock(&crew.lock);
    const bool is_done = call->run(call->context, seat, part);
    pthread_mutex_lock(&crew.lock);
    crew.working--;
    call->running--;
    call->has_failed |= !is_done;
}

/* Calls take turns. */
static struct call *next_call(int seat)
{
    if (crew.working > crew.helper_count)
        return NULL;
    for (struct list *link = crew.calls.next; link != &crew.calls; link = link->next) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (has_parts(call) && seat < call->seats) {
            list_remove(link);
            list_append(&crew.calls, link);
            return call;
        }
    }
    return NULL;
}

static void *help(void *own_thread)
{
    const int seat = (int)((pthread_t *)own_thread - crew.helpers) + 1;
    courtesy_begin(false);
    pthread_mutex_lock(&crew.lock);
    while (!crew.closing) {
        struct call *call = next_call(seat);
        if (!call) {
            pthread_cond_wait(&crew.has_work, &crew.lock);
            continue;
        }
        run_part(call, seat);
        if (call->running == 0)
            pthread_cond_broadcast(&crew.part_ended);
    }
    pthread_mutex_unlock(&crew.lock);
    return NULL;
}

static void set_closing(bool closing)
{
    pthread_mutex_lock(&crew.lock);
    crew.closing = closing;
    pthread_mutex_unlock(&crew.lock);
    pthread_cond_broadcast(&crew.has_work);
}

fw_status crew_open(fw_error *error)
{
    const int wanted = MIN((int)uv_available_parallelism() - 1, MOST_HELPERS);
    fw_status status = FW_OK;
    pthread_mutex_lock(&crew.opening_lock);
    crew.users++;
    while (status == FW_OK && crew.helper_count < wanted) {
        pthread_t *thread = &crew.helpers[crew.helper_count];
        status = worker_thread_start(thread, help, thread, error);
        crew.helper_count += status == FW_OK;
    }
    pthread_mutex_unlock(&crew.opening_lock);
    if (status != FW_OK)
        crew_close();
    return status;
}

void crew_close(void)
{
    pthread_mutex_lock(&crew.opening_lock);
    if (--crew.users == 0) {
        set_closing(true);
        while (crew.helper_count > 0)
            pthread_join(crew.helpers[--crew.helper_count], NULL);
        set_closing(false);
    }
    pthread_mutex_unlock(&crew.opening_lock);
}

int crew_size(void)
{
    return courtesy_is_in_background() ? crew.helper_count + 1 : 1;
}

static bool run_together(struct call *call)
{
    pthread_mutex_lock(&crew.lock);
    list_append(&crew.calls, &call->link);
    if (call->parts > 1)
        pthread_cond_broadcast(&crew.has_work);
    while (has_parts(call))
        run_part(call, 0);
    list_remove(&call->link);
    if (!list_is_empty(&crew.calls)) /* This processor is now spare. */
        pthread_cond_broadcast(&crew.has_work);
    while (call->running > 0)
        pthread_cond_wait(&crew.part_ended, &crew.lock);
    pthread_mutex_unlock(&crew.lock);
    return !call->has_failed;
}

bool crew_run(crew_part_fn *run, void *context, int64_t parts, int seats)
{
    if (crew_size() > 1)
        return run_together(
            &(struct call){.run = run, .context = context, .seats = seats, .parts = parts});
    for (int64_t part = 0; part < parts; part++)
        if (!run(context, 0, part))
            return false;
    return true;
}
