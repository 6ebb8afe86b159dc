// What a run tells the search about itself: its scheduling points and who ran when.
#pragma once

#include "runtime/base/modules.h"
#include "runtime/sched/sched.h"

// Where a thread is in Python code. All zeros in a native program.
struct python_position {
    uint32_t hash;
    bool is_thread_setup; // It is starting or ending a thread.
    bool is_aimed;
};
DECLARE_HOOK(locate_in_python, void, (struct python_position * position));
// Of the calling thread.
struct python_position python_position(void);

// How it came there. This takes a walk up its stack.
struct python_callers {
    uint32_t hash; // of the nearest few
    bool has_import;
};
DECLARE_HOOK(find_python_callers, void, (struct python_callers * callers));
struct python_callers python_callers(void);

void record_begin_run(void);
void record_switch(const struct thread *from, enum stretch_end end);
// EVENT_FOCUS, EVENT_AIMED and EVENT_EXTENSION for the thread's present point.
unsigned record_relevance(const struct thread *self);
bool aims_at(const struct module *module, uintptr_t address);
