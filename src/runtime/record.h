// What a run tells the search about itself: its scheduling points and who ran when.
#pragma once

#include "runtime/modules.h"
#include "runtime/sched/sched.h"

void record_begin_run(void);
void record_thread(const struct thread *thread);
void record_point(struct thread *self, enum point_kind kind, uintptr_t caller);
void record_switch(const struct thread *from, enum stretch_end end);
// EVENT_FOCUS, EVENT_AIMED and EVENT_EXTENSION for the thread's present point.
unsigned record_relevance(const struct thread *self);
bool aims_at(const struct module *module, uintptr_t address);
