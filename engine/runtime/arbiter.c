#include "engine/runtime/arbiter.h"

#include "common/macros.h"

/* Turns below this size may also take this much beyond the room, and so need not wait for a whole
 * one to end. */
#define OVERDRAFT (TURN_WHOLE / 8)

void arbiter_init(struct arbiter *arbiter, int whole_turns)
{
    *arbiter =
        (struct arbiter){.lock = PTHREAD_MUTEX_INITIALIZER, .room = whole_turns * TURN_WHOLE};
    shares_init(&arbiter->everyone);
    list_init(&arbiter->turns);
}

/* Lanes read their clocks before they take the lock, so one may come with an earlier time. */
static uint64_t uncharged_ns(const struct arbiter *arbiter, uint64_t now_ns)
{
    return MAX(now_ns, arbiter->charged_until_ns) - arbiter->charged_until_ns;
}

static void make_room(struct arbiter *arbiter, struct turn *turn)
{
    arbiter->room += turn->size;
    turn->size = 0;
}

/* Work ends in about the order that it was sent, so the time since the last end was this turn's,
 * unless it has overtaken others. */
static void take_back(struct arbiter *arbiter, struct turn *turn, uint64_t now_ns)
{
    const uint64_t out_ns = MAX(now_ns, turn->out_since_ns) - turn->out_since_ns;
    const uint64_t used_ns = MIN(uncharged_ns(arbiter, now_ns), out_ns);
    share_charge(turn->claim.share, used_ns);
    share_end(turn->claim.share);
    arbiter->charged_until_ns += used_ns;
    make_room(arbiter, turn);
    list_remove(&turn->link);
    turn->is_out = false;
}

static void run_out_of_patience(struct arbiter *arbiter, uint64_t now_ns)
{
    const uint64_t each_ns = uncharged_ns(arbiter, now_ns) / arbiter->everyone.running_count;
    for (struct list *link = arbiter->turns.next; link != &arbiter->turns; link = link->next) {
        struct turn *turn = CONTAINER_OF(link, struct turn, link);
        share_charge(turn->claim.share, each_ns);
        make_room(arbiter, turn);
    }
    arbiter->charged_until_ns = now_ns;
}

/* Is called with the lock, and releases it. Tells whether `own` is out, in place of notifying it.
 */
static bool hand_out(struct arbiter *arbiter, const struct turn *own, uint64_t now_ns)
{
    if (list_is_empty(&arbiter->turns))
        arbiter->charged_until_ns = now_ns;
    else if (uncharged_ns(arbiter, now_ns) > ARBITER_PATIENCE_NS)
        run_out_of_patience(arbiter, now_ns);
    shares_settle(&arbiter->everyone);

    while (arbiter->room + OVERDRAFT > 0 && arbiter->everyone.waiting_count > 0) {
        struct turn *turn =
            CONTAINER_OF(shares_next(&arbiter->everyone, SIZE_MAX), struct turn, claim);
        if (arbiter->room <= 0 && turn->size >= OVERDRAFT)
            break;
        shares_remove(&turn->claim);
        share_start(turn->claim.share);
        list_append(&arbiter->turns, &turn->link);
        arbiter->room -= turn->size;
        turn->is_out = true;
        turn->out_since_ns = now_ns;
        if (turn != own)
            turn->notify(turn);
    }
    const bool is_out = own && own->is_out;
    pthread_mutex_unlock(&arbiter->lock);
    return is_out;
}

bool arbiter_ask(struct arbiter *arbiter, struct turn *turn, uint64_t now_ns)
{
    turn->arbiter = arbiter;
    pthread_mutex_lock(&arbiter->lock);
    shares_add(&arbiter->everyone, turn->account, turn->client, &turn->claim);
    return hand_out(arbiter, turn, now_ns);
}

bool arbiter_renew(struct turn *turn, uint64_t now_ns)
{
    struct arbiter *arbiter = turn->arbiter;
    pthread_mutex_lock(&arbiter->lock);
    take_back(arbiter, turn, now_ns);
    turn->size = TURN_WHOLE;
    shares_add(&arbiter->everyone, turn->account, turn->client, &turn->claim);
    shares_put_first(&turn->claim);
    return hand_out(arbiter, turn, now_ns);
}

bool arbiter_withdraw(struct turn *turn)
{
    struct arbiter *arbiter = turn->arbiter;
    pthread_mutex_lock(&arbiter->lock);
    const bool is_waiting = !turn->is_out;
    if (is_waiting) {
        shares_remove(&turn->claim);
        shares_settle(&arbiter->everyone);
        turn->arbiter = NULL;
    }
    pthread_mutex_unlock(&arbiter->lock);
    return is_waiting;
}

void arbiter_end(struct turn *turn, uint64_t now_ns)
{
    struct arbiter *arbiter = turn->arbiter;
    pthread_mutex_lock(&arbiter->lock);
    take_back(arbiter, turn, now_ns);
    turn->arbiter = NULL;
    hand_out(arbiter, NULL, now_ns);
}

void arbiter_nudge(struct arbiter *arbiter, uint64_t now_ns)
{
    pthread_mutex_lock(&arbiter->lock);
    hand_out(arbiter, NULL, now_ns);
}
