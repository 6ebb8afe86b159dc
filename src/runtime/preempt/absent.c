// On other processors there is no preemption between instructions, and everything else works.
#if !defined(__x86_64__) || defined(RUNTIME_WITHOUT_PREEMPTION)

#include "runtime/preempt/preempt.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool trace_is_on, preempt_awaits_module;

bool preempt_is_supported(void) {
    return false;
}
bool preempt_on_trap(ucontext_t *context) {
    return false;
}
void preempt_begin_run(void) {}
void preempt_begin_concurrency(void) {}
void preempt_look_for_modules(void) {}
void preempt_forget(void) {}
void preempt_restore_pc(ucontext_t *context) {}
void trace_flush(struct thread *self) {}
void trace_resume(struct thread *self) {}
void trace_order(const struct thread *earlier, const struct thread *later) {}
void trace_note_write(const void *start, size_t size) {}
void trace_note_fresh(const void *start, size_t size) {}
void trace_finish(void) {}

#endif
