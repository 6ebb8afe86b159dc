// The target's signals. Its handlers run behind a trampoline, only on the thread that has the turn, so that
// they are scheduled like any other code. Its interval timers run in virtual time. The `signal` lever raises
// a handled signal at a chosen place.
#pragma once

#include "runtime/sched/sched.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))

// libc keeps this number for pthread_cancel(). A thread for which it is deferred cancels itself.
enum { CANCEL_SIGNAL = __SIGRTMIN };

void signals_start(void);
// Handlers installed so far are the interpreter's own, and not for the lever.
void signals_disown_handlers(void);
void signals_begin_run(void);
// The signals that the lever may raise.
uint64_t signals_handled(void);
bool signals_have_handler(int number);
// What the target asked for, whatever is really installed.
struct sigaction *signals_target_action(int number);
void signals_call_handler(int number, siginfo_t *info, void *context);

void signals_request(struct thread *self, const struct choice *choice);
// The signal is raised when the thread next leaves the runtime.
void signals_defer(struct thread *thread, int number, int code);
void signals_deliver_deferred(struct thread *self);
// Defers a signal that is sent to the whole process. False if every thread blocks it.
bool signals_send_to_process(int number, int code);

// Sets the caller's mask. True if that let a pending signal's handler run.
bool signals_swap_mask(const sigset_t *mask, sigset_t *before);

// Timers. These three need the scheduler's lock.
int64_t signals_next_timer(void);
// NEVER unless the alarm was set for a second or more.
int64_t signals_next_long_timer(void);
void signals_fire_timers(void);
void signals_resume_timers(void);
// Virtual time stands still while the only thread sleeps in a call that we do not model, so a real timer
// backs the alarm up. True if the signal is from that timer, and the target is not to see it.
bool signals_is_idle_backup(const siginfo_t *info, const ucontext_t *context);
