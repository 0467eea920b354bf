/* A circular, doubly linked list whose links live inside its items. The list is itself a link. */
#pragma once

#include <stdbool.h>

#include "common/macros.h"

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *link)
{
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

static inline void list_prepend(struct list *list, struct list *link)
{
    list_append(list->next, link);
}

/* Leaves the link empty, so that removing it again does nothing. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Removes and returns the first link. The list must not be empty. */
static inline struct list *list_shift(struct list *list)
{
    struct list *first = list->next;
    list->next = first->next;
    list->next->previous = list;
    list_init(first);
    return first;
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = to->previous;
    from->previous->next = to;
    to->previous->next = from->next;
    to->previous = from->previous;
    list_init(from);
}

#define LIST_FIRST_ITEM(list, type, member) CONTAINER_OF((list)->next, type, member)
#define LIST_SHIFT_ITEM(list, type, member) CONTAINER_OF(list_shift(list), type, member)
