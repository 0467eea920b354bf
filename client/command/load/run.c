#include "client/command/load/run.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <xxhash.h>

#include "client/command/load/check.h"
#include "common/clock.h"

#define TICK_NS (200 * NS_PER_MS)

struct run {
    const struct load_plan *plan;
    pthread_rwlock_t gate; /* Held for writing until every thread exists and the times are set. */
    uint64_t start_ns;
    _Atomic uint64_t end_ns;
};

struct slot {
    uint64_t due_ns;
    size_t entry;
    size_t next_free;
};

struct worker {
    struct run *run;
    const struct feed *feed;
    pthread_t thread;
    unsigned short random[3];

    /* When its next request is due, in gaps between the requests of all clients. */
    double turn;
    struct slot *slots;
    size_t free_slot;
    size_t in_flight;
    fw_response *answer; /* The one that is being checked, or NULL. It keeps its slot. */
    struct check check;

    _Atomic uint64_t answers, errors; /* For showing progress. */
    struct tally tally;
};

/* Tallies the answer in hand, and frees its slot. */
static void settle(struct worker *worker)
{
    static const fw_error differs = {FW_INTERNAL,
                                     "a reply differs from the first; if it may, pass --no-check"};
    struct tally *tally = &worker->tally;
    if (worker->check.has_thread) {
        const uint64_t start_ns = clock_now_ns();
        check_end(&worker->check);
        tally->checking_ns += clock_now_ns() - start_ns;
    }
    struct slot *slot = &worker->slots[fw_response_tag(worker->answer)];
    fw_error error;
    if (fw_response_status(worker->answer, &error) != FW_OK)
        tally_add_errors(tally, error.status, 1, &error);
    else if (worker->run->plan->checks_answers && !worker->check.is_same)
        tally_add_errors(tally, TALLY_WRONG_ANSWER, 1, &differs);
    else
        histogram_record(&tally->latency_ns[slot->entry],
                         fw_response_arrival_ns(worker->answer) - slot->due_ns);
    atomic_store_explicit(&worker->answers, worker->answers + 1, memory_order_relaxed);
    atomic_store_explicit(&worker->errors, tally->errors, memory_order_relaxed);

    slot->next_free = worker->free_slot;
    worker->free_slot = (size_t)(slot - worker->slots);
    fw_response_free(worker->answer);
    worker->answer = NULL;
}

static fw_status receive_one(struct worker *worker, int64_t timeout_us, fw_error *error)
{
    const struct load_plan *plan = worker->run->plan;
    fw_response *response;
    TRY(fw_receive(worker->feed->client, timeout_us, &response, error));
    if (!response)
        return FW_OK;
    worker->in_flight--;
    if (worker->answer)
        settle(worker);
    worker->answer = response;
    const struct mix_entry *entry =
        &plan->mix->entries[worker->slots[fw_response_tag(response)].entry];
    if (plan->checks_answers)
        check_begin(&worker->check, response, entry->first_answer, entry->received_bytes);
    if (!worker->check.has_thread)
        settle(worker);
    return FW_OK;
}

/* At a fixed rate the clients take turns, so that requests are evenly spaced. */
static double draw_gap(struct worker *worker)
{
    const struct load_plan *plan = worker->run->plan;
    return (double)plan->client_count * (plan->is_poisson ? -log1p(-erand48(worker->random)) : 1);
}

/* It goes out with the next receive, along with any others that are due by then. */
static fw_status submit_one(struct worker *worker, uint64_t due_ns, fw_error *error)
{
    const size_t index = worker->free_slot;
    struct slot *slot = &worker->slots[index];
    worker->free_slot = slot->next_free;
    worker->in_flight++;
    worker->turn += draw_gap(worker);
    slot->due_ns = due_ns;
    slot->entry = mix_choose(worker->run->plan->mix, erand48(worker->random));
    return fw_submit(worker->feed->client, feed_request(worker->feed, slot->entry, index), index,
                     error);
}

static uint64_t next_due_ns(const struct worker *worker, uint64_t now_ns)
{
    const struct load_plan *plan = worker->run->plan;
    if (plan->rate == 0)
        return now_ns;
    return worker->run->start_ns + (uint64_t)MIN(worker->turn * NS_PER_S / plan->rate, 0x1p62);
}

static uint64_t count_unsent(const struct worker *worker)
{
    const struct run *run = worker->run;
    const double turns = (double)(run->end_ns - run->start_ns) * run->plan->rate / NS_PER_S;
    return (uint64_t)MAX(ceil((turns - worker->turn) / (double)run->plan->client_count), 0);
}

static fw_status drive(struct worker *worker, fw_error *error)
{
    const struct run *run = worker->run;
    for (;;) {
        const uint64_t now_ns = clock_now_ns();
        const uint64_t due_ns = next_due_ns(worker, now_ns);
        const bool over = MAX(now_ns, due_ns) >= run->end_ns;
        if (over && worker->in_flight == 0)
            return FW_OK;

        if (over || worker->in_flight == run->plan->depth)
            TRY(receive_one(worker, FW_FOREVER, error));
        else if (due_ns > now_ns)
            TRY(receive_one(worker, (int64_t)(MIN(due_ns - now_ns, TICK_NS) / NS_PER_US), error));
        else
            TRY(submit_one(worker, due_ns, error));
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    prctl(PR_SET_TIMERSLACK, 1UL); /* Or every paced request would leave 50 us late. */
    pthread_rwlock_rdlock(&worker->run->gate);
    pthread_rwlock_unlock(&worker->run->gate);

    fw_error error;
    const bool lost = drive(worker, &error) != FW_OK;
    if (lost)
        tally_add_errors(&worker->tally, error.status, MAX(worker->in_flight, 1), &error);
    /* A paced client is done before the end, but its last turn lasts until then. */
    const uint64_t now_ns = clock_now_ns();
    const uint64_t end_ns = worker->run->end_ns;
    worker->tally.elapsed_ns = (lost ? now_ns : MAX(now_ns, end_ns)) - worker->run->start_ns;
    worker->tally.unsent = count_unsent(worker);
    if (worker->answer)
        settle(worker);
    return NULL;
}

static fw_status start_worker(struct worker *worker, struct run *run, size_t index, fw_error *error)
{
    const struct load_plan *plan = run->plan;
    worker->run = run;
    worker->feed = &plan->feeds[index];
    /* Neighbouring seeds would give related draws. */
    const uint64_t seed = XXH3_64bits(&index, sizeof index);
    memcpy(worker->random, &seed, sizeof worker->random);
    worker->turn = plan->is_poisson ? draw_gap(worker) : (double)index;
    TRY(tally_init(&worker->tally, plan->mix->count, error));
    worker->slots = calloc(feed_slot_count(plan->depth), sizeof *worker->slots);
    if (!worker->slots)
        return error_no_memory(error);
    for (size_t i = 0; i < plan->depth; i++)
        worker->slots[i].next_free = i + 1;

    const int failure = pthread_create(&worker->thread, NULL, work, worker);
    if (failure != 0)
        return error_set(error, FW_RESOURCE_EXHAUSTED, "cannot start a thread for client %zu: %s",
                         index + 1, strerror(failure));
    return FW_OK;
}

static void tick(struct run *run, const struct worker *workers)
{
    const struct load_plan *plan = run->plan;
    const uint64_t now_ns = clock_now_ns();
    if (*plan->stop && now_ns < run->end_ns)
        run->end_ns = now_ns;
    if (!plan->show)
        return;
    struct load_progress progress = {.elapsed_s = (double)(now_ns - run->start_ns) / NS_PER_S};
    for (size_t i = 0; i < plan->client_count; i++) {
        progress.answers += workers[i].answers;
        progress.errors += workers[i].errors;
    }
    plan->show(plan, progress);
}

static void join(struct run *run, const struct worker *workers, size_t index)
{
    for (;;) {
        const struct timespec until = clock_timespec(clock_now_ns() + TICK_NS);
        if (pthread_clockjoin_np(workers[index].thread, NULL, CLOCK_MONOTONIC, &until) == 0)
            return;
        tick(run, workers);
    }
}

fw_status load_run(const struct load_plan *plan, struct tally *tally, fw_error *error)
{
    TRY(tally_init(tally, plan->mix->count, error));
    struct worker *workers = calloc(plan->client_count, sizeof *workers);
    if (!workers)
        return error_no_memory(error);
    struct run run = {.plan = plan, .gate = PTHREAD_RWLOCK_INITIALIZER};
    size_t started = 0;
    fw_status status = FW_OK;
    pthread_rwlock_wrlock(&run.gate);
    while (started < plan->client_count &&
           (status = start_worker(&workers[started], &run, started, error)) == FW_OK)
        started++;
    run.start_ns = clock_now_ns();
    run.end_ns = run.start_ns + (status == FW_OK ? (uint64_t)(plan->duration_s * NS_PER_S) : 0);
    pthread_rwlock_unlock(&run.gate);

    for (size_t i = 0; i < plan->client_count; i++) {
        if (i < started) {
            join(&run, workers, i);
            tally_merge(tally, &workers[i].tally);
        }
        tally_free(&workers[i].tally);
        free(workers[i].slots);
    }
    free(workers);
    return status;
}
