// The usual stress script has workers that loop until a sleep, a timer or the clock ends them. One second of
// virtual time is millions of points, nearly all of them repeats. With short waits, time passes quickly
// whenever the threads only repeat themselves: first a quantum for each, so that all get a turn, and then in
// growing strides.
#include "runtime/sched/policy.h"
#include "runtime/sched/repetition.h"

enum {
    STINT = 1024,           // steps at known sites between two strides
    STINTS_TO_ASK = 400,    // after which a first run asks for short waits
    STEPS_FOR_A_CLOCK = 64, // A loop that reads the clock this often is likely to be bounded by it.
};
#define LONGEST_STRIDE (3600 * SECOND)

// Since the last new site.
static struct repeats {
    uint64_t sites;
    uint32_t steps, clock_reads;
    int64_t began, stride;
} repeats;

static void begin_run(void) {
    repeats = (struct repeats){0};
    if (runtime.channel->request.waits == WAITS_SHORT)
        repetition_watch();
}
REGISTER(on_run_begin, begin_run);

static void count_clock_read(struct thread *self, enum point_kind kind, uintptr_t caller) {
    (void)self, (void)caller;
    repeats.clock_reads += kind == POINT_CLOCK;
}
REGISTER(on_point, count_clock_read);

static bool seems_bounded_by_time(void) {
    bool is_busy = scheduler.now - repeats.began < (int64_t)repeats.steps * 2 * MICROSECOND;
    return is_busy && ((thread_numbered(0)->state == THREAD_BLOCKED && scheduler.timed_waits) ||
                       repeats.clock_reads > repeats.steps / STEPS_FOR_A_CLOCK);
}

// No stride passes the end of a wait that may bound the loops.
static struct thread *next_bound(void) {
    struct thread *first = NULL;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.deadline != NEVER &&
            (!thread->id || thread->wait_is_long) && (!first || thread->wait.deadline < first->wait.deadline))
            first = thread;
    return first;
}

static void take_stride(void) {
    bool all_had_a_turn = repeats.steps / STINT > scheduler.runnable;
    if (!all_had_a_turn || !repeats.stride)
        repeats.stride = QUANTUM;
    else if (repeats.stride < LONGEST_STRIDE)
        repeats.stride *= 4;
    struct thread *waiter = next_bound();
    if (waiter && waiter->wait.deadline - scheduler.now <= repeats.stride) {
        scheduler.now = waiter->wait.deadline > scheduler.now ? waiter->wait.deadline : scheduler.now;
        scheduler.quantum_end = scheduler.now + QUANTUM;
        sched_promote(waiter);
    } else {
        scheduler.now += repeats.stride;
    }
    sched_attend();
}

static void after_point(struct thread *self) {
    (void)self;
    enum waits waits = runtime.running ? runtime.channel->request.waits : WAITS_WHOLE;
    if (waits == WAITS_WHOLE)
        return;
    if (repeats.sites != repetition.sites)
        repeats = (struct repeats){.sites = repetition.sites, .began = scheduler.now};
    if (++repeats.steps % STINT)
        return;
    spin_lock(&scheduler.lock);
    if (waits == WAITS_SHORT) {
        take_stride();
    } else if (repeats.steps >= STINTS_TO_ASK * STINT && seems_bounded_by_time()) {
        runtime.result->wants_short_waits = true;
        SYS(exit_group, 0);
    }
    spin_unlock(&scheduler.lock);
}
REGISTER(on_point_passed, after_point);
