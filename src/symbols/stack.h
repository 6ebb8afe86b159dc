// Call stacks, whether read from a report or unwound from a run, and the signatures made from them.
#pragma once

#include "util/memory.h"

#include <stdbool.h>
#include <stdint.h>

// A frame owns its strings. Any of them may be NULL.
struct frame {
    char *function; // demangled, without parameters or compiler suffixes such as .isra.0
    char *module;   // the path or name of the binary; NULL in a Python frame
    char *file;
    int line;        // 0 when unknown
    uint64_t offset; // in the module
    bool inlined;    // into the next frame
    bool signal;     // the kernel's frame under a signal handler
    bool reporter;   // known to belong to the code that printed the trace
    // What a report may give to find the line by.
    uint64_t symbol_offset; // in the function
    uint64_t build_id;      // hash_text() of the module's, or 0
};

// Innermost frame first.
struct stack {
    struct frame *items;
    size_t count, capacity;
};

void frame_free(struct frame *frame);
void stack_free(struct stack *stack);
// The file's name without its ABI tag. The caller frees it.
char *module_untagged_name(const char *path);
// The same without its version, or NULL when nothing is left. The caller frees it.
char *module_short_name(const char *path);
// The function, or the module's file name without its version, or the source file's name, or NULL. The caller
// frees it.
char *frame_name(const struct frame *frame);

// The name to show and compare for a C, C++ or Rust symbol. The caller frees it.
char *function_name_of(const char *symbol);
// Tools differ in how much of a name's scope they print: f, Class::f, ns::Class::f, Class.f. False for NULL.
bool same_function(const char *first, const char *second);

// False for frames that only deliver a failure or wrap a call: libc, sanitizers, crash handlers, the C++ and
// Rust standard libraries, CPython's fatal-error and allocator wrappers, and Jostle (libjostle-*, jostle_*).
bool frame_matters(const struct frame *frame);
// True for CPython's call and evaluation machinery and its thread start-up, native or in Python.
bool frame_is_call_machinery(const struct frame *frame);
// True for the functions by which a library's crash handler catches a signal and prints a trace.
bool frame_is_crash_handler(const struct frame *frame);
// True for raise, abort and the like, which every deliberate stop passes through.
bool frame_raises(const struct frame *frame);
// True for the interpreter's loop: the frames past it belong to another call from Python.
bool frame_runs_python(const struct frame *frame);
// True for the kernel's frame under a signal handler, by its flag or its name.
bool frame_is_signal(const struct frame *frame);
// The index of the first frame that matters, past any crash handler on top; 0 when none does.
size_t stack_first_that_matters(const struct stack *stack);

// The longest run of repeating frames: `length` frames from `start`, `repeats` times over.
struct recursion {
    size_t start, length, repeats;
};
// False when nothing repeats at least three times.
bool stack_find_recursion(const struct stack *stack, struct recursion *recursion);

// Fills `chosen` with up to `limit` frames that tell this failure from others, and returns their number:
// those that matter within the innermost call from Python, without call machinery unless there is nothing
// else.
size_t stack_telling_frames(const struct stack *stack, const struct frame **chosen, size_t limit);

// "KIND in a < b < c", or "KIND" when no frame is known; the caller frees it. It has no addresses or lines,
// so it is the same from run to run. A frame without a name counts by its module. A stack overflow is named
// by its repeating frames, whichever was on top.
char *signature_of(const char *kind, const struct stack *stack);
