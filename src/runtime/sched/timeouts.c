#include "runtime/sched/timeouts.h"

enum { LONGEST_POLL = 1000 }; // in steps

static struct {
    uint32_t unsettled;
    bool explains_exceptions, explains_hangs, excuse_is_dropped;
} early;

static void set_excuse(bool holds) {
    runtime.result->excuses =
        (runtime.result->excuses & ~(uint32_t)EXCUSE_TIMEOUT) | (holds ? EXCUSE_TIMEOUT : 0);
}

void timeouts_forget(void) {
    fill_bytes(&early, 0, sizeof early);
    EACH_THREAD (thread)
        thread->timeout = (struct early_timeout){0};
    set_excuse(false);
}
REGISTER(on_run_begin, timeouts_forget);

void timeouts_note_early(struct thread *waiter) {
    early.unsettled += !waiter->timeout.is_unsettled;
    waiter->timeout.is_unsettled = true;
    waiter->timeout.has_signalled = false;
    waiter->timeout.site = waiter->site;
    waiter->timeout.step = waiter->steps;
    set_excuse(true);
}

void timeouts_note_hurry(struct thread *waiter, int64_t span) {
    early.explains_exceptions |= span > 0;
    if (waiter)
        timeouts_note_early(waiter);
    set_excuse(true);
}

// Python code may count its timeouts and act on them, so only a library's own thread is cleared of all.
static bool belongs_to_library(const struct thread *thread) {
    return runtime.channel->abilities.python && thread->id && !thread->started_by_interpreter;
}

void timeouts_settle(struct thread *self) {
    bool has_retired = self->state == THREAD_FINISHED && belongs_to_library(self);
    bool was_idle = has_retired || (self->state != THREAD_FINISHED && self->site == self->timeout.site);
    early.explains_hangs |= !was_idle;
    early.explains_exceptions |= !was_idle || self->timeout.has_signalled || !belongs_to_library(self);
    early.unsettled--;
    self->timeout = (struct early_timeout){.idle_site = was_idle ? self->site : 0};
    set_excuse(early.explains_exceptions || early.unsettled);
}

// A poller that has just timed out is between two idle waits. One that gave up has gone on to something else.
static bool has_given_up(const struct thread *thread) {
    return thread->timeout.is_unsettled && (thread->timeout.site != thread->timeout.idle_site ||
                                            thread->steps - thread->timeout.step > LONGEST_POLL);
}

void timeouts_drop_excuse(void) {
    early.excuse_is_dropped = true;
    set_excuse(false);
}

void timeouts_drop_idle_excuse(void) {
    bool holds = early.explains_hangs;
    EACH_THREAD (thread)
        holds |= has_given_up(thread);
    set_excuse(holds && !early.excuse_is_dropped);
}
