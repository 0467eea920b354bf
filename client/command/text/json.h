/* Results for programs to read. Write errors are left on the stream.
 *
 * As in jansson, NULL stands for a lack of memory and spreads to whatever it is packed into. */
#pragma once

#include <jansson.h>

#include "client/include/fusewire.h"

/* A string, even where `text` is not UTF-8. */
json_t *json_from_text(const char *text);

/* Add a member to an object, or an item to a list, and take over both. */
json_t *json_with(json_t *object, const char *key, json_t *value);
json_t *json_append(json_t *list, json_t *item);

/* {"name"?, "dtype", "shape"} */
json_t *json_describe_tensor(const fw_response *response, size_t index);

/* A list with `item` of each index below `count`. */
json_t *json_list(const fw_response *response, size_t count,
                  json_t *(*item)(const fw_response *response, size_t index));

/* Prints a document on one line, and releases it. */
fw_status json_print(FILE *out, json_t *document, fw_error *error);

/* Prints a description, with "data" unless `tensor` is NULL, and releases it. Integers are exact;
 * floats that JSON lacks are the strings "nan", "inf" and "-inf". No newline follows. */
fw_status json_print_tensor(FILE *out, json_t *description, const fw_tensor *tensor,
                            fw_error *error);
