// Maps structs to JSON and back from one table of members, which also frees and copies them. Stored files are
// input: a member that is missing, or of the wrong type, reads as its type's default.
#pragma once

#include "util/json.h"
#include "util/memory.h"

struct schema {
    size_t size;
    // Sets the zeroed value, and returns whether the JSON, which may be NULL, had the right type.
    bool (*read)(const struct schema *schema, const json_t *json, void *value);
    json_t *(*write)(const struct schema *schema, const void *value);
    void (*free)(const struct schema *schema, void *value); // NULL if the value owns nothing
    // What the macros below are given.
    const struct member *members;
    const struct schema *item;
    const char *const *names;
    size_t name_count;
};

// How a member that holds its default is written.
enum when_default { DEFAULT_WRITTEN, DEFAULT_OMITTED, DEFAULT_NULL };

struct member {
    const char *key; // NULL for a struct whose members stand in this object
    const struct schema *schema;
    enum when_default when_default;
    size_t offset;
};
// MEMBER(type, key, field, schema), and then `when_default` if it is not DEFAULT_WRITTEN.
#define MEMBER(type, name, field, ...) {.offset = offsetof(type, field), .key = name, &__VA_ARGS__}

// Unset is neither true nor false, and is written as null.
enum maybe { MAYBE_UNSET, MAYBE_FALSE, MAYBE_TRUE };

extern const struct schema schema_text;     // char *; NULL
extern const struct schema schema_texts;    // VEC(char *)
extern const struct schema schema_flag;     // bool; false
extern const struct schema schema_maybe;    // enum maybe
extern const struct schema schema_count;    // long, small enough that sums cannot overflow; 0
extern const struct schema schema_integer;  // long; -1
extern const struct schema schema_duration; // double; 0
extern const struct schema schema_instant;  // double; -1

#define SCHEMA_OF(shape, bytes, ...) \
    {bytes, schema_read_##shape, schema_write_##shape, schema_free_##shape, __VA_ARGS__}
#define SCHEMA_STRUCT(type, ...) \
    SCHEMA_OF(struct, sizeof(type), .members = (const struct member[]){__VA_ARGS__, {0}})
// A VEC, as an array. Items of the wrong type are left out.
#define SCHEMA_LIST(of) SCHEMA_OF(list, sizeof(VEC(char)), .item = &(of))
// A VEC of structs, as an object. Each struct starts with `char *name`, its key, which its schema leaves out.
#define SCHEMA_MAP(of) SCHEMA_OF(map, sizeof(VEC(char)), .item = &(of))
// A struct that is written as just this member, as the values of a map may be.
#define SCHEMA_ONLY(type, field, of)                                             \
    {                                                                            \
        sizeof(type), schema_read_struct, schema_write_only, schema_free_struct, \
            .members = (const struct member[]) {                                 \
            MEMBER(type, NULL, field, of), {0}                                   \
        }                                                                        \
    }
// A pointer to one owned value, or NULL.
#define SCHEMA_POINTER(of) SCHEMA_OF(pointer, sizeof(void *), .item = &(of))
// An enum, by these names. The default is 0, and a name that is NULL is written as null.
#define SCHEMA_ENUM(list) \
    {sizeof(int), schema_read_enum, schema_write_enum, .names = (list), .name_count = COUNT_OF(list)}

// Replaces *value without freeing it. NULL gives the defaults.
void schema_read(const struct schema *schema, const json_t *json, void *value);
// A new reference.
json_t *schema_write(const struct schema *schema, const void *value);
// For an object that was read from `stored`, which may be NULL. Members that have not changed since are
// written as they were stored, and those that the schema does not know are kept.
json_t *schema_rewrite(const struct schema *schema, const void *value, const json_t *stored);
// Frees what the value owns, and zeroes it.
void schema_free(const struct schema *schema, void *value);
// Copies the schema's members, and zeroes the others.
void schema_copy(const struct schema *schema, void *to, const void *from);

// Files, which also have a "format" member. This gives a new reference, or NULL.
json_t *schema_load(const char *path, int newest, struct error *error);
// *value is zeroed if the file cannot be read.
bool schema_read_file(const struct schema *schema, void *value, const char *path, int newest,
                      struct error *error);
bool schema_write_file(const struct schema *schema, const void *value, const char *path, int format,
                       struct error *error);
// A new reference to what that writes.
json_t *schema_write_versioned(const struct schema *schema, const void *value, int format);

// These begin the functions of a schema that no macro describes.
#define SCHEMA_READER(name)                                                                          \
    static bool read_##name(__attribute__((unused)) const struct schema *schema, const json_t *json, \
                            void *value)
#define SCHEMA_WRITER(name) \
    static json_t *write_##name(__attribute__((unused)) const struct schema *schema, const void *value)
#define SCHEMA_FREER(name) \
    static void free_##name(__attribute__((unused)) const struct schema *schema, void *value)

// For the macros above.
#define SCHEMA_DECLARE(shape)                                                               \
    bool schema_read_##shape(const struct schema *schema, const json_t *json, void *value); \
    json_t *schema_write_##shape(const struct schema *schema, const void *value);           \
    void schema_free_##shape(const struct schema *schema, void *value)
SCHEMA_DECLARE(struct);
SCHEMA_DECLARE(list);
SCHEMA_DECLARE(map);
SCHEMA_DECLARE(pointer);
bool schema_read_enum(const struct schema *schema, const json_t *json, void *value);
json_t *schema_write_enum(const struct schema *schema, const void *value);
json_t *schema_write_only(const struct schema *schema, const void *value);
