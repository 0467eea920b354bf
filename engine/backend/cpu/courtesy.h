/* Long kernels give the processors up to short ones, and to the threads that serve clients. */
#pragma once

#include <stdbool.h>

/* For a stream's thread, before each launch, and once for each of the crew's. */
void courtesy_begin(bool is_urgent);

bool courtesy_is_in_background(void);

/* For a running kernel, often. It costs a look at the clock, and does nothing on other threads than
 * those of streams that are not urgent. */
void courtesy_give_way(void);
