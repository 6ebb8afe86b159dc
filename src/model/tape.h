// The tape: every choice that makes one run differ from the dullest one. docs/tape.md gives the bytes.
// Nothing here allocates, so the runtime and the supervisor share it.
#pragma once

#include "model/levers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TAPE_FORMAT = 1, TAPE_RECORD_SIZE = 12, TAPE_DATA_PER_RECORD = TAPE_RECORD_SIZE - 1 };

enum finalizer_action { FINALIZER_REVIVE, FINALIZER_WALK, FINALIZER_OTHER_THREAD, FINALIZER_ACTION_COUNT };
// INTERRUPT_LATER + n: after n + 1 of the interpreter's checks for signals.
enum interrupt_moment {
    INTERRUPT_NOW,
    INTERRUPT_IN_WAIT,
    INTERRUPT_LATER,
    INTERRUPT_MOMENT_COUNT = INTERRUPT_LATER + 4
};
enum syscall_fault { SYSCALL_FAILS, SYSCALL_FALLS_SHORT, SYSCALL_INTERRUPTED, SYSCALL_FAULT_COUNT };
enum heap_mode { HEAP_QUARANTINE, HEAP_REUSE, HEAP_GUARD, HEAP_MODE_COUNT };

// An instruction, named so that it is the same in every process.
struct module_pc {
    uint32_t module; // a hash of the binary's build ID, so a rebuild never matches; 0 for none
    uint32_t offset;
};

// A place to stop a thread, with the meanings of a choice's `pc`, `step` and `since`.
struct visit {
    struct module_pc pc;
    uint32_t nth, since;
};

struct choice {
    uint8_t kind;
    uint16_t thread; // 0 is the main thread; the others count up in order of creation
    uint16_t value, other;
    uint32_t step;       // the thread's nth scheduling point (0: its start), or its nth visit to `pc`
    struct module_pc pc; // only for kinds with CHOICE_AT_PC
    uint32_t since;      // Visits to `pc` count from this step of the thread, unless it is 0.
};

// The caller owns both arrays, and sets their capacities.
struct tape_view {
    struct choice *choices;
    size_t count, capacity;
    uint8_t *data; // what a generated workload draws; zeros follow for ever
    size_t data_size, data_capacity;
    size_t dropped_choices, dropped_data; // by tape_decode(), for lack of room
};

// Any bytes are a tape.
void tape_decode(const uint8_t *bytes, size_t size, struct tape_view *view);
// Returns the size that the tape needs, and writes it if it fits in `capacity`.
size_t tape_encode(const struct tape_view *view, uint8_t *bytes, size_t capacity);
// The format that the bytes declare, or TAPE_FORMAT when they have no header, as a fuzzer's do not.
unsigned tape_format_of(const uint8_t *bytes, size_t size);

static inline bool pc_equals(struct module_pc first, struct module_pc second) {
    return first.module == second.module && first.offset == second.offset;
}

static inline bool choice_has_step(const struct choice *choice) {
    return choice_kind_has(choice->kind, CHOICE_AT_STEP);
}
// In the value of a pause at an instruction. An instruction such as `inc [memory]` is not atomic between
// processors, so the thread is stopped after the instruction has read its word, and before it writes it back.
enum { PAUSE_SPLITS = 0x8000 };
// A pause with this hold also lasts until other threads' sleeps have ended, however long those are.
enum { HOLD_THROUGH_SLEEPS = 0x7FFF };
static inline bool choice_splits(const struct choice *choice) {
    return choice->kind == CHOICE_PAUSE && choice->pc.module && (choice->value & PAUSE_SPLITS);
}
static inline unsigned choice_hold_ms(const struct choice *choice) {
    return choice->value - (choice_splits(choice) ? PAUSE_SPLITS : 0);
}
static inline unsigned choice_value(const struct choice *choice) {
    unsigned values = choice_rows[choice->kind].values;
    return values ? choice->value % values : choice->value;
}
static inline uint32_t choice_random_key(const struct choice *choice) {
    return (uint32_t)choice->other << 16 | choice->value;
}
static inline struct choice choice_pinning(uint32_t random_key) {
    return (struct choice){
        .kind = CHOICE_RANDOM, .value = (uint16_t)random_key, .other = (uint16_t)(random_key >> 16)};
}
static inline size_t choice_stack_bytes(const struct choice *choice) {
    return (size_t)(128 << 10) << choice_value(choice);
}
