#include "engine/threads/workers.h"

#include <signal.h>
#include <uv.h>

fw_status worker_thread_start(pthread_t *thread, void *(*run)(void *context), void *context,
                              fw_error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    sigset_t blocked;
    sigset_t own;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, &own); /* The thread inherits it. */
    const int result = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    pthread_attr_destroy(&attributes);
    if (result != 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                         strerror(result));
    return FW_OK;
}

static struct job *next_job(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    while (list_is_empty(&workers->jobs) && !workers->stopping)
        pthread_cond_wait(&workers->changed, &workers->lock);
    struct job *job =
        list_is_empty(&workers->jobs) ? NULL : LIST_SHIFT_ITEM(&workers->jobs, struct job, link);
    pthread_mutex_unlock(&workers->lock);
    return job;
}

static void *run_jobs(void *workers)
{
    for (struct job *job; (job = next_job(workers));)
        job->run(job);
    return NULL;
}

size_t workers_count(size_t max_threads)
{
    return MIN(MAX(uv_available_parallelism() / 2, 2), max_threads);
}

fw_status workers_start(struct workers *workers, size_t max_threads, fw_error *error)
{
    *workers =
        (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    list_init(&workers->jobs);

    const size_t wanted = workers_count(max_threads);
    for (; workers->thread_count < wanted; workers->thread_count++) {
        pthread_t *thread = &workers->threads[workers->thread_count];
        if (worker_thread_start(thread, run_jobs, workers, error) != FW_OK) {
            workers_stop(workers);
            return error->status;
        }
    }
    return FW_OK;
}

void workers_stop(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->changed);
    while (workers->thread_count > 0)
        pthread_join(workers->threads[--workers->thread_count], NULL);
}

void workers_submit(struct workers *workers, struct job *job, void (*run)(struct job *job))
{
    job->run = run;
    pthread_mutex_lock(&workers->lock);
    const bool stopping = workers->stopping;
    if (!stopping)
        list_append(&workers->jobs, &job->link);
    pthread_mutex_unlock(&workers->lock);

    if (stopping)
        run(job);
    else
        pthread_cond_signal(&workers->changed);
}
