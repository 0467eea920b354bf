/* A hash table of resident names. A zeroed scope is empty and ready. The store's lock guards it. */
#pragma once

#include <stdatomic.h>

#include "common/list.h"
#include "engine/engine.h"

struct scope_entry {
    struct scope_entry *next_in_bucket;
    struct scope *scope;
    uint64_t hash;

    struct tensor *tensor; /* NULL while the name is only claimed. */
    struct list claims;

    struct span name;
    char name_bytes[];
};

struct scope {
    struct scope_entry **buckets;
    size_t bucket_count;
    size_t count;
    uint64_t seed;
    atomic_size_t *tally; /* Unless it is NULL, the entries count there too. */
};

/* Moves its count to another tally. */
void scope_set_tally(struct scope *scope, atomic_size_t *tally);

/* Finds the name's entry, or adds an empty one. NULL when there is no memory. */
struct scope_entry *scope_enter(struct scope *scope, struct span name);

/* The entry after `entry`, or the first after NULL. NULL after the last. */
struct scope_entry *scope_next(const struct scope *scope, const struct scope_entry *entry);

/* Gives the name this tensor, or none, and returns the one that it had. References move with them.
 */
struct tensor *scope_exchange(struct scope_entry *entry, struct tensor *tensor);

/* The entry must have no claims. Releases its tensor. */
void scope_remove(struct scope_entry *entry);

/* Removes every entry, and leaves the scope empty and ready. */
void scope_clear(struct scope *scope);
