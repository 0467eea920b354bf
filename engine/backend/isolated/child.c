#include "engine/backend/isolated/child.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "engine/backend/isolated/channel.h"
#include "engine/threads/workers.h"

static const struct channel to_daemon = {.socket = STDIN_FILENO};

struct order {
    struct job job;
    child_fn *compile;
    struct buffer source;
};

/* Not by exit, whose handlers would free what a compile is using. */
static void leave_unless(bool can_go_on)
{
    if (!can_go_on)
        _exit(EXIT_FAILURE);
}

static void answer(child_fn *function, const char *text)
{
    struct buffer product = {0};
    fw_error outcome = {0};
    fw_error error;
    outcome.status = function(text, &product, &outcome);
    const struct span bytes = {product.bytes, product.size};
    leave_unless(channel_send(to_daemon, bytes, &outcome, &error) == FW_OK);
    buffer_free(&product);
}

static void fill_order(struct job *job)
{
    struct order *order = CONTAINER_OF(job, struct order, job);
    answer(order->compile, order->source.bytes);
    buffer_free(&order->source);
    free(order);
}

void child_run_if_asked(const struct child_program *program, int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], program->name) != 0)
        return;
    prctl(PR_SET_NAME, program->name);

    /* Another thread compiles, so that this one is always reading, and sees the socket close. */
    struct workers compiler;
    fw_error error;
    leave_unless(workers_start(&compiler, 1, &error) == FW_OK);
    answer(program->set_up, argv[1]);
    for (;;) {
        struct order *order = malloc(sizeof *order);
        leave_unless(order != NULL);
        *order = (struct order){.compile = program->compile};
        leave_unless(channel_receive(to_daemon, &order->source, &error, &error) == FW_OK);
        workers_submit(&compiler, &order->job, fill_order);
    }
}
