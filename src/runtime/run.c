#include "runtime/run.h"

#include "runtime/entropy.h"
#include "runtime/faults/alloc.h"
#include "runtime/faults/signals.h"
#include "runtime/faults/stack.h"
#include "runtime/heap/heap.h"
#include "runtime/modules.h"
#include "runtime/oracles/annotations.h"
#include "runtime/play.h"
#include "runtime/preempt/preempt.h"
#include "runtime/record.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/sched.h"

static void detach(void) {
    if (!runtime.detached)
        clock_detach();
    runtime.detached = true;
    runtime.running = false;
    this_thread = NULL;
    processor_release();
}

void runtime_detach_child(void) {
    static struct result unread;
    runtime.result = &unread;
    detach();
    heap_after_fork();
    preempt_forget();
}

// The runtime forks from inside itself, and the target from outside.
static void detach_unless_ours(void) {
    if (runtime.channel && (!this_thread || !this_thread->inside))
        runtime_detach_child();
}

void runtime_watch_forks(void) {
    static bool is_watching;
    if (is_watching)
        return;
    is_watching = true;
    pthread_atfork(NULL, NULL, detach_unless_ours);
}

void runtime_start_with(struct channel *channel) {
    runtime.channel = channel;
    runtime.result = &channel->result;
    modules_refresh();
    threads_start();
    signals_start();
    channel->abilities.own_heap = heap_is_in_use();
    channel->abilities.can_preempt = preempt_is_supported();
    runtime_watch_forks();
}

void runtime_give_up(const char *problem) {
    if (runtime.channel)
        text_copy(runtime.channel->abilities.problem, sizeof runtime.channel->abilities.problem, problem);
    for (;;)
        SYS(exit_group, 2);
}

void run_begin(void) {
    struct thread *self = this_thread;
    runtime.result->begun = true;
    if (runtime.channel->request.mode == MODE_STRESS) {
        detach();
        return;
    }
    runtime_enter(self);
    sched_begin_run();
    entropy_begin_run();
    record_begin_run();
    alloc_begin_run();
    play_begin_run();
    const struct choice *heap = play_take(CHOICE_HEAP, 0);
    if (!IS_HOSTED)
        heap_begin_run(heap ? heap->value % HEAP_MODE_COUNT : HEAP_QUARANTINE);
    stack_begin_run(self);
    signals_begin_run();
    preempt_begin_run();
    runtime.running = true;
    runtime_leave(self);
}

void run_end(void) {
    struct thread *self = scheduled_thread();
    if (!self || !runtime.running)
        return;
    runtime_enter(self);
    sched_lock(self);
    spin_unlock(&scheduler.lock);
    trace_finish();
    heap_check();
    annotations_check_at_end();
    if (runtime.channel->request.explain)
        modules_publish();
    runtime.result->returned = true;
    runtime_leave(self);
}
