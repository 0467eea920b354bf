#include "engine/cache/builders.h"

/* Jobs are charged as they go, or a long one would cost nothing until its end. */
static void charge(struct builders *builders)
{
    const uint64_t now_ns = builders->options.now_ns();
    for (size_t i = 0; i < COUNT_OF(builders->threads); i++)
        share_charge(builders->threads[i].payer, now_ns - builders->charged_until_ns);
    builders->charged_until_ns = now_ns;
    shares_settle(&builders->everyone);
}

static void enter(struct builders *builders, struct backlog *backlog)
{
    pthread_mutex_lock(&builders->lock);
    charge(builders);
    if (!backlog->jobs.next) {
        list_init(&backlog->jobs);
        list_init(&backlog->bids);
    }
}

/* The thread that this wakes leaves the same way, and so wakes the next. */
static void leave(struct builders *builders)
{
    const bool has_work = shares_next(&builders->everyone, builders->options.usual_count) != NULL;
    pthread_mutex_unlock(&builders->lock);
    if (has_work)
        pthread_cond_signal(&builders->changed);
}

static void line_up(struct builders *builders, struct bid *bid)
{
    shares_add(&builders->everyone, &bid->account->shares[builders->options.stage], bid->client,
               &bid->claim);
}

static struct build_job *take_job(struct backlog *backlog)
{
    struct build_job *job = LIST_SHIFT_ITEM(&backlog->jobs, struct build_job, link);
    if (list_is_empty(&backlog->jobs))
        for (struct list *link = backlog->bids.next; link != &backlog->bids; link = link->next)
            shares_remove(&CONTAINER_OF(link, struct bid, link)->claim);
    return job;
}

/* Is called with the lock, and returns with it. */
static void serve(struct builder *builder, const struct bid *bid)
{
    struct builders *builders = builder->builders;
    struct cache_account *account = bid->account;
    builder->payer = bid->claim.share;
    share_start(builder->payer);
    struct build_job *job = take_job(bid->backlog);
    leave(builders);

    builders->options.run(job, account);

    pthread_mutex_lock(&builders->lock);
    charge(builders);
    share_end(builder->payer);
    builder->payer = NULL;
}

static void *run_jobs(void *context)
{
    struct builder *builder = context;
    struct builders *builders = builder->builders;
    pthread_mutex_lock(&builders->lock);
    while (!builders->stopping) {
        charge(builders);
        struct share_claim *claim = shares_next(&builders->everyone, builders->options.usual_count);
        if (claim)
            serve(builder, CONTAINER_OF(claim, struct bid, claim));
        else
            pthread_cond_wait(&builders->changed, &builders->lock);
    }
    pthread_mutex_unlock(&builders->lock);
    return NULL;
}

fw_status builders_start(struct builders *builders, struct builders_options options,
                         fw_error *error)
{
    *builders = (struct builders){
        .options = options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    shares_init(&builders->everyone);
    while (builders->thread_count < options.usual_count + SHARES_RESERVED) {
        struct builder *builder = &builders->threads[builders->thread_count];
        builder->builders = builders;
        TRY(worker_thread_start(&builder->thread, run_jobs, builder, error));
        builders->thread_count++;
    }
    return FW_OK;
}

void builders_stop(struct builders *builders)
{
    pthread_mutex_lock(&builders->lock);
    builders->stopping = true;
    pthread_mutex_unlock(&builders->lock);
    pthread_cond_broadcast(&builders->changed);
    while (builders->thread_count > 0)
        pthread_join(builders->threads[--builders->thread_count].thread, NULL);

    pthread_mutex_lock(&builders->lock);
    shares_settle(&builders->everyone);
    pthread_mutex_unlock(&builders->lock);
}

bool builders_submit(struct builders *builders, struct backlog *backlog, struct build_job *job)
{
    enter(builders, backlog);
    const bool is_open = !backlog->is_closed;
    if (list_is_empty(&backlog->jobs))
        for (struct list *link = backlog->bids.next; link != &backlog->bids; link = link->next)
            line_up(builders, CONTAINER_OF(link, struct bid, link));
    if (is_open)
        list_append(&backlog->jobs, &job->link);
    leave(builders);
    return is_open;
}

void builders_bid(struct builders *builders, struct backlog *backlog, struct bid *bid,
                  struct cache_account *account, uint32_t client)
{
    *bid = (struct bid){.backlog = backlog, .account = account, .client = client};
    list_init(&bid->link);
    enter(builders, backlog);
    if (!backlog->is_closed)
        list_append(&backlog->bids, &bid->link);
    if (!list_is_empty(&backlog->jobs))
        line_up(builders, bid);
    leave(builders);
}

void builders_withdraw(struct builders *builders, struct bid *bid)
{
    enter(builders, bid->backlog);
    list_remove(&bid->link);
    if (!list_is_empty(&bid->backlog->jobs))
        shares_remove(&bid->claim);
    leave(builders);
}

size_t builders_close(struct builders *builders, struct backlog *backlog)
{
    size_t dropped = 0;
    enter(builders, backlog);
    backlog->is_closed = true;
    for (; !list_is_empty(&backlog->jobs); dropped++)
        take_job(backlog);
    while (!list_is_empty(&backlog->bids))
        list_shift(&backlog->bids);
    leave(builders);
    return dropped;
}
