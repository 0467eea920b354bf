/* A lane's queues, and which of them a task goes to. */
#pragma once

#include "engine/runtime/queue.h"

/* Light runs have queues of their own, so that they never wait behind a long kernel or a copy. */
#define EXPRESS_QUEUES 2
#define BULK_QUEUES 4

struct queues {
    struct engine *engine;
    struct waker waker;
    struct queue express[EXPRESS_QUEUES];
    struct queue bulk[BULK_QUEUES];
    struct list all; /* Those, and then any that were opened for one client. */
};

#define EACH_QUEUE(queue, queues)                                                   \
    for (struct queue *queue = LIST_FIRST_ITEM(&(queues)->all, struct queue, link); \
         &(queue)->link != &(queues)->all;                                          \
         (queue) = LIST_FIRST_ITEM(&(queue)->link, struct queue, link))

/* They start zeroed, and are closed even if this fails. */
fw_status queues_open(struct queues *queues, struct engine *engine, struct waker waker,
                      fw_error *error);
void queues_close(struct queues *queues);

/* Whether the work is over so soon that it needs no turn. */
bool queues_take_at_once(const struct work *work);

fw_status queues_add(struct queues *queues, struct task *task, fw_error *error);

/* Closes all but one of those that were opened for a client and are idle. */
void queues_shed(struct queues *queues);
