/* Hands out turns at one part of the device to the tasks of all lanes, as shares.h describes.
 *
 * A device works through what it was sent in order, so it is sent only a few milliseconds ahead,
 * and all else waits here, where a newcomer can pass it. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "engine/threads/shares.h"

/* If no turn has ended for this long, those that are out no longer hold up others. Their kernels
 * may be slower than they looked, or their lanes busy. */
#define ARBITER_PATIENCE_NS 10000000

struct arbiter {
    pthread_mutex_t lock;
    struct share everyone;
    struct list turns; /* Those that are out. */
    int room;          /* For more of them, counted as their sizes are. */
    uint64_t charged_until_ns;
};

#define TURN_WHOLE 256

struct turn {
    /* Set by the caller. `notify` is called with the lock held. */
    struct share *account;
    uint32_t client;
    int size; /* Up to TURN_WHOLE. */
    void (*notify)(struct turn *turn);

    struct arbiter *arbiter; /* NULL unless it waits or is out. */
    struct share_claim claim;
    struct list link;
    bool is_out;
    uint64_t out_since_ns;
};

/* Turns are out until they add up to `whole_turns`. */
void arbiter_init(struct arbiter *arbiter, int whole_turns);

/* Each is true if the turn is out at once. Otherwise `notify` says when. A renewed turn ends, and
 * then waits as a whole one ahead of its connection's others. */
bool arbiter_ask(struct arbiter *arbiter, struct turn *turn, uint64_t now_ns);
bool arbiter_renew(struct turn *turn, uint64_t now_ns);

/* False if it is too late, because the turn is out. */
bool arbiter_withdraw(struct turn *turn);

void arbiter_end(struct turn *turn, uint64_t now_ns);

/* Whoever waits calls this now and then, since patience has no timer. */
void arbiter_nudge(struct arbiter *arbiter, uint64_t now_ns);
