#include "tests/faults/fuses.h"

#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct countdown {
    atomic_int chances_left;
    atomic_int has_blown;
    atomic_int stays_blown; /* Every later chance fails too. */
};

static struct countdown own_countdowns[FUSE_COUNT];
static struct countdown *countdowns = own_countdowns;

/* Before main, so that a start can be made to fail too. */
__attribute__((constructor)) static void map_countdowns(void)
{
    const char *path = getenv("FUSEWIRE_FUSES");
    if (!path)
        return;
    const int file = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, sizeof own_countdowns, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    close(file);
    countdowns = mapped;
}

bool fuse_blows(enum fuse fuse)
{
    struct countdown *countdown = &countdowns[fuse];
    int left = countdown->chances_left;
    while (left > 0 && !atomic_compare_exchange_weak(&countdown->chances_left, &left, left - 1))
        continue;
    if (left == 1)
        countdown->has_blown = true;
    return left == 1 || (countdown->has_blown && countdown->stays_blown);
}

void fuse_set(enum fuse fuse, int count)
{
    countdowns[fuse].has_blown = false;
    countdowns[fuse].chances_left = count;
}

bool fuse_has_blown(enum fuse fuse)
{
    return countdowns[fuse].has_blown;
}
