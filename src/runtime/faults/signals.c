#include "runtime/faults/signals.h"

#include "runtime/modules.h"
#include "runtime/oracles/crash.h"
#include "runtime/play.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/watchdog.h"

#include <unistd.h>

#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define PRIVATE_SIGNALS (SIGNAL_BIT(CHANNEL_TICK_SIGNAL) | SIGNAL_BIT(CHANNEL_TIMEOUT_SIGNAL))
#define FATAL_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
// Our handlers for these stay installed, and those that cannot wait are never blocked.
#define KEPT_SIGNALS (FATAL_SIGNALS | PRIVATE_SIGNALS)
#define UNBLOCKED_SIGNALS (FAULT_SIGNALS | PRIVATE_SIGNALS)

static struct {
    bool started;
    pid_t interpreter_pid; // of the process in which it started
    uint64_t handled;
    struct sigaction actions[NSIG];
    siginfo_t deferred[NSIG];
} signals;

// Deferred real-time signals, oldest first. Unlike the others they do not merge.
static struct {
    atomic_int lock;
    size_t count;
    struct {
        const struct thread *thread;
        siginfo_t info;
    } entries[256];
} backlog;

static uint64_t *bits_of(sigset_t *set) {
    return (uint64_t *)set;
}

void signals_start(void) {
    for (int number = 1; number < NSIG; number++) {
        if (!(KEPT_SIGNALS & SIGNAL_BIT(number)))
            continue;
        struct sigaction action = {.sa_sigaction = crash_on_signal,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
        if (number == CHANNEL_TICK_SIGNAL)
            action.sa_sigaction = watchdog_on_tick;
        else if (number !=
                 SIGILL) // Breakpoints arrive as SIGILL, and stand for ordinary code on its own stack.
            action.sa_flags |= SA_ONSTACK;
        __sigaction(number, &action, NULL);
    }
    signals.started = true;
}

void signals_disown_handlers(void) {
    signals.handled = 0;
    signals.interpreter_pid = (pid_t)SYS(getpid);
}

uint64_t signals_handled(void) {
    return signals.handled;
}

struct sigaction *signals_target_action(int number) {
    return &signals.actions[number];
}

bool signals_have_handler(int number) {
    return number > 0 && number < NSIG && signals.actions[number].sa_handler != SIG_DFL &&
           signals.actions[number].sa_handler != SIG_IGN;
}

static void publish_handler(int number) {
    const struct module *module = module_at((uintptr_t)signals.actions[number].sa_handler);
    runtime.result->handled_signals |= SIGNAL_BIT(number);
    if (module && module->id != runtime.channel->abilities.interpreter_module) {
        runtime.result->native_handler = true;
        runtime.result->native_signals |= SIGNAL_BIT(number);
    }
}

void signals_begin_run(void) {
    for (int number = 1; number < NSIG; number++)
        if (signals.handled & SIGNAL_BIT(number))
            publish_handler(number);
    signals_resume_timers();
}

// Before 3.9 CPython's handler drops a signal unless the process is the one that it started in, and it cannot
// know that a run is a copy of that process.
static THREAD_LOCAL pid_t pretended_pid;

EXPORT pid_t getpid(void) {
    return pretended_pid ? pretended_pid : (pid_t)SYS(getpid);
}

static bool checks_its_pid(const struct sigaction *action) {
    const struct abilities *abilities = &runtime.channel->abilities;
    if (!abilities->python || abilities->python >= 0x0309 || runtime.result != &runtime.channel->result)
        return false;
    const struct module *module = module_at((uintptr_t)action->sa_handler);
    return module && module->id == abilities->interpreter_module;
}

void signals_call_handler(int number, siginfo_t *info, void *context) {
    struct sigaction action = signals.actions[number];
    if (!signals_have_handler(number))
        return;
    if (action.sa_flags & SA_RESETHAND)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pid_t outer = pretended_pid;
    pretended_pid = checks_its_pid(&action) ? signals.interpreter_pid : 0;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
    pretended_pid = outer;
}

// Handlers use the backlog too, so signals wait while it is locked.
static uint64_t lock_backlog(void) {
    uint64_t all = ~UINT64_C(0), before = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    spin_lock(&backlog.lock);
    return before;
}

static void unlock_backlog(uint64_t before) {
    spin_unlock(&backlog.lock);
    SYS(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

static bool take_from_backlog(struct thread *self, int number, siginfo_t *info) {
    uint64_t before = lock_backlog();
    size_t kept = 0, count = backlog.count;
    for (size_t i = 0; i < count; i++)
        if (kept == i && backlog.entries[i].thread == self && backlog.entries[i].info.si_signo == number)
            *info = backlog.entries[i].info;
        else
            backlog.entries[kept++] = backlog.entries[i];
    backlog.count = kept;
    if (kept < count) // There may be more.
        self->deferred_signals |= SIGNAL_BIT(number);
    unlock_backlog(before);
    return kept < count;
}

static void defer(struct thread *thread, const siginfo_t *info) {
    int number = info->si_signo;
    if (number > CANCEL_SIGNAL) {
        uint64_t before = lock_backlog();
        if (backlog.count < LENGTH_OF(backlog.entries)) {
            backlog.entries[backlog.count].thread = thread;
            backlog.entries[backlog.count++].info = *info;
        }
        unlock_backlog(before);
    }
    signals.deferred[number] = *info;
    thread->deferred_signals |= SIGNAL_BIT(number);
    sched_attend();
}

static void trampoline(int number, siginfo_t *info, void *context) {
    struct thread *self = this_thread;
    if (signals_is_idle_backup(info, context))
        return;
    if (!self) {
        signals_call_handler(number, info, context);
    } else if (self->inside || self->parked) {
        defer(self, info);
    } else {
        int outer = self->handler_signal;
        bool restarts = signals.actions[number].sa_flags & SA_RESTART;
        self->handler_signal =
            info->si_code == SI_KERNEL ? number : outer; // as the lever and timers send them
        uint32_t site = self->site; // The interrupted point must not be judged by the handler's last one.
        signals_call_handler(number, info, context);
        self->site = site;
        self->handler_signal = outer;
        self->restarts_calls = restarts;
        self->signals_taken++;
        self->blocked_signals = *bits_of(&((ucontext_t *)context)->uc_sigmask); // as the return restores it
    }
}

void signals_defer(struct thread *thread, int number, int code) {
    siginfo_t info = {.si_signo = number, .si_code = code};
    if (code != SI_KERNEL) {
        info.si_pid = (pid_t)SYS(getpid);
        info.si_uid = (uid_t)SYS(getuid);
    }
    defer(thread, &info);
}

void signals_deliver_deferred(struct thread *self) {
    int saved_errno = errno;
    for (uint64_t pending; (pending = self->deferred_signals);) {
        int number = __builtin_ctzll(pending) + 1;
        self->deferred_signals &= ~SIGNAL_BIT(number);
        siginfo_t info = signals.deferred[number];
        if (number == CANCEL_SIGNAL)
            REAL(pthread_cancel)(pthread_self());
        else if (number < CANCEL_SIGNAL || take_from_backlog(self, number, &info))
            SYS(rt_tgsigqueueinfo, SYS(getpid), self->tid, number, &info);
    }
    errno = saved_errno;
}

void signals_request(struct thread *self, const struct choice *choice) {
    uint64_t blocked = 0;
    SYS(rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    uint64_t offered = signals.handled & ~blocked;
    if (!offered)
        return;
    int number = choice->value;
    if (number < 1 || number >= NSIG || !(offered & SIGNAL_BIT(number))) {
        for (int skipped = number % __builtin_popcountll(offered); skipped; skipped--)
            offered &= offered - 1;
        number = __builtin_ctzll(offered) + 1;
    }
    runtime.result->excuses |= EXCUSE_OF(SIGNAL);
    signals_defer(self, number, SI_KERNEL);
    play_applied(choice, (unsigned)number);
}

bool signals_send_to_process(int number, int code) {
    EACH_THREAD (thread) // The kernel also prefers the main thread.
        if (!(thread->blocked_signals & SIGNAL_BIT(number))) {
            if (thread->state == THREAD_AWAY) // Only a real signal ends the call that it sleeps in.
                SYS(tgkill, SYS(getpid), thread->tid, number);
            else
                signals_defer(thread, number, code);
            return true;
        }
    return false;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    if (!signals.started)
        return REAL(sigaction)(number, action, previous);
    if (number < 1 || number >= NSIG)
        return __sigaction(number, action, previous);
    struct sigaction wanted = action ? *action : (struct sigaction){0}, before = signals.actions[number];
    bool handles = wanted.sa_handler != SIG_DFL && wanted.sa_handler != SIG_IGN;
    if (!(KEPT_SIGNALS & SIGNAL_BIT(number))) {
        struct sigaction real = wanted, installed;
        if (handles) {
            real.sa_sigaction = trampoline;
            real.sa_flags = (int)(((unsigned)real.sa_flags | SA_SIGINFO) & ~(unsigned)SA_RESETHAND);
            *bits_of(&real.sa_mask) &= ~UNBLOCKED_SIGNALS;
        }
        if (__sigaction(number, action ? &real : NULL, &installed) != 0)
            return -1;
        if (installed.sa_sigaction != trampoline)
            before = installed;
    }
    if (previous)
        *previous = before;
    if (!action)
        return 0;
    signals.actions[number] = wanted;
    signals.handled &= ~SIGNAL_BIT(number);
    if (handles && !(KEPT_SIGNALS & SIGNAL_BIT(number)) && this_thread) {
        signals.handled |= SIGNAL_BIT(number);
        publish_handler(number);
    }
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
    if (set && signals.started && how != SIG_UNBLOCK) {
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
