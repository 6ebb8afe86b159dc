// Conveniences over Jansson. Getters accept NULL and values of the wrong type, since stored files are input.
#pragma once

#include "util/error.h"

#include <jansson.h>

// A new string from any bytes (invalid UTF-8 is replaced), or JSON null for NULL.
json_t *json_text(const char *text);
// The member's text, borrowed, or `fallback`.
const char *json_get_text(const json_t *object, const char *key, const char *fallback);
json_int_t json_get_integer(const json_t *object, const char *key, json_int_t fallback);
double json_get_number(const json_t *object, const char *key, double fallback);

// A new reference to the file's object, or NULL. Refuses one whose "format" is missing or above `newest`.
json_t *json_read_versioned(const char *path, int newest, struct error *error);
bool json_write(const char *path, const json_t *value, struct error *error);
// Prints the value and a newline to stdout.
void json_print(const json_t *value);
