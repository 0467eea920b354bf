/* One element of a tensor, as text. */
#pragma once

#include "client/include/fusewire.h"

struct element_text {
    char text[48];
};

/* As Python prints it: True, -3, 0.1, 2.0, 1e+20, nan, -inf. A float gets the fewest digits that
 * read back as the same value of its dtype. */
struct element_text element_print(const fw_tensor *tensor, size_t index);
