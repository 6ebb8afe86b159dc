// The tape: every choice that makes one run differ from the dullest one. docs/tape.md gives the bytes.
// Nothing here allocates, so the runtime and the supervisor share it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TAPE_FORMAT = 1, TAPE_RECORD_SIZE = 12, TAPE_DATA_PER_RECORD = TAPE_RECORD_SIZE - 1 };

enum lever {
    LEVER_SCHEDULE,
    LEVER_GC,
    LEVER_ALLOC,
    LEVER_FINALIZER,
    LEVER_SIGNAL,
    LEVER_STACK,
    LEVER_SHUTDOWN,
    LEVER_COUNT
};
#define LEVER_BIT(lever) (1u << (lever))
#define ALL_LEVERS (LEVER_BIT(LEVER_COUNT) - 1)

// These numbers are stored in tapes: add to the end, and never reuse one.
enum choice_kind {
    CHOICE_NONE,
    CHOICE_PAUSE,     // The thread runs only when no other can. value: ms that it may be held. other: 1 + who
                      // goes first.
    CHOICE_RANK,      // value: the thread's new rank, signed. The lowest rank runs; every thread starts at 0.
    CHOICE_GC,        // The collector's own trigger is armed. value: the generation.
    CHOICE_ALLOC,     // The next allocation fails. value: odd for every later one too.
    CHOICE_FINALIZER, // A full collection is armed. value: an enum finalizer_action.
    CHOICE_SIGNAL,    // value: the signal if the target handles it, or else a pick among those that it does.
    // The rest hold for a whole run or a whole thread, and ignore `step`.
    CHOICE_STACK,            // value: the thread's stack is 128 KiB, doubled this many times (modulo 4).
    CHOICE_GC_AT_END,        // A full collection after the target has returned.
    CHOICE_FINALIZER_AT_END, // The same, with an enum finalizer_action.
    CHOICE_SHUTDOWN,         // The run ends by finalizing the interpreter.
    CHOICE_HEAP,             // value: an enum heap_mode.
    CHOICE_KIND_COUNT
};

enum finalizer_action { FINALIZER_REVIVE, FINALIZER_WALK, FINALIZER_OTHER_THREAD, FINALIZER_ACTION_COUNT };
enum heap_mode { HEAP_QUARANTINE, HEAP_REUSE, HEAP_GUARD, HEAP_MODE_COUNT };

// An instruction, named so that it is the same in every process.
struct place {
    uint32_t module; // a hash of the binary's build ID, so a rebuild never matches; 0 for no place
    uint32_t offset;
};

struct choice {
    uint8_t kind;
    uint16_t thread; // 0 is the main thread; the others count up in order of creation
    uint16_t value, other;
    uint32_t step; // the thread's nth scheduling point (0: its start), or with a place its nth visit there
    struct place place; // only for pauses, ranks and signals
};

// The caller owns both arrays, and sets their capacities.
struct tape_view {
    struct choice *choices;
    size_t count, capacity;
    uint8_t *data; // what a generated workload draws; zeros follow for ever
    size_t data_size, data_capacity;
};

// Any bytes are a tape. What does not fit in the view is dropped.
void tape_decode(const uint8_t *bytes, size_t size, struct tape_view *view);
// Returns the size that the tape needs, and writes it if it fits in `capacity`.
size_t tape_encode(const struct tape_view *view, uint8_t *bytes, size_t capacity);
// The format that the bytes declare, or TAPE_FORMAT when they have no header, as a fuzzer's do not.
unsigned tape_format_of(const uint8_t *bytes, size_t size);

static inline bool place_equals(struct place first, struct place second) {
    return first.module == second.module && first.offset == second.offset;
}

static inline bool choice_has_step(const struct choice *choice) {
    return choice->kind < CHOICE_STACK;
}
// In the value of a pause with a place. An instruction such as `inc [memory]` is not atomic between
// processors, so the thread is stopped after the instruction has read its word, and before it writes it back.
enum { PAUSE_SPLITS = 0x8000 };
static inline bool choice_splits(const struct choice *choice) {
    return choice->kind == CHOICE_PAUSE && choice->place.module && (choice->value & PAUSE_SPLITS);
}
static inline unsigned choice_hold_ms(const struct choice *choice) {
    return choice->value - (choice_splits(choice) ? PAUSE_SPLITS : 0);
}
static inline size_t choice_stack_bytes(const struct choice *choice) {
    return (size_t)(128 << 10) << (choice->value % 4);
}
// LEVER_COUNT for a choice that only sharpens an oracle.
enum lever choice_lever(enum choice_kind kind);
const char *choice_kind_name(enum choice_kind kind);
const char *lever_name(enum lever lever);
