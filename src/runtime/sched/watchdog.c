#include "runtime/sched/watchdog.h"

#include "runtime/base/modules.h"
#include "runtime/sched/signals.h"

#include <fcntl.h>
#include <time.h>

// A loop that cannot be proved to spin keeps the turn this long.
#define PATIENCE (250 * MILLISECOND)

static struct {
    uint64_t progress; // when the present stall began
    int sleeps;
    int64_t ticked_at;
} watch;

static struct {
    uint64_t progress;
    int64_t began, sampled_at;
    size_t count;
    uint64_t states[64];
} stall;

void watchdog_appoint(struct thread *from, struct thread *to) {
    if (from != to && from == this_thread && from->state != THREAD_FINISHED) {
        scheduler.watcher = from;
        return;
    }
    if (scheduler.watcher && scheduler.watcher != to && scheduler.watcher != from)
        return;
    scheduler.watcher = NULL;
    EACH_THREAD (thread) {
        bool needed = !thread->frozen || thread->state == THREAD_RUNNABLE || thread->wait.deadline != NEVER ||
                      thread->wait.ready;
        if (thread != to && thread->state != THREAD_AWAY && needed &&
            (!scheduler.watcher || thread->watching))
            scheduler.watcher = thread;
    }
    atomic_thread_fence(memory_order_seq_cst);
    int none = ORDER_NONE;
    struct thread *watcher = scheduler.watcher;
    if (watcher && watcher->frozen)
        sched_order(watcher, ORDER_WATCH);
    else if (watcher && !watcher->watching &&
             atomic_compare_exchange_strong(&watcher->order, &none, ORDER_WATCH))
        futex_rouse(&watcher->order);
}

bool watchdog_finds_asleep(pid_t tid) {
    char path[64], line[96] = "";
    text_compose(path, sizeof path, "/proc/self/task/%ld/stat", (long)tid);
    long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    SYS(read, fd, line, sizeof line - 1);
    SYS(close, fd);
    const char *state = NULL;
    for (const char *at = line; *at; at++) // The thread's name may hold brackets too.
        state = *at == ')' ? at : state;
    return state && text_has_prefix(state, ") S");
}

static int64_t processor_time_of(pid_t tid) {
    return real_nanoseconds((int)(~(unsigned)tid << 3 | 6)); // the kernel's clock number for one thread
}

void watchdog_look(struct thread *self) {
    struct thread *runner = scheduler.running;
    if (scheduler.watcher != self || runner == self || runtime.failing || !runner->tid)
        return;
    if (watch.progress != scheduler.progress) {
        watch.progress = scheduler.progress;
        watch.sleeps = 0;
        watch.ticked_at = processor_time_of(runner->tid);
        return;
    }
    if (!watchdog_finds_asleep(runner->tid)) {
        int64_t used = processor_time_of(runner->tid);
        if (used - watch.ticked_at > MILLISECOND) {
            watch.ticked_at = used;
            SYS(tgkill, SYS(getpid), runner->tid, CHANNEL_TICK_SIGNAL);
        }
        watch.sleeps = 0;
        return;
    }
    // The runtime's own calls into libc or a sanitizer sleep briefly, and only a long one is stuck.
    if (++watch.sleeps < (runner->inside ? 50 : 2))
        return;
    spin_lock(&scheduler.lock);
    if (watch.progress == scheduler.progress && runner->state == THREAD_RUNNABLE && !runner->parked) {
        scheduler.now += WATCHDOG_PERIOD;
        if (sched_take_turn_from(runner)) {
            count_loss(LIMIT_REAL_TIME, 1);
            return;
        }
    }
    spin_unlock(&scheduler.lock);
}

static bool is_near_spin_hint(uintptr_t pc) {
    uint8_t code[34];
    bool readable = read_safely(code, pc - 16, sizeof code);
    for (size_t i = 0; readable && i + 2 <= sizeof code; i++)
        if (machine_is_spin_hint(code + i))
            return true;
    return false;
}

// A thread that comes back to the very same state, having run in between, is waiting for another.
static bool state_repeats(const ucontext_t *context) {
    uint64_t state = (uint64_t)MACHINE_PC(context), locals[32] = {0};
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        state = hash_pair(state, (uint64_t)MACHINE_REGISTER(context, i));
    read_safely(locals, (uintptr_t)MACHINE_SP(context) - sizeof locals / 2, sizeof locals);
    for (size_t i = 0; i < LENGTH_OF(locals); i++)
        state = hash_pair(state, locals[i]);
    for (size_t i = 0; i < stall.count && i < LENGTH_OF(stall.states); i++)
        if (stall.states[i] == state)
            return true;
    stall.states[stall.count++ % LENGTH_OF(stall.states)] = state;
    return false;
}

static bool should_give_way(const ucontext_t *context) {
    int64_t used = real_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (stall.progress != scheduler.progress) {
        stall.progress = scheduler.progress;
        stall.began = used;
        stall.count = 0;
    } else if (used - stall.sampled_at < MILLISECOND / 2) {
        return false;
    }
    stall.sampled_at = used;
    const struct module *module = module_at((uintptr_t)MACHINE_PC(context));
    if (module && module->is_system) // It may hold one of libc's locks, so this is the last resort.
        return used - stall.began > PATIENCE;
    if (is_near_spin_hint((uintptr_t)MACHINE_PC(context)) || state_repeats(context))
        return true;
    if (used - stall.began < PATIENCE)
        return false;
    count_loss(LIMIT_REAL_TIME, scheduler.runnable > 1);
    return true;
}

static void on_tick(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    struct thread *self = this_thread;
    if (self && runtime.failing)
        sched_halt(self);
    if (!self || self->inside || scheduler.running != self)
        return;
    int saved_errno = errno;
    self->inside++; // Not runtime_enter(): a trace may be halfway through logging an access.
    if (should_give_way(context)) {
        sched_pause(self, 0);
        scheduler.now += stall.sampled_at - stall.began < PATIENCE ? 10 * MILLISECOND : PATIENCE;
        scheduler.progress++;
        sched_reconsider(self);
    }
    self->inside--;
    if (self->deferred_signals && !self->traced) {
        runtime_enter(self);
        runtime_leave(self);
    }
    errno = saved_errno;
}

static void install_handler(void) {
    signals_install_own(CHANNEL_TICK_SIGNAL, on_tick, 0);
}
REGISTER(on_start, install_handler);

void watchdog_tick_self(void) {
    static THREAD_LOCAL pid_t ticking;
    pid_t tid = (pid_t)SYS(gettid);
    if (ticking == tid)
        return;
    ticking = tid;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = CHANNEL_TICK_SIGNAL};
    event._sigev_un._tid = tid;
    struct itimerspec period = {{0, WATCHDOG_PERIOD}, {0, WATCHDOG_PERIOD}};
    int timer = 0;
    if (SYS(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0)
        SYS(timer_settime, timer, 0, &period);
}
