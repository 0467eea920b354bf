/* The linker's --wrap sends other objects' calls of a function to __wrap_NAME, and leaves the
 * function itself at __real_NAME. mk/faults.mk wraps each function that has a wrapper. */
#pragma once

/* Begins the definition of a wrapper, whose type must be the function's. */
#define WRAPPER(type, name, ...)                   \
    __typeof__(name) __real_##name, __wrap_##name; \
    type __wrap_##name(__VA_ARGS__)
