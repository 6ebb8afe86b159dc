// All knowledge of CPython. One binary serves every version, so it uses no Python header: it looks functions
// up by name, and finds private fields by experiment when the interpreter starts. What it cannot find stays
// switched off, and the supervisor says so.
#pragma once

#include "runtime/sched/sched.h"

// Before the interpreter starts: registers the `_jostle` module. `library` is a handle for dlsym().
void python_prepare(void *library);

// Where the calling thread is in Python code. All zeros in a native program.
struct python_spot {
    uint32_t hash;
    bool plumbing; // starting or ending a thread
    bool aimed;
};
struct python_spot python_spot(void);
// Whether the address is in the interpreter's evaluation loop.
bool python_evaluates_at(uintptr_t address);
// Fills in the caller's Python frames. Safe in a signal handler.
void python_capture(struct raw_stack *stack);
// After a stack overflow `depth` frames deep: whether the interpreter was counting them towards a limit.
bool python_counts_recursion(uint32_t depth);
// Tells the interpreter that the calling thread's stack has changed.
void python_note_stack(uintptr_t bottom, size_t size);

// The GIL. While several threads use it we keep a request to drop it standing, so its holder lets go at every
// place where CPython would for a waiting thread. Each drop is a scheduling point, and waiters need no
// timeout.
enum gil_probe { PROBE_LOCK, PROBE_SIGNAL, PROBE_TIMED_WAIT };
struct gil {
    const void *mutex, *cond, *switch_mutex, *switch_cond; // NULL unless all is known
    struct thread *holder;
    void (*probe)(enum gil_probe what, const void *object); // set only while they are being found
};
extern struct gil gil;

static inline bool gil_owns(const void *mutex) {
    return mutex == gil.mutex || mutex == gil.switch_mutex;
}
// Whether the word is part of the GIL itself or of the request to drop it.
bool gil_keeps(uintptr_t address);
void gil_on_signal(const void *cond);
void gil_after_unlock(struct thread *self, uintptr_t caller);
struct wait gil_wait(struct wait wait);
void gil_request_drop(const struct thread *self);
void gil_note_new_thread(struct thread *thread);
void gil_forget_thread(struct thread *thread);

// A collection starts at the thread's next allocation that could start one.
void gc_request(struct thread *self, const struct choice *choice);
