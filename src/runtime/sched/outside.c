#include "runtime/sched/outside.h"

#include "runtime/base/modules.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

extern void __tsan_init(void) __attribute__((weak));

bool sched_has_children(void) {
    siginfo_t info;
    info.si_pid = 0;
    // One that has ended but is not yet reaped may hide others, so it counts too.
    return SYS(waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool outside_had_children(void) {
    struct rusage usage = {0};
    SYS(getrusage, RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt > 0;
}

bool outside_processes_may_act(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.external)
            return true;
    return scheduler.world_is_open || sched_has_children();
}

bool sched_outside_may_act(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY)
            return true;
    return outside_processes_may_act();
}

// /proc may number processes differently from our namespace, so we call ourselves "self".
static long open_proc(pid_t process, const char *rest) {
    char path[96];
    if (process == SYS(getpid))
        text_compose(path, sizeof path, "/proc/self/%s", rest);
    else
        text_compose(path, sizeof path, "/proc/%ld/%s", (long)process, rest);
    return SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

void outside_read_proc(pid_t process, pid_t tid, const char *name, char *text, size_t size) {
    char rest[64];
    text_compose(rest, sizeof rest, "task/%ld/%s", (long)tid, name);
    long fd = open_proc(process, rest), length = SYS(read, fd, text, size - 1);
    SYS(close, fd);
    text[length > 0 ? length : 0] = '\0';
}

char outside_state_of(pid_t process, pid_t tid) {
    char line[96] = "";
    outside_read_proc(process, tid, "stat", line, sizeof line);
    const char *state = NULL;
    for (const char *at = line; *at; at++) // The thread's name may hold brackets too.
        state = *at == ')' ? at : state;
    return state && state[1] ? state[2] : '\0';
}

bool outside_finds_asleep(pid_t process, pid_t tid) {
    return outside_state_of(process, tid) == 'S';
}

// Reads a decimal or 0x number, and the space after it. libc's strtoul() is one that sanitizers intercept.
static uint64_t take_number(const char **text) {
    unsigned base = text_has_prefix(*text, "0x") ? 16 : 10;
    uint64_t number = 0;
    for (*text += base == 16 ? 2 : 0; **text > ' '; ++*text)
        number = number * base + (unsigned)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text == ' ';
    return number;
}

uintptr_t outside_dormant_futex(pid_t process, pid_t tid) {
    char line[160] = "";
    outside_read_proc(process, tid, "syscall", line, sizeof line);
    const char *at = line;
    uint64_t call = take_number(&at), word = take_number(&at), operation = take_number(&at);
    take_number(&at);
    uint64_t timeout = take_number(&at), command = operation & (uint32_t)FUTEX_CMD_MASK;
    bool is_wait = call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
    return is_wait && (operation & FUTEX_PRIVATE_FLAG) && !timeout ? word : 0;
}

// TSan starts a thread of its own after a fork, and one with the first other thread. They nap without libc,
// and wake no one.
static bool is_tsans_own(pid_t process, pid_t tid) {
    char line[192] = "";
    if (!__tsan_init || thread_with_tid(tid))
        return false;
    outside_read_proc(process, tid, "syscall", line, sizeof line);
    const char *at = line;
    uint64_t call = take_number(&at), pc = 0;
    while (*at > ' ')
        pc = take_number(&at);
    return call == SYS_nanosleep && !is_libc_code(pc);
}

static enum activity activity_of(pid_t process, pid_t tid) {
    if (outside_dormant_futex(process, tid) || is_tsans_own(process, tid))
        return ACTIVITY_DORMANT;
    return outside_finds_asleep(process, tid) ? ACTIVITY_ASLEEP : ACTIVITY_AWAKE;
}

// Counts the process's threads by their activity, but for those that `is_known` says are accounted for.
static void take_census(pid_t process, bool (*is_known)(pid_t), long counts[ACTIVITY_AWAKE + 1]) {
    _Alignas(struct dirent64) char entries[1024] = "";
    long fd = open_proc(process, "task"), size;
    counts[ACTIVITY_AWAKE] += fd < 0;
    while ((size = SYS(getdents64, fd, entries, sizeof entries)) > 0)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            pid_t tid = *name == '.' ? 0 : (pid_t)take_number(&name);
            if (tid && !(is_known && is_known(tid)))
                counts[activity_of(process, tid)]++;
        }
    SYS(close, fd);
}

// One thread may wake another that we have just looked at, and fall asleep. A second look catches that.
static enum activity most_active(pid_t process, bool (*is_known)(pid_t), long harmless_sleepers) {
    for (int look = 0; look < 2; look++) {
        long counts[ACTIVITY_AWAKE + 1] = {0};
        take_census(process, is_known, counts);
        if (counts[ACTIVITY_AWAKE] || counts[ACTIVITY_ASLEEP] > harmless_sleepers)
            return counts[ACTIVITY_AWAKE] ? ACTIVITY_AWAKE : ACTIVITY_ASLEEP;
    }
    return ACTIVITY_DORMANT;
}

enum activity outside_process_activity(pid_t process) {
    return most_active(process, NULL, 0);
}

static bool is_under_control(pid_t tid) {
    const struct thread *thread = thread_with_tid(tid);
    // The caller may be on its way out, and the main thread stays as a zombie.
    return thread ? thread->state != THREAD_AWAY : tid == this_thread->tid || tid == thread_numbered(0)->tid;
}

enum activity outside_thread_activity(void) {
    bool has_libfuzzer = IS_HOSTED && runtime.channel->settings.form != FORM_HARNESS;
    long known = (__tsan_init != NULL) + has_libfuzzer; // Each keeps at least one thread.
    EACH_THREAD (thread)
        known += !thread->frozen && thread->state != THREAD_AWAY;
    known += this_thread->id && this_thread->state == THREAD_FINISHED;
    known += thread_numbered(0)->state == THREAD_FINISHED;
    bool some_are_away = false;
    EACH_THREAD (thread)
        some_are_away |= thread->state == THREAD_AWAY;
    struct stat tasks = {0};
    SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0);
    if (!some_are_away && (long)tasks.st_nlink - 2 <= known)
        return ACTIVITY_DORMANT;
    return most_active((pid_t)SYS(getpid), is_under_control, !some_are_away && has_libfuzzer);
}
