// A forked child has only the thread that forked, but every lock as it was. One that waits for a lock whose
// holder did not survive waits for ever.
//
// Children are not scheduled. Each signs a page that it shares with the run. When the run is idle it asks the
// kernel whether one is dormant, and then signals that child, which answers with its stack and, from its copy
// of our tables, with the holder of what it waits for.
#include "runtime/oracles/hang.h"
#include "runtime/sched/outside.h"
#include "runtime/sched/signals.h"
#include "runtime/sched/wait_graph.h"

#include <sys/mman.h>
#include <time.h>

#define TIME_BETWEEN_LOOKS (5 * MILLISECOND)

struct answer {
    _Atomic pid_t child; // written last
    bool is_certain, lost_threads;
    uint32_t forker, count;
    struct raw_stack own, at_fork[MAX_FORK_STACKS];
};

struct shared {
    _Atomic pid_t children[MAX_FOLLOWED_CHILDREN];
    atomic_uint unfollowed;
    uintptr_t futex; // the one that a child is being asked about
    struct answer answer;
};

static struct {
    pid_t run; // that mapped `shared`
    struct shared *shared;
    uintptr_t asked_about[MAX_FOLLOWED_CHILDREN];
    int64_t looked_at;
    pid_t stranded;

    // As they were at the latest fork. A child keeps its copy.
    const struct thread *forker;
    bool had_other_threads;
    struct raw_stack *stacks; // by thread number, with the role STACK_AT_FORK once taken
} family;

static void capture_own_stack(struct thread *self) {
    failure_capture(&family.stacks[self->id], NULL);
    family.stacks[self->id].role = STACK_AT_FORK;
}
REGISTER(on_visit, capture_own_stack);

// Unwinding is slow, so only the run that explains a finding does it.
static void capture_other_stacks(struct thread *self) {
    if (!family.stacks && !(family.stacks = reserve_pages(MAX_COUNTED_THREADS * sizeof *family.stacks)))
        return;
    for (uint32_t id = 0; id < scheduler.created && id < MAX_COUNTED_THREADS; id++) {
        struct thread *thread = thread_numbered(id);
        family.stacks[id].role = STACK_THREAD;
        if (thread != self && thread->steps && thread->state != THREAD_FINISHED &&
            thread->state != THREAD_AWAY)
            sched_visit(thread);
    }
}

static void prepare_for_fork(struct thread *self) {
    if (family.run != SYS(getpid)) {
        long mapped =
            SYS(mmap, 0, sizeof *family.shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        family.shared = mapped < 0 ? NULL : (struct shared *)mapped;
        family.run = (pid_t)SYS(getpid);
    }
    family.forker = self;
    family.had_other_threads = scheduler.live->next;
    if (runtime.channel->request.explain)
        capture_other_stacks(self);
}
REGISTER(on_fork, prepare_for_fork);

// glibc's futex word starts a mutex and a semaphore, and lies further into a read-write lock.
static struct thread *holder_of_futex(uintptr_t futex, uint8_t *kind) {
    enum { LOCKED_WITH_WAITERS = 2, READERS_FUTEX = 8, WRITERS_FUTEX = 12 };
    pthread_mutex_t mutex = {0};
    struct thread *holder = NULL;
    if ((holder = lock_holder(lock_being_taken ? lock_being_taken : (void *)futex)))
        *kind = WAIT_SEMAPHORE;
    else if ((holder = lock_holder((void *)(futex - READERS_FUTEX))) ||
             (holder = lock_holder((void *)(futex - WRITERS_FUTEX))))
        *kind = WAIT_RWLOCK;
    else if (read_safely(&mutex, futex, sizeof mutex) && mutex.__data.__lock == LOCKED_WITH_WAITERS &&
             mutex.__data.__owner && (holder = thread_with_tid(mutex.__data.__owner)))
        *kind = WAIT_MUTEX;
    return holder;
}

// Without a holder to name, any of the lost threads may be the one.
static void add_stacks_at_fork(struct answer *answer, const struct thread *holder) {
    answer->count = 0;
    for (uint32_t id = 0; family.stacks && id < scheduler.created && id < MAX_COUNTED_THREADS; id++)
        if (family.stacks[id].role == STACK_AT_FORK && (!holder || holder->id == id) &&
            answer->count++ < MAX_FORK_STACKS)
            copy_bytes(&answer->at_fork[answer->count - 1], &family.stacks[id], sizeof *family.stacks);
}

// In the child.
static void give_answer(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    struct answer *answer = &family.shared->answer;
    answer->forker = family.forker->id;
    answer->own.wait = WAIT_FUTEX;
    const struct thread *holder = holder_of_futex(family.shared->futex, &answer->own.wait);
    if (holder == family.forker || (holder && holder->state == THREAD_FINISHED))
        holder = NULL;
    answer->own.holder = holder ? (int32_t)holder->id : -1;
    answer->is_certain = holder;
    answer->lost_threads = family.had_other_threads;
    failure_capture(&answer->own, context);
    add_stacks_at_fork(answer, holder);
    answer->child = (pid_t)SYS(getpid);
}

static void sign_in(void) {
    if (!family.shared || !family.forker)
        return;
    signals_install_own(CHANNEL_TICK_SIGNAL, give_answer, 0);
    for (size_t i = 0; i < MAX_FOLLOWED_CHILDREN; i++) {
        pid_t former = family.shared->children[i];
        if ((!former || SYS(kill, former, 0) == -ESRCH) &&
            atomic_compare_exchange_strong(&family.shared->children[i], &former, (pid_t)SYS(getpid)))
            return;
    }
    family.shared->unfollowed++;
}
REGISTER(on_child, sign_in);

// After an exec, the signal would kill the child.
static bool can_answer(pid_t child) {
    char status[4096] = "";
    outside_read_proc(child, child, "status", status, sizeof status);
    const char *mask = text_find(status, "SigCgt:\t");
    _Static_assert(CHANNEL_TICK_SIGNAL == 61, "it is the lowest bit of the first hexadecimal digit");
    return mask && text_find("13579bdf", (char[]){mask[sizeof "SigCgt:\t" - 1], '\0'});
}

static bool ask(pid_t child, uintptr_t futex) {
    struct shared *shared = family.shared;
    shared->answer.child = 0;
    shared->futex = futex;
    if (!can_answer(child) || SYS(tgkill, child, child, CHANNEL_TICK_SIGNAL) != 0)
        return false;
    for (int naps = 0; shared->answer.child != child && naps < 10000 && SYS(kill, child, 0) == 0; naps++) {
        scheduler.progress++;
        real_nap(100 * MICROSECOND);
    }
    return shared->answer.child == child;
}

static void examine(size_t slot) {
    pid_t child = family.shared->children[slot];
    uintptr_t futex = child ? outside_dormant_futex(child, child) : 0;
    if (!futex)
        return;
    bool is_alone = outside_process_activity(child) == ACTIVITY_DORMANT;
    uintptr_t question = futex + is_alone + ((uintptr_t)child << 48);
    if (family.asked_about[slot] != question && ask(child, futex)) {
        const struct answer *answer = &family.shared->answer;
        // Another thread of the child may release a lock that serves as a signal.
        if (answer->is_certain && (is_alone || answer->own.wait != WAIT_SEMAPHORE))
            forked_child_report();
    }
    family.asked_about[slot] = question;
    if (is_alone && (!family.stranded || child < family.stranded))
        family.stranded = child;
}

static void look_at_children(enum idleness idleness) {
    if (idleness != IDLE_ON_OUTSIDE || !family.shared || !runtime.running)
        return;
    int64_t now = real_nanoseconds(CLOCK_MONOTONIC);
    if (now - family.looked_at < TIME_BETWEEN_LOOKS)
        return;
    family.looked_at = now;
    family.stranded = 0;
    count_loss(LIMIT_FOLLOWED_CHILDREN, atomic_exchange(&family.shared->unfollowed, 0));
    for (size_t slot = 0; slot < MAX_FOLLOWED_CHILDREN; slot++)
        examine(slot);
}
REGISTER(on_idle, look_at_children);

// A child may also have been parked on purpose, while another does the work.
pid_t forked_child_stranded(void) {
    const struct thread *main = thread_numbered(0);
    if (!family.stranded || main->state != THREAD_BLOCKED || main->wait.deadline != NEVER)
        return 0;
    if (main->wait.kind == WAIT_CHILD && main->wait.object)
        return (pid_t)(uintptr_t)main->wait.object == family.stranded ? family.stranded : 0;
    for (size_t slot = 0; slot < MAX_FOLLOWED_CHILDREN; slot++) {
        pid_t child = family.shared->children[slot];
        if (child && SYS(kill, child, 0) == 0 && outside_process_activity(child) == ACTIVITY_AWAKE)
            return 0;
    }
    return family.stranded;
}

bool forked_child_is_sole_hope(void) {
    const struct wait *wait = &thread_numbered(0)->wait;
    return wait->kind == WAIT_CHILD && wait->object;
}

static void add_stack(const struct raw_stack *stack) {
    copy_bytes(failure_new_stack(stack->role), stack, sizeof *stack);
}

void forked_child_report(void) {
    struct answer *answer = &family.shared->answer;
    bool has_answered = answer->child && answer->is_certain;
    if (!has_answered && !ask(family.stranded, outside_dormant_futex(family.stranded, family.stranded)))
        hang_report(KIND_DEADLOCK, "a forked child waits for ever");
    // The child counts as one more thread.
    runtime.result->thread_count = scheduler.created + 1;
    answer->own.thread = (uint16_t)scheduler.created;
    answer->own.index = (uint16_t)answer->forker;
    answer->own.role = STACK_THREAD;
    answer->own.failed = answer->own.is_in_child = true;
    add_stack(&answer->own);
    count_loss(LIMIT_FORK_STACKS, answer->count > MAX_FORK_STACKS ? answer->count - MAX_FORK_STACKS : 0);
    for (uint32_t i = 0; i < answer->count && i < MAX_FORK_STACKS; i++)
        add_stack(&answer->at_fork[i]);
    hang_report(KIND_DEADLOCK,
                answer->is_certain ? "a forked child waits for a lock whose holder did not survive the fork"
                : answer->lost_threads
                    ? "a forked child waits for ever: its parent's other threads did not survive the fork"
                    : "a forked child waits for ever");
}
