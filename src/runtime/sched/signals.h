// The target's signals. Its handlers run behind a trampoline, only on the thread that has the turn, so that
// they are scheduled like any other code.
#pragma once

#include "runtime/base/modules.h"
#include "runtime/sched/sched.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))

#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define PRIVATE_SIGNALS (SIGNAL_BIT(CHANNEL_TICK_SIGNAL) | SIGNAL_BIT(CHANNEL_TIMEOUT_SIGNAL))
#define FATAL_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
// Our handlers for these stay installed, and those that cannot wait are never blocked.
#define KEPT_SIGNALS (FATAL_SIGNALS | PRIVATE_SIGNALS)
#define UNBLOCKED_SIGNALS (FAULT_SIGNALS | PRIVATE_SIGNALS)

static inline uint64_t *bits_of(sigset_t *set) {
    return (uint64_t *)set;
}

// libc keeps this number for pthread_cancel(). A thread for which it is deferred cancels itself.
enum { CANCEL_SIGNAL = __SIGRTMIN };

// Installs the runtime's handler for one of KEPT_SIGNALS.
void signals_install_own(int number, void (*handler)(int, siginfo_t *, void *), int flags);
// As sigaction(), for the target.
int signals_set_action(int number, const struct sigaction *action, struct sigaction *previous);
// Handlers installed so far are the interpreter's own, and not for the lever.
void signals_disown_handlers(void);
// In every run, the handlers of this binary are to see the id that the process has now.
void signals_pin_pid(const struct module *module);
// What getpid() is to return.
pid_t signals_visible_pid(void);
// The signals that the lever may raise.
uint64_t signals_handled(void);
bool signals_have_handler(int number);
// What the target asked for, whatever is really installed.
struct sigaction *signals_target_action(int number);
void signals_call_handler(int number, siginfo_t *info, void *context);

// The signal is raised when the thread next leaves the runtime.
void signals_defer(struct thread *thread, int number, int code);
void signals_deliver_deferred(struct thread *self);
// Defers a signal that is sent to the whole process. False if every thread blocks it.
bool signals_send_to_process(int number, int code);
