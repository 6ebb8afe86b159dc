// Levers and kinds of choice, as model/levers.def declares them. Nothing here allocates or calls libc, so the
// runtime and the supervisor share it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum lever {
#define LEVER(id, ...) LEVER_##id,
#define CHOICE(...)
#include "model/levers.def"
    LEVER_COUNT,
    LEVER_NONE = LEVER_COUNT
};
#define LEVER_BIT(lever) (1u << (lever))
#define ALL_LEVERS (LEVER_BIT(LEVER_COUNT) - 1)

enum lever_property {
    LEVER_NEEDS_PYTHON = 1 << 0,
    LEVER_NEEDS_COLLECTOR = 1 << 1,     // Jostle must have found the collector's trigger.
    LEVER_NEEDS_NO_SANITIZER = 1 << 2,  // A sanitizer's larger frames would make its findings false.
    LEVER_EXPLAINS_EXCEPTIONS = 1 << 3, // Correct code may raise after this fault.
    LEVER_EXPLAINS_HANGS = 1 << 4,      // Correct code may also wait for ever after it.
    LEVER_ONLY_WHEN_NAMED = 1 << 5,     // It is not among the default levers.
    LEVER_ENDS_INTERPRETER = 1 << 6,    // It cannot work where runs share a process.
};

struct lever_row {
    const char *name;
    unsigned properties;
    uint32_t implies;       // levers whose choices it needs too
    const char *one, *many; // what a finding needs: "one thread switch", "two thread switches"
    const char *help;
    const char *idle; // the likely reason that it never fired
};
extern const struct lever_row lever_rows[LEVER_COUNT];

// NULL for LEVER_NONE.
const char *lever_name(enum lever lever);
// LEVER_NONE if there is no such lever.
enum lever lever_named(const char *name);
// The set of levers that have any of these properties.
uint32_t levers_with(unsigned properties);
// The set, with every lever that its members need.
uint32_t levers_and_implied(uint32_t levers);
static inline uint32_t levers_by_default(void) {
    return ALL_LEVERS & ~levers_with(LEVER_ONLY_WHEN_NAMED);
}

enum choice_kind {
    CHOICE_NONE,
#define LEVER(...)
#define CHOICE(id, number, ...) CHOICE_##id = (number),
#include "model/levers.def"
};
// The numbers that a tape's record has room for. Those without a row choose nothing.
enum { CHOICE_KIND_COUNT = 31 };

enum choice_property {
    CHOICE_AT_STEP = 1 << 0,     // It acts at one scheduling point of one thread. The others ignore `step`.
    CHOICE_AT_PC = 1 << 1,       // It may act at an instruction instead.
    CHOICE_INTERRUPTS = 1 << 2,  // It needs no second thread, but it needs its own thread to have started.
    CHOICE_FOR_THREAD = 1 << 3,  // It holds for the whole life of one thread.
    CHOICE_AT_END = 1 << 4,      // It acts after the target has returned.
    CHOICE_NEEDS_TRACE = 1 << 5, // It acts only at an instruction, which a trace must find.
};

struct choice_row {
    const char *name; // NULL for a number that no kind has
    enum lever lever;
    unsigned properties;
    uint16_t values;      // `value` counts modulo this; 0 if every value differs
    uint16_t needs_event; // the flags of the events at which it can take effect
    uint8_t weight;   // how often a libFuzzer harness adds one, against other kinds; 0 for the default of 2
    const char *text; // completes "the thread ..." in a story
    const char *help;
};
extern const struct choice_row choice_rows[CHOICE_KIND_COUNT];

// CHOICE_NONE if there is no such kind.
enum choice_kind choice_kind_named(const char *name);
static inline const char *choice_kind_name(enum choice_kind kind) {
    return choice_rows[kind].name;
}
static inline enum lever choice_lever(enum choice_kind kind) {
    return choice_rows[kind].lever;
}
static inline bool choice_kind_has(enum choice_kind kind, enum choice_property property) {
    return choice_rows[kind].properties & property;
}
