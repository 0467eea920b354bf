#include "server/store/scope.h"

#include <stdlib.h>
#include <xxhash.h>

#include "common/clock.h"

#define FIRST_BUCKET_COUNT 16

static struct scope_entry **bucket_of(const struct scope *scope, uint64_t hash)
{
    return &scope->buckets[hash & (scope->bucket_count - 1)];
}

static void add_to_bucket(struct scope_entry *entry)
{
    struct scope_entry **bucket = bucket_of(entry->scope, entry->hash);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

struct scope_entry *scope_next(const struct scope *scope, const struct scope_entry *entry)
{
    if (entry && entry->next_in_bucket)
        return entry->next_in_bucket;
    const size_t first = entry ? (size_t)(bucket_of(scope, entry->hash) - scope->buckets) + 1 : 0;
    for (size_t i = first; i < scope->bucket_count; i++) {
        if (scope->buckets[i])
            return scope->buckets[i];
    }
    return NULL;
}

static bool grow(struct scope *scope)
{
    const struct scope old = *scope;
    const size_t bucket_count = MAX(2 * old.bucket_count, FIRST_BUCKET_COUNT);
    struct scope_entry **buckets = calloc(bucket_count, sizeof(struct scope_entry *));
    if (!buckets)
        return false;
    scope->buckets = buckets;
    scope->bucket_count = bucket_count;
    /* Clients choose the names, and should not be able to choose ones that collide. */
    if (!old.buckets)
        scope->seed = clock_now_ns();

    for (struct scope_entry *entry = scope_next(&old, NULL), *next; entry; entry = next) {
        next = scope_next(&old, entry);
        add_to_bucket(entry);
    }
    free(old.buckets);
    return true;
}

static void add_to_tally(const struct scope *scope, ptrdiff_t change)
{
    if (scope->tally)
        *scope->tally += (size_t)change;
}

void scope_set_tally(struct scope *scope, atomic_size_t *tally)
{
    add_to_tally(scope, -(ptrdiff_t)scope->count);
    scope->tally = tally;
    add_to_tally(scope, (ptrdiff_t)scope->count);
}

static struct scope_entry *add(struct scope *scope, struct span name, uint64_t hash)
{
    struct scope_entry *entry = malloc(sizeof *entry + name.size);
    if (!entry)
        return NULL;
    *entry = (struct scope_entry){.scope = scope, .hash = hash};
    entry->name = (struct span){memcpy(entry->name_bytes, name.bytes, name.size), name.size};
    list_init(&entry->claims);
    add_to_bucket(entry);
    scope->count++;
    add_to_tally(scope, 1);
    return entry;
}

struct scope_entry *scope_enter(struct scope *scope, struct span name)
{
    if (scope->count == scope->bucket_count && !grow(scope))
        return NULL;
    const uint64_t hash = XXH3_64bits_withSeed(name.bytes, name.size, scope->seed);
    for (struct scope_entry *entry = *bucket_of(scope, hash); entry;
         entry = entry->next_in_bucket) {
        if (entry->hash == hash && span_equal(entry->name, name))
            return entry;
    }
    return add(scope, name, hash);
}

struct tensor *scope_exchange(struct scope_entry *entry, struct tensor *tensor)
{
    struct tensor *replaced = entry->tensor;
    tensor_count_name(replaced, -1);
    tensor_count_name(tensor, 1);
    entry->tensor = tensor;
    return replaced;
}

void scope_remove(struct scope_entry *entry)
{
    struct scope_entry **link = bucket_of(entry->scope, entry->hash);
    while (*link != entry)
        link = &(*link)->next_in_bucket;
    *link = entry->next_in_bucket;
    entry->scope->count--;
    add_to_tally(entry->scope, -1);
    tensor_release(scope_exchange(entry, NULL));
    free(entry);
}

void scope_clear(struct scope *scope)
{
    for (struct scope_entry *entry = scope_next(scope, NULL), *next; entry; entry = next) {
        next = scope_next(scope, entry);
        scope_remove(entry);
    }
    free(scope->buckets);
    *scope = (struct scope){.tally = scope->tally};
}
