#include "runtime/process/run.h"

#include "runtime/base/modules.h"
#include "runtime/heap/allocator.h"
#include "runtime/heap/heap.h"
#include "runtime/oracles/oracle.h"
#include "runtime/record/events.h"
#include "runtime/record/play.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/sched.h"
#include "runtime/sched/threads.h"
#include "runtime/trace/trace.h"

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
    if (!runtime.channel)
        return;
    runtime.result = &unread;
    detach();
    RUN_HOOKS(on_child);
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
    channel->abilities.own_heap = heap_is_in_use();
    RUN_HOOKS(on_start);
    runtime_watch_forks();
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
    record_begin_run();
    runtime.in_target = !runtime.channel->abilities.python;
    play_load_tape();
    const struct choice *heap = play_take(CHOICE_HEAP, 0);
    if (!IS_HOSTED)
        heap_begin_run(heap ? choice_value(heap) : HEAP_QUARANTINE);
    play_begin_run(self);
    RUN_HOOKS(on_run_begin);
    RUN_HOOKS(on_tape);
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
    RUN_HOOKS(check_at_end);
    if (runtime.channel->request.explain || runtime.channel->request.lists_modules)
        modules_publish();
    runtime.result->returned = true;
    runtime_leave(self);
}

void run_forget(void) {
    threads_forget_finished();
    RUN_HOOKS(forget_run);
}
