#include "util/json.h"

#include "util/files.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 256 << 20, STYLE = JSON_INDENT(1) | JSON_REAL_PRECISION(6) };

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    char *valid = text_valid_utf8(text, strlen(text));
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

const char *json_get_text(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

json_int_t json_get_integer(const json_t *object, const char *key, json_int_t fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

double json_get_number(const json_t *object, const char *key, double fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : fallback;
}

json_t *json_read_versioned(const char *path, int newest, struct error *error) {
    size_t size = 0;
    char *bytes = file_read(path, LARGEST_FILE, &size, error);
    if (!bytes)
        return NULL;
    size_t mark = text_starts_with(bytes, "\xEF\xBB\xBF") ? 3 : 0; // Some editors add a byte order mark.
    json_error_t problem;
    json_t *value = json_loadb(bytes + mark, size - mark, 0, &problem);
    free(bytes);
    json_int_t format = json_get_integer(value, "format", 0);
    if (!value)
        fail(error, "%s is damaged at line %d: %s", path, problem.line, problem.text);
    else if (format < 1)
        fail(error, "%s is damaged: it has no \"format\" number", path);
    else if (format > newest)
        fail(error, "%s has format %lld, and this Jostle reads up to %d; upgrade Jostle", path, format,
             newest);
    else
        return value;
    json_decref(value);
    return NULL;
}

bool json_write(const char *path, const json_t *value, struct error *error) {
    char *text = json_dumps(value, STYLE);
    if (!text)
        return fail(error, "cannot encode %s", path);
    text_append(&text, "\n");
    bool written = file_write(path, text, strlen(text), error);
    free(text);
    return written;
}

void json_print(const json_t *value) {
    json_dumpf(value, stdout, STYLE);
    putchar('\n');
}
