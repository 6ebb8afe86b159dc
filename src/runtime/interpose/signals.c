// Installing handlers, and blocking, sending and waiting for signals.
#include "runtime/interpose/signals.h"

#include "runtime/sched/clock.h"
#include "runtime/sched/signals.h"

#include <unistd.h>

enum { LEAST_ALTERNATE_STACK = 2048 }; // The kernel refuses less.

EXPORT pid_t getpid(void) {
    return signals_visible_pid();
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    return runtime.channel ? signals_set_action(number, action, previous)
                           : REAL(sigaction)(number, action, previous);
}

// Recording a crash takes more room than the 8 KiB that crash handlers often set aside. So a smaller
// alternate stack is only remembered, and the target's handlers run on ours.
EXPORT int sigaltstack(const stack_t *stack, stack_t *previous) {
    static THREAD_LOCAL stack_t remembered;
    stack_t before = remembered;
    bool is_too_small = this_thread && stack && stack->ss_size < ALTERNATE_STACK_SIZE &&
                        stack->ss_size >= LEAST_ALTERNATE_STACK && !stack->ss_flags;
    bool ends_remembered = stack && before.ss_sp && stack->ss_flags == SS_DISABLE;
    if (REAL(sigaltstack)(is_too_small || ends_remembered ? NULL : stack, previous) != 0)
        return -1;
    if (stack)
        remembered = is_too_small ? *stack : (stack_t){0};
    if (previous && before.ss_sp)
        *previous =
            (stack_t){.ss_sp = before.ss_sp, .ss_flags = previous->ss_flags, .ss_size = before.ss_size};
    return 0;
}

static sighandler_t install(int number, sighandler_t handler, unsigned flags) {
    struct sigaction previous;
    return sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, &previous)
               ? SIG_ERR
               : previous.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return install(number, handler, SA_RESTART);
}

// What signal() is in strict ISO C.
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return install(number, handler, SA_RESETHAND | SA_NODEFER);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *previous) {
    sigset_t allowed;
    if (set && runtime.channel && how != SIG_UNBLOCK) {
        allowed = *set;
        *bits_of(&allowed) &= ~UNBLOCKED_SIGNALS;
        set = &allowed;
    }
    int status = REAL(pthread_sigmask)(how, set, previous);
    if (set && this_thread)
        SYS(rt_sigprocmask, SIG_BLOCK, NULL, &this_thread->blocked_signals, sizeof(uint64_t));
    return status;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *previous) {
    int status = pthread_sigmask(how, set, previous);
    if (status)
        errno = status;
    return status ? -1 : 0;
}

// The kernel would deliver these at a moment of its own choosing.
EXPORT int kill(pid_t pid, int number) {
    struct thread *self = scheduled_thread();
    bool ours =
        self && pid == getpid() && signals_have_handler(number) && !(KEPT_SIGNALS & SIGNAL_BIT(number));
    if (!ours || !signals_send_to_process(number, SI_USER))
        return REAL(kill)(pid, number);
    sched_point(self, POINT_WOKE, CALLER);
    return 0;
}

EXPORT int pthread_kill(pthread_t handle, int number) {
    struct thread *self = scheduled_thread(), *thread = self ? thread_with_handle(handle) : NULL;
    if (thread && thread->frozen)
        sched_order(thread, ORDER_NONE);
    if (!thread || thread == self || thread->state == THREAD_AWAY || !signals_have_handler(number) ||
        ((KEPT_SIGNALS | thread->blocked_signals) & SIGNAL_BIT(number)))
        return REAL(pthread_kill)(handle, number);
    signals_defer(thread, number, SI_TKILL);
    sched_point(self, POINT_WOKE, CALLER);
    return 0;
}

bool signals_swap_mask(const sigset_t *mask, sigset_t *before) {
    uint32_t taken = this_thread->signals_taken;
    pthread_sigmask(SIG_SETMASK, mask, before);
    return this_thread->signals_taken != taken;
}

EXPORT int sigsuspend(const sigset_t *mask) {
    if (!scheduled_thread())
        return REAL(sigsuspend)(mask);
    struct thread *self = this_thread;
    sigset_t before;
    uint32_t taken = self->signals_taken;
    signals_swap_mask(mask, &before);
    while (self->signals_taken == taken) {
        sched_test_cancel(self);
        sched_block(self, (struct wait){.kind = WAIT_IO, .deadline = NEVER});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = EINTR;
    return -1;
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *span) {
    struct thread *self = scheduled_thread();
    if (!self || !clock_is_valid(span))
        return REAL(sigtimedwait)(set, info, span);
    sched_point(self, POINT_SYNC, CALLER);
    int number;
    int64_t deadline = clock_deadline_after(span);
    while ((number = REAL(sigtimedwait)(set, info, &(struct timespec){0})) < 0 && errno == EAGAIN &&
           scheduler.now < deadline) {
        // Only the thread itself can ask the kernel what is pending for it.
        if (sched_block(self, (struct wait){.kind = WAIT_SLEEP,
                                            .deadline = scheduler.now + MILLISECOND,
                                            .external = true}) == WAKE_SIGNAL) {
            errno = EINTR;
            break;
        }
    }
    return number;
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info) {
    return sigtimedwait(set, info, NULL);
}

EXPORT int sigwait(const sigset_t *set, int *number) {
    while ((*number = sigtimedwait(set, NULL, NULL)) < 0 && errno == EINTR)
        continue;
    return *number < 0 ? errno : 0;
}
