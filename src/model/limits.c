#include "model/limits.h"

#include "model/names.h"

const struct limit_row limit_rows[LIMIT_COUNT] = {
#define LIMIT(id, ...) [LIMIT_##id] = {__VA_ARGS__},
#include "model/limits.def"
};

enum limit limit_named(const char *name) {
    enum limit limit = 0;
    while (limit < LIMIT_COUNT && !name_is(limit_rows[limit].name, name))
        limit++;
    return limit;
}
