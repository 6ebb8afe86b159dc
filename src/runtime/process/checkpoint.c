// Making checkpoints, and starting runs from them.
#include "runtime/process/checkpoint.h"

#include "runtime/base/proc.h"
#include "runtime/process/open_files.h"
#include "runtime/record/play.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/snapshot.h"
#include "runtime/sched/timeouts.h"
#include "runtime/sched/timers.h"
#include "runtime/sched/watchdog.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

// Less work than this is not worth a checkpoint and the run that verifies it.
#define LEAST_SAVING (4 * MILLISECOND)
// The processor's clock takes a system call, which costs as much as ten points. The wall clock does not.
#define TIME_BETWEEN_LOOKS MILLISECOND
enum {
    POINTS_BETWEEN_LOOKS = 64,
    SPACING_IN_FORKS = 20, // Making checkpoints then adds about a tenth to the run, with its page faults.
};

struct checkpoint_table *checkpoints;

// This process's own part. All of its memory exists in every process, so that a run which makes checkpoints
// gets the same addresses as a replay which makes none.
static struct {
    void (*adopt)(void);
    pid_t driver;
    bool is_making;
    int64_t looked_at;      // the processor time at which the table's age was last brought up to date, or -1
    int64_t next_look;      // by the monotonic clock
    int64_t refused_at;     // the age at which the latest one could not be made
    struct checkpoint *own; // in a checkpoint
    struct result result;
    struct event events[MAX_EVENTS];
} maker;

void checkpoints_start(void (*adopt)(void)) {
    long shared = SYS(mmap, 0, sizeof *checkpoints, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    checkpoints = shared < 0 ? NULL : (struct checkpoint_table *)shared;
    maker.adopt = adopt;
    maker.driver = (pid_t)SYS(getpid);
}

static bool steps_after(const struct choice *choice, const struct checkpoint *checkpoint) {
    if (choice->thread >= checkpoint->thread_count)
        return true;
    if (choice->step)
        return choice->step > checkpoint->thread_steps[choice->thread];
    // A rank means nothing while only one thread can run, so it can be given late. But a hold lets sleeps
    // end.
    return choice_lever(choice->kind) == LEVER_SCHEDULE && !checkpoint->is_concurrent &&
           !(choice->kind == CHOICE_PAUSE && choice->value && checkpoint->has_sleepers);
}

static bool is_reached_after(const struct choice *choice, const struct checkpoint *checkpoint) {
    if (!choice->since) // Its breakpoint is set at the start for a signal, and else when a second thread can
                        // run.
        return !checkpoint->is_concurrent && !choice_kind_has(choice->kind, CHOICE_INTERRUPTS);
    return choice->thread >= checkpoint->thread_count ||
           choice->since > checkpoint->thread_steps[choice->thread];
}

static bool acts_after(const struct choice *choice, const struct checkpoint *checkpoint) {
    if (choice->thread >= MAX_COUNTED_THREADS && checkpoint->thread_count > MAX_COUNTED_THREADS)
        return false;
    if (choice->pc.module)
        return is_reached_after(choice, checkpoint);
    if (choice_has_step(choice))
        return steps_after(choice, checkpoint);
    if (choice_kind_has(choice->kind, CHOICE_FOR_THREAD))
        return choice->thread >= checkpoint->thread_count;
    return choice->kind == CHOICE_NONE || choice_kind_has(choice->kind, CHOICE_AT_END);
}

bool checkpoint_suits_tape(const struct checkpoint *checkpoint) {
    const struct tape_view *tape = play_tape();
    const struct request *request = &runtime.channel->request;
    // A trace of conflicts begins when a second thread can run.
    bool suits =
        request->mode == MODE_PLAIN || (request->mode == MODE_TRACE_CONFLICTS && !checkpoint->is_concurrent);
    for (size_t i = 0; suits && i < tape->count; i++)
        suits = acts_after(&tape->choices[i], checkpoint);
    return suits && request->may_use_checkpoints;
}

static void set_state(struct checkpoint *checkpoint, enum checkpoint_state state) {
    checkpoint->state = state;
    SYS(futex, &checkpoint->state, FUTEX_WAKE, INT32_MAX);
}

void checkpoint_drop(struct checkpoint *checkpoint) {
    checkpoint->pid = 0;
    set_state(checkpoint, CHECKPOINT_FREE);
}

// Whether the process is the caller's child, and, if `is_alive`, has not ended.
static bool is_child(pid_t pid, bool is_alive) {
    siginfo_t info = {0};
    return pid > 0 && SYS(waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !(is_alive && info.si_pid);
}

pid_t checkpoint_fork_run(struct checkpoint *checkpoint) {
    checkpoint->run = 0;
    set_state(checkpoint, CHECKPOINT_FORKS);
    while (checkpoint->state == CHECKPOINT_FORKS && is_child(checkpoint->pid, true))
        SYS(futex, &checkpoint->state, FUTEX_WAIT, CHECKPOINT_FORKS,
            (&(struct timespec){0, 50 * MILLISECOND}));
    pid_t run = checkpoint->run;
    return is_child(run, false) ? run : 0;
}

// The life of a checkpoint's own process.
static _Noreturn void serve(void) {
    struct checkpoint *own = maker.own;
    pid_t pid = own->pid = (pid_t)SYS(getpid);
    SYS(setpgid, 0, 0); // The run's group is ended with the run.
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    maker.result = *runtime.result;
    copy_bytes(maker.events, runtime.channel->events,
               channel_event_count(runtime.channel) * sizeof(struct event));
    for (set_state(own, CHECKPOINT_WAITS); own->pid == pid && SYS(getppid) == maker.driver;) {
        SYS(futex, &own->state, FUTEX_WAIT, CHECKPOINT_WAITS, NULL);
        if (own->pid != pid || own->state != CHECKPOINT_FORKS)
            continue;
        processor_claim();
        own->run = snapshot_restore(maker.adopt);
        set_state(own, CHECKPOINT_WAITS);
    }
    for (;;)
        SYS(exit_group, 0);
}

static void begin_run(void) {
    maker.is_making = checkpoints && runtime.channel->request.may_use_checkpoints &&
                      runtime.channel->request.mode == MODE_PLAIN;
    // If this process is the first to come this way, all the time that it has used counts, with any imports.
    maker.looked_at = maker.is_making && runtime.result->steps >= checkpoints->frontier ? 0 : -1;
    maker.refused_at = 0;
}
REGISTER(on_run_begin, begin_run);

static void resume(void) {
    *runtime.result = maker.result;
    runtime.result->saved_time = maker.own->age;
    copy_bytes(runtime.channel->events, maker.events,
               channel_event_count(runtime.channel) * sizeof(struct event));
    timeouts_forget();
    play_change_tape();
    RUN_HOOKS(on_tape);
    sched_lock(this_thread);
    watchdog_appoint(this_thread, this_thread);
    spin_unlock(&scheduler.lock);
    begin_run();
}

static int64_t age_of_latest(int64_t before) {
    int64_t latest = 0;
    EACH_CHECKPOINT(checkpoint)
    latest = checkpoint->age > latest && checkpoint->age < before ? checkpoint->age : latest;
    return latest;
}

// Drops the checkpoints that save least over the ones before them, until there is room. NULL if there never
// is.
static struct checkpoint *make_room(uint64_t bytes) {
    for (;;) {
        struct checkpoint *unused = NULL, *weakest = NULL;
        uint64_t total = bytes;
        int64_t least = NEVER;
        for (struct checkpoint *slot = checkpoints->slots; slot < checkpoints->slots + MAX_CHECKPOINTS;
             slot++) {
            int64_t gain = slot->age - age_of_latest(slot->age) +
                           (slot->is_after_routine ? checkpoints->age / MAX_CHECKPOINTS : 0);
            if (slot->state == CHECKPOINT_FREE)
                unused = slot;
            else
                total += slot->bytes;
            if (slot->state != CHECKPOINT_FREE && !slot->is_last_serial && gain < least)
                least = gain, weakest = slot;
        }
        if (unused && total <= MAX_CHECKPOINT_MEMORY)
            return unused;
        if (!weakest || bytes > MAX_CHECKPOINT_MEMORY)
            return NULL;
        checkpoints->losses.of[LIMIT_CHECKPOINTS]++;
        checkpoint_drop(weakest);
    }
}

// What this process alone holds is what it has changed since the last fork. The next checkpoint will come to
// hold about as much.
static uint64_t changed_bytes(void) {
    char text[1024] = "";
    proc_read("/proc/self/smaps_rollup", text, sizeof text);
    const char *line = text_find(text, "Private_Dirty:");
    return line ? proc_first_number(line) << 10 : 0;
}

static bool shares_nothing(void) {
    for (unsigned which = 0; which < TIMER_COUNT; which++)
        if (timer_get(which).first) // The real timers that back it up would not be copied.
            return false;
    return !sched_outside_may_act() && open_files_note(false);
}

static bool is_on_the_empty_tapes_path(void) {
    EACH_THREAD (thread)
        for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
            if (thread->pending[lever])
                return false;
    return !runtime.result->applied_count && !runtime.result->data_used && !runtime.result->script_size &&
           !runtime.shutting_down && !runtime.failing;
}

// New code after a long loop is where the next choices will lie.
static bool has_left_a_routine(void) {
    return !repetition.routine && repetition.last_routine > LONG_ROUTINE;
}

static void describe(struct checkpoint *checkpoint) {
    checkpoint->is_verified = false;
    checkpoint->is_concurrent = scheduler.concurrent;
    checkpoint->is_last_serial = !scheduler.concurrent && scheduler.runnable > 1;
    checkpoint->is_after_routine = has_left_a_routine();
    checkpoint->has_sleepers = scheduler.timed_waits;
    checkpoint->age = checkpoints->age;
    checkpoint->event_count = runtime.result->event_count;
    checkpoint->thread_count = scheduler.created;
    for (uint32_t id = 0; id < scheduler.created && id < MAX_COUNTED_THREADS; id++)
        checkpoint->thread_steps[id] = thread_numbered(id)->steps;
}

static void refuse(enum limit why) {
    checkpoints->losses.of[why]++;
    maker.refused_at = checkpoints->age;
}

static void make(struct thread *self) {
    if (!shares_nothing() || !snapshot_prepare(self)) {
        refuse(LIMIT_UNCOPIED_STATE);
        return;
    }
    int64_t began = real_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t bytes = changed_bytes();
    struct checkpoint *slot = maker.own = make_room(bytes);
    if (!slot) {
        snapshot_release();
        refuse(LIMIT_CHECKPOINT_MEMORY);
        return;
    }
    describe(slot);
    slot->bytes = bytes;
    pid_t pid = snapshot_branch(self, serve);
    if (pid == 0) {
        resume();
        return;
    }
    // The copy must have taken the run's record before the run adds to it.
    for (int naps = 0; pid > 0 && slot->state == CHECKPOINT_FREE && naps < 100; naps++, scheduler.progress++)
        SYS(futex, &slot->state, FUTEX_WAIT, CHECKPOINT_FREE, (&(struct timespec){0, 50 * MILLISECOND}));
    snapshot_release();
    if (pid < 0)
        refuse(LIMIT_CHECKPOINT_MEMORY);
    maker.looked_at = real_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    checkpoints->fork_time = maker.looked_at - began;
}

static bool is_due(bool is_turning_point) {
    int64_t latest = age_of_latest(NEVER), spacing = 2 * checkpoints->fork_time;
    if (!is_turning_point) { // Spacing grows with the run, so a long one makes few more than it keeps.
        latest = maker.refused_at > latest ? maker.refused_at : latest;
        spacing = SPACING_IN_FORKS * checkpoints->fork_time + checkpoints->age / MAX_CHECKPOINTS;
    }
    return checkpoints->age - latest > spacing + LEAST_SAVING;
}

static bool is_time_to_look(void) {
    struct timespec clock;
    REAL(clock_gettime)(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * SECOND + clock.tv_nsec;
    if (now < maker.next_look)
        return false;
    maker.next_look = now + TIME_BETWEEN_LOOKS;
    return true;
}

static void consider(struct thread *self, enum point_kind kind, uintptr_t caller) {
    (void)caller;
    if (!maker.is_making || runtime.result->steps < checkpoints->frontier)
        return;
    bool is_turning_point = (!scheduler.concurrent && scheduler.runnable > 1) || has_left_a_routine();
    // Native work may lie between two locks, so those points all get a look.
    bool may_be_late =
        kind == POINT_GIL_TAKE || kind == POINT_SYNC || runtime.result->steps % POINTS_BETWEEN_LOOKS == 0;
    if (!is_turning_point && maker.looked_at >= 0 && !(may_be_late && is_time_to_look()))
        return;
    if (!(maker.is_making = is_on_the_empty_tapes_path()))
        return;
    int64_t now = real_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    checkpoints->age += maker.looked_at < 0 ? 0 : now - maker.looked_at;
    maker.looked_at = now;
    checkpoints->frontier = runtime.result->steps + 1;
    if (!is_due(is_turning_point) ||
        snapshot_is_hindered()) // A hindrance soon passes, so the next look tries again.
        return;
    static struct checkpoint here;
    describe(&here);
    if ((maker.is_making = checkpoint_suits_tape(&here)))
        make(self);
}
REGISTER(on_point, consider);
