#include "runtime/sched/signals.h"

#include "runtime/base/modules.h"
#include "runtime/sched/timers.h"

static struct {
    const struct module *pinned_module;
    pid_t pinned_pid;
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
    } entries[MAX_QUEUED_SIGNALS];
} backlog;

void signals_install_own(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    ASSERT(KEPT_SIGNALS & SIGNAL_BIT(number));
    __sigaction(number,
                &(struct sigaction){.sa_sigaction = handler,
                                    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | flags},
                NULL);
}

void signals_disown_handlers(void) {
    signals.handled = 0;
}

void signals_pin_pid(const struct module *module) {
    signals.pinned_module = module;
    signals.pinned_pid = (pid_t)SYS(getpid);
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
    if (module && !is_interpreter_module(module)) {
        runtime.result->native_handler = true;
        runtime.result->native_signals |= SIGNAL_BIT(number);
    }
}

static void publish_handlers(void) {
    for (int number = 1; number < NSIG; number++)
        if (signals.handled & SIGNAL_BIT(number))
            publish_handler(number);
}
REGISTER(on_run_begin, publish_handlers);

static THREAD_LOCAL pid_t pretended_pid;

pid_t signals_visible_pid(void) {
    return pretended_pid ? pretended_pid : (pid_t)SYS(getpid);
}

static bool is_pinned(const struct sigaction *action) {
    return signals.pinned_module && runtime_is_reporting() &&
           module_holds(signals.pinned_module, (uintptr_t)action->sa_handler);
}

void signals_call_handler(int number, siginfo_t *info, void *context) {
    struct sigaction action = signals.actions[number];
    if (!signals_have_handler(number))
        return;
    if (action.sa_flags & SA_RESETHAND)
        signals_set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pid_t outer = pretended_pid;
    pretended_pid = is_pinned(&action) ? signals.pinned_pid : 0;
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
        count_loss(LIMIT_QUEUED_SIGNALS, backlog.count == MAX_QUEUED_SIGNALS);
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
    if (timers_is_idle_backup(info, context))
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

int signals_set_action(int number, const struct sigaction *action, struct sigaction *previous) {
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
