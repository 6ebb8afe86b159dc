#include "runtime/sched/watchdog.h"

#include "runtime/sched/outside.h"

#include <signal.h>
#include <time.h>

static struct {
    uint64_t progress; // when the present stall began
    int sleeps;
    int64_t ticked_at;
} watch;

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
    if (!outside_finds_asleep((pid_t)SYS(getpid), runner->tid)) {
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
