/* Reading unpacked values: a map's keys and their types are declared in a table. */
#pragma once

#include <msgpack.h>

#include "common/error.h"

enum value_type {
    VALUE_ANY,
    VALUE_BOOL,
    VALUE_UNSIGNED, /* Read `via.u64`. */
    VALUE_UINT32,   /* Likewise. */
    VALUE_TEXT,     /* A str or a bin: read with value_span. */
    VALUE_BYTES,    /* Likewise. */
    VALUE_NAME,     /* Text of 1 to PROGRAM_MAX_NAME_BYTES bytes. */
    VALUE_ARRAY,
    VALUE_MAP,
};

struct field {
    const char *name;
    enum value_type type;
    bool required;
};

/* `what` names the value in the error. */
fw_status value_check(const msgpack_object *value, enum value_type type, const char *what,
                      fw_error *error);

/* For errors: "nil", "a map", or a number itself. Use as `value_print(value).text`. */
struct quoted value_print(const msgpack_object *value);

bool value_is_text(const msgpack_object *value);

/* The bytes of a str or a bin, borrowed from the message. Empty for NULL. */
struct span value_span(const msgpack_object *value);

/* False for NULL, so that it reads an optional VALUE_BOOL. */
bool value_is_true(const msgpack_object *value);

/* Points `values[i]` at the value of `fields[i]`, or at NULL where that is absent or nil. Refuses
 * anything but a map, and keys that are unknown, repeated, missing or of the wrong type. */
fw_status fields_read(const msgpack_object *map, const struct field *fields, size_t count,
                      const msgpack_object **values, fw_error *error);

/* The same, but passes over unknown keys: a newer daemon may add to its results. */
fw_status fields_pick(const msgpack_object *map, const struct field *fields, size_t count,
                      const msgpack_object **values, fw_error *error);
