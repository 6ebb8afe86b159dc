#include "model/levers.h"

#include "model/channel.h"
#include "model/names.h"

const struct lever_row lever_rows[LEVER_COUNT] = {
#define LEVER(id, name, ...) [LEVER_##id] = {#name, __VA_ARGS__},
#define CHOICE(...)
#include "model/levers.def"
};

const struct choice_row choice_rows[CHOICE_KIND_COUNT] = {
    [CHOICE_NONE] = {"none", LEVER_NONE},
#define LEVER(...)
#define CHOICE(id, number, name, lever, ...) [number] = {name, LEVER_##lever, __VA_ARGS__},
#include "model/levers.def"
};

const char *lever_name(enum lever lever) {
    return lever < LEVER_COUNT ? lever_rows[lever].name : NULL;
}

enum lever lever_named(const char *name) {
    enum lever lever = 0;
    while (lever < LEVER_COUNT && !name_is(lever_rows[lever].name, name))
        lever++;
    return lever;
}

uint32_t levers_with(unsigned properties) {
    uint32_t levers = 0;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        levers |= lever_rows[lever].properties & properties ? LEVER_BIT(lever) : 0;
    return levers;
}

uint32_t levers_and_implied(uint32_t levers) {
    uint32_t implied = 0;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        implied |= levers & LEVER_BIT(lever) ? lever_rows[lever].implies : 0;
    return levers | implied;
}

enum choice_kind choice_kind_named(const char *name) {
    for (unsigned kind = 0; kind < CHOICE_KIND_COUNT; kind++)
        if (name_is(choice_rows[kind].name, name))
            return kind;
    return CHOICE_NONE;
}
