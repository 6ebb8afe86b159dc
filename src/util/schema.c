#include "util/schema.h"

#include "util/text.h"

#include <string.h>
#include <sys/stat.h>

#define LARGEST_COUNT (1L << 48)

// Any VEC has this layout. It is copied in and out, since its real type differs.
struct vector {
    char *items;
    size_t count, capacity;
};

static void release(const struct schema *schema, void *value) {
    if (schema->free)
        schema->free(schema, value);
}

void schema_read(const struct schema *schema, const json_t *json, void *value) {
    memset(value, 0, schema->size);
    schema->read(schema, json, value);
}

json_t *schema_write(const struct schema *schema, const void *value) {
    return schema->write(schema, value);
}

void schema_free(const struct schema *schema, void *value) {
    release(schema, value);
    memset(value, 0, schema->size);
}

void schema_copy(const struct schema *schema, void *to, const void *from) {
    json_t *json = schema_write(schema, from);
    schema_read(schema, json, to);
    json_decref(json);
}

// What is left of the JSON after it has been read and written again.
static json_t *normalized(const struct schema *schema, const json_t *json) {
    void *value = xalloc(schema->size);
    schema->read(schema, json, value);
    json_t *written = schema_write(schema, value);
    release(schema, value);
    free(value);
    return written;
}

json_t *schema_rewrite(const struct schema *schema, const void *value, const json_t *stored) {
    json_t *now = schema_write(schema, value), *member;
    if (!json_is_object(stored))
        return now;
    json_t *before = normalized(schema, stored), *merged = json_copy((json_t *)stored);
    const char *key;
    json_object_foreach (before, key, member)
        if (!json_object_get(now, key))
            json_object_del(merged, key);
    json_object_foreach (now, key, member)
        if (!json_equal(member, json_object_get(before, key)))
            json_object_set(merged, key, member);
    json_decref(before);
    json_decref(now);
    return merged;
}

json_t *schema_load(const char *path, int newest, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || S_ISREG(status.st_mode))
        return json_read_versioned(path, newest, error);
    fail(error, "%s is not a regular file", path); // Opening a pipe would wait for ever.
    return NULL;
}

bool schema_read_file(const struct schema *schema, void *value, const char *path, int newest,
                      struct error *error) {
    json_t *json = schema_load(path, newest, error);
    memset(value, 0, schema->size);
    if (!json)
        return false;
    schema->read(schema, json, value);
    json_decref(json);
    return true;
}

json_t *schema_write_versioned(const struct schema *schema, const void *value, int format) {
    json_t *json = json_pack("{si}", "format", format);
    json_object_update_new(json, schema_write(schema, value));
    return json;
}

bool schema_write_file(const struct schema *schema, const void *value, const char *path, int format,
                       struct error *error) {
    json_t *json = schema_write_versioned(schema, value, format);
    bool written = json_write(path, json, error);
    json_decref(json);
    return written;
}

bool schema_read_struct(const struct schema *schema, const json_t *json, void *value) {
    for (const struct member *member = schema->members; member->schema; member++)
        member->schema->read(member->schema, member->key ? json_object_get(json, member->key) : json,
                             (char *)value + member->offset);
    return json_is_object(json);
}

static bool is_default(const struct schema *schema, const json_t *json) {
    json_t *plain = normalized(schema, NULL);
    bool is_same = json_equal(plain, json);
    json_decref(plain);
    return is_same;
}

json_t *schema_write_struct(const struct schema *schema, const void *value) {
    json_t *object = json_object();
    for (const struct member *member = schema->members; member->schema; member++) {
        json_t *json = schema_write(member->schema, (const char *)value + member->offset);
        if (!member->key)
            json_object_update(object, json);
        else if (member->when_default == DEFAULT_WRITTEN || !is_default(member->schema, json))
            json_object_set(object, member->key, json);
        else if (member->when_default == DEFAULT_NULL)
            json_object_set_new(object, member->key, json_null());
        json_decref(json);
    }
    return object;
}

json_t *schema_write_only(const struct schema *schema, const void *value) {
    return schema_write(schema->members->schema, (const char *)value + schema->members->offset);
}

void schema_free_struct(const struct schema *schema, void *value) {
    for (const struct member *member = schema->members; member->schema; member++)
        release(member->schema, (char *)value + member->offset);
}

static struct vector vector_at(const void *value) {
    struct vector vector;
    memcpy(&vector, value, sizeof vector);
    return vector;
}

static struct vector vector_with_room(size_t count, size_t item_size) {
    return (struct vector){count ? xalloc(count * item_size) : NULL, 0, count};
}

bool schema_read_list(const struct schema *schema, const json_t *json, void *value) {
    const struct schema *item = schema->item;
    struct vector list = vector_with_room(json_array_size(json), item->size);
    for (size_t i = 0; i < list.capacity; i++) {
        void *slot = list.items + list.count * item->size;
        if (item->read(item, json_array_get(json, i), slot))
            list.count++;
        else
            schema_free(item, slot);
    }
    memcpy(value, &list, sizeof list);
    return json_is_array(json);
}

json_t *schema_write_list(const struct schema *schema, const void *value) {
    struct vector list = vector_at(value);
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, schema_write(schema->item, list.items + i * schema->item->size));
    return array;
}

void schema_free_list(const struct schema *schema, void *value) {
    struct vector list = vector_at(value);
    for (size_t i = 0; i < list.count; i++)
        release(schema->item, list.items + i * schema->item->size);
    free(list.items);
}

bool schema_read_map(const struct schema *schema, const json_t *json, void *value) {
    struct vector map = vector_with_room(json_object_size(json), schema->item->size);
    const char *key;
    const json_t *member;
    json_object_foreach ((json_t *)json, key, member) {
        if (map.count == map.capacity)
            break;
        void *entry = map.items + map.count++ * schema->item->size;
        *(char **)entry = xstrdup(key);
        schema->item->read(schema->item, member, entry);
    }
    memcpy(value, &map, sizeof map);
    return json_is_object(json);
}

json_t *schema_write_map(const struct schema *schema, const void *value) {
    struct vector map = vector_at(value);
    json_t *object = json_object();
    for (size_t i = 0; i < map.count; i++) {
        void *entry = map.items + i * schema->item->size;
        json_object_set_new(object, *(char **)entry, schema_write(schema->item, entry));
    }
    return object;
}

void schema_free_map(const struct schema *schema, void *value) {
    struct vector map = vector_at(value);
    for (size_t i = 0; i < map.count; i++)
        free(*(char **)(map.items + i * schema->item->size));
    schema_free_list(schema, value);
}

static void *pointer_at(const void *value) {
    void *pointer;
    memcpy((void *)&pointer, value, sizeof pointer);
    return pointer;
}

bool schema_read_pointer(const struct schema *schema, const json_t *json, void *value) {
    void *item = xalloc(schema->item->size);
    if (schema->item->read(schema->item, json, item)) {
        memcpy(value, (void *)&item, sizeof item);
        return true;
    }
    release(schema->item, item);
    free(item);
    return false;
}

json_t *schema_write_pointer(const struct schema *schema, const void *value) {
    return pointer_at(value) ? schema_write(schema->item, pointer_at(value)) : json_null();
}

void schema_free_pointer(const struct schema *schema, void *value) {
    if (pointer_at(value))
        release(schema->item, pointer_at(value));
    free(pointer_at(value));
}

bool schema_read_enum(const struct schema *schema, const json_t *json, void *value) {
    for (size_t i = 0; i < schema->name_count; i++)
        if (schema->names[i] && text_equals(json_string_value(json), schema->names[i])) {
            *(unsigned *)value = (unsigned)i;
            return true;
        }
    return false;
}

json_t *schema_write_enum(const struct schema *schema, const void *value) {
    return json_text(schema->names[*(const unsigned *)value]);
}

// A plain value's schema, from how to tell its JSON, read that, and write a value.
#define SCALAR(name, type, is_right, read_json, absent, write_item, free_function) \
    SCHEMA_READER(name) {                                                          \
        *(type *)value = (is_right) ? (read_json) : (absent);                      \
        return is_right;                                                           \
    }                                                                              \
    SCHEMA_WRITER(name) {                                                          \
        type item = *(type const *)value;                                          \
        return write_item;                                                         \
    }                                                                              \
    const struct schema schema_##name = {sizeof(type), read_##name, write_##name, .free = free_function}

SCHEMA_FREER(text) {
    free(*(char **)value);
}

static bool is_count(const json_t *json) {
    return json_is_integer(json) && json_integer_value(json) >= 0 && json_integer_value(json) < LARGEST_COUNT;
}

SCALAR(text, char *, json_is_string(json), xstrdup(json_string_value(json)), NULL, json_text(item),
       free_text);
SCALAR(flag, bool, json_is_boolean(json), json_is_true(json), false, json_boolean(item), NULL);
SCALAR(maybe, enum maybe, json_is_boolean(json), MAYBE_FALSE + json_is_true(json), MAYBE_UNSET,
       item ? json_boolean(item == MAYBE_TRUE) : json_null(), NULL);
SCALAR(count, long, is_count(json), json_integer_value(json), 0, json_integer(item), NULL);
SCALAR(integer, long, json_is_integer(json), json_integer_value(json), -1, json_integer(item), NULL);
SCALAR(duration, double, json_is_number(json), json_number_value(json), 0, json_real(item), NULL);
SCALAR(instant, double, json_is_number(json), json_number_value(json), -1, json_real(item), NULL);
const struct schema schema_texts = SCHEMA_LIST(schema_text);
