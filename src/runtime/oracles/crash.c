// Fatal signals. Our handler stays installed whatever the target asks for, and calls the target's first: a
// fault that the target recovers from is no failure. All of this is safe in a signal handler.
#include "runtime/oracles/crash.h"

#include "runtime/arch/arch.h"
#include "runtime/base/unwind.h"
#include "runtime/heap/heap.h"
#include "runtime/record/failure.h"
#include "runtime/sched/signals.h"

#include <stdlib.h>

enum { NEAR_THE_STACK_POINTER = 64 << 10 };

struct fault {
    int number;
    siginfo_t *info;
    ucontext_t *context;
};

static bool allocation_just_failed(const struct thread *self) {
    return self && self->failed_allocation_step && self->failed_allocation_step == self->steps;
}

static _Noreturn void report(struct fault fault) {
    ucontext_t *context = fault.context;
    uintptr_t address = (uintptr_t)fault.info->si_addr;
    bool is_access = (fault.number == SIGSEGV || fault.number == SIGBUS) && fault.info->si_code > 0;
    if (this_thread)
        this_thread->inside++;
    RUN_HOOKS(restore_pc, context);
    // What lies above a stack may be another mapping, such as a file that was closed.
    bool is_above_stack = this_thread && (uintptr_t)MACHINE_SP(context) < this_thread->stack_top &&
                          this_thread->stack_top < address;
    if (is_access && !is_above_stack &&
        address - (uintptr_t)MACHINE_SP(context) + NEAR_THE_STACK_POINTER < 2 * NEAR_THE_STACK_POINTER)
        failure_at(context, KIND_STACK_OVERFLOW, "the thread ran out of stack");
    bool is_wild = is_access && machine_is_wild_access(fault.info);
    if (is_access && address == (uintptr_t)MACHINE_PC(context)) {
        machine_undo_call(context);
        if (!is_wild)
            failure_at(context, KIND_SEGV, "call to %#lx, which is not code", address);
    }
    if (is_access)
        heap_blame_fault(context, address, is_wild);
    if (is_wild)
        failure_at(context, KIND_SEGV, "access through a pointer that is no address");
    if (is_access)
        failure_at(context, fault.number == SIGSEGV ? KIND_SEGV : KIND_BUS_ERROR, "invalid access at %#lx",
                   address);
    // That is how Rust aborts when it is built without panic messages.
    if (fault.number == SIGILL && allocation_just_failed(this_thread))
        failure_at(context, KIND_ABORT, "%s", CHANNEL_TRAPPED_WITHOUT_MEMORY);
    static const enum kind kinds[] = {[SIGSEGV] = KIND_SEGV,
                                      [SIGBUS] = KIND_BUS_ERROR,
                                      [SIGILL] = KIND_ILLEGAL_INSTRUCTION,
                                      [SIGFPE] = KIND_ARITHMETIC_ERROR,
                                      [SIGTRAP] = KIND_TRAP,
                                      [SIGABRT] = KIND_ABORT,
                                      [SIGSYS] = KIND_ABORT};
    failure_at(context, kinds[fault.number], "fatal signal %ld", (long)fault.number);
}

// A crash handler ends by raising a signal or exiting, and the failure is the fault that called it.
static void report_fault_in_hand(const ucontext_t *latest) {
    const struct fault *fault = this_thread ? this_thread->fault : NULL;
    uint64_t frames[64];
    uint32_t depth,
        count = fault ? unwind_native(frames, LENGTH_OF(frames), LENGTH_OF(frames), latest, &depth) : 0;
    for (uint32_t i = latest ? 1 : 0; i < count; i++) // The handler may have jumped out long ago.
        if (frames[i] == (this_thread->fault_pc | FRAME_INTERRUPTED))
            report(*fault);
}

static void die_as_usual(int number) {
    __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    SYS(tgkill, SYS(getpid), SYS(gettid), number);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    struct fault fault = {number, info, context};
    struct thread *self = this_thread;
    if (number == CHANNEL_TIMEOUT_SIGNAL)
        failure_of_all(KIND_TIMEOUT, "the run did not end in time");
    EACH_REGISTERED (handles, handle_trap)
        if ((*handles)(number, info, context))
            return;
    if (number == SIGSEGV || number == SIGBUS)
        guarded_escape();
    report_fault_in_hand(context);
    if (signals_have_handler(number) && !runtime.failing && !(self && self->inside)) {
        if (self) {
            self->fault = &fault;
            self->fault_pc = (uint64_t)MACHINE_PC(fault.context);
        }
        signals_call_handler(number, info, context);
        if (self)
            self->fault = NULL;
        if (number != SIGABRT) // abort() goes on to kill the process, out of our sight.
            return;
        if (!unwind_passes_through((uintptr_t)abort, context))
            return;
    } else if (info->si_code <= 0 && number != SIGABRT &&
               signals_target_action(number)->sa_handler == SIG_IGN) {
        return;
    }
    if (runtime_is_reporting())
        report(fault);
    die_as_usual(number);
}

static void install_handlers(void) {
    for (int number = 1; number < NSIG; number++)
        // Breakpoints arrive as SIGILL, and stand for ordinary code on its own stack.
        if ((FATAL_SIGNALS & SIGNAL_BIT(number)) || number == CHANNEL_TIMEOUT_SIGNAL)
            signals_install_own(number, on_signal, number == SIGILL ? 0 : SA_ONSTACK);
}
REGISTER(on_start, install_handlers);

void crash_check_exit(void) {
    report_fault_in_hand(NULL);
}
