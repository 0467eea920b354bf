/* The threads of one stage of building, whose time is shared as shares.h describes.
 *
 * A job belongs to a backlog, and everyone who waits for the backlog bids for it. The job then runs
 * at the turn of whichever bidder comes first, and at that bidder's cost. */
#pragma once

#include "engine/cache/account.h"
#include "engine/threads/workers.h"

struct build_job {
    struct list link;
};

/* A zeroed one is empty and open. */
struct backlog {
    struct list jobs;
    struct list bids;
    bool is_closed;
};

struct bid {
    struct list link;
    struct backlog *backlog;
    struct share_claim claim; /* While the backlog has jobs. */
    struct cache_account *account;
    uint32_t client;
};

struct builders_options {
    enum build_stage stage;
    size_t usual_count; /* Of threads: at most WORKERS_MAX. There are SHARES_RESERVED more. */
    void (*run)(struct build_job *job, struct cache_account *payer);
    uint64_t (*now_ns)(void);
};

struct builders {
    struct builders_options options;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct share everyone;
    uint64_t charged_until_ns;
    bool stopping;

    size_t thread_count;
    struct builder {
        struct builders *builders;
        pthread_t thread;
        struct share *payer; /* NULL between jobs. */
    } threads[WORKERS_MAX + SHARES_RESERVED];
};

/* Call builders_stop after a failure too. */
fw_status builders_start(struct builders *builders, struct builders_options options,
                         fw_error *error);

/* Waits for the jobs that are running. No bid may be left. */
void builders_stop(struct builders *builders);

/* False if the backlog is closed. */
bool builders_submit(struct builders *builders, struct backlog *backlog, struct build_job *job);

/* The bid stands until it is withdrawn or the backlog is closed. After that, withdrawing it does
 * nothing. */
void builders_bid(struct builders *builders, struct backlog *backlog, struct bid *bid,
                  struct cache_account *account, uint32_t client);
void builders_withdraw(struct builders *builders, struct bid *bid);

/* Drops the bids, and the jobs that have not started. Returns the number of those jobs. */
size_t builders_close(struct builders *builders, struct backlog *backlog);
