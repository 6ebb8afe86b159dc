// The part of the channel that only audits use: text in both directions, and what a traced call did. The
// supervisor clears `run` before each run.
#pragma once

#include "model/limits.h"
#include "model/tape.h"

enum {
    LANES = 2, // the calls that race
    // A bit stands for four bytes of code. Binaries start at unrelated bits, and seldom overlap.
    COVERAGE_WORDS = 1 << 19,
    CODE_PER_BIT = 4,
};

// A place in a call at which its thread can be stopped. Steps count from the start of the call. Without a
// `pc`, it is the step `nth`, at which the call lets go of the GIL.
struct stop {
    struct visit visit; // `nth` is 0 if there is no such place
    uint32_t code;      // the same wherever this code runs
};
enum stop_kind {
    STOP_BEFORE,
    STOP_AFTER,
    STOP_MIDWAY, // before the instruction's second visit, as in a loop
    STOP_KIND_COUNT
};

enum touch_flag {
    TOUCH_SUBJECT = 1, // The memory belongs to the shared object. Otherwise it is global.
    TOUCH_HOLDS_GIL = 2,
    TOUCH_HOLDS_LOCK = 4,
    TOUCH_WHOLE_BLOCK = 8, // It frees or fills the block.
    TOUCH_BY_INTERPRETER = 16,
};

// What one instruction of a call did to one region: a block of the shared object, or a line of global memory.
struct touch {
    uint64_t region; // the same in every process
    uint32_t start, end;
    uint32_t code;
    uint16_t access; // enum access_flag
    uint16_t flags;  // enum touch_flag
    struct stop stops[STOP_KIND_COUNT];
};

struct lane {
    uint32_t thread, first_step; // 0 and 0 if it made no call
};

struct exchange {
    struct {
        _Atomic bool should_end; // asks a run that makes many calls to make no more
        bool ran_focus;          // A traced call ran code in focus.
        _Atomic uint32_t calls_announced;
        int32_t pid; // once a call was announced
        uint32_t answer_size, touch_count;
        struct lane lanes[LANES];
        char call[4096]; // the latest that was announced
    } run;
    uint64_t coverage[COVERAGE_WORDS]; // kept between runs
    struct touch touches[MAX_TOUCHES];
    char answer[MAX_ANSWER];
    char question[MAX_QUESTION]; // ended by a NUL
};
