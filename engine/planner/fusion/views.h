/* Carries coordinates through views, from a node toward the tensor that it reads. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/plan/domain.h"

/* Coordinates are arrays with one index for each axis of a node's shape. */

/* Turns coordinates in `view` into those in its operand, which must start as zeros. Returns false
 * if that takes derived axes and the domain cannot add them. */
bool views_follow(struct domain *domain, const struct node *view, const struct index *at,
                  struct index *operand_at);

/* The same for a reshape, in either direction. */
bool views_reshape(struct domain *domain, const struct shape *shape, const struct index *at,
                   const struct shape *other, struct index *other_at);

/* The sum of coordinates times strides. */
struct index views_locate(struct domain *domain, const struct index *at, const int64_t *strides,
                          int64_t rank);

/* The C-order position of coordinates among `rank` sizes. */
struct index views_flatten(struct domain *domain, const struct index *at, const int64_t *sizes,
                           int64_t rank);
