// What the scheduler does not control, yet may end a wait: other processes, the kernel, threads that sleep in
// calls that are not modelled, and strays, which libc or the target started without pthread_create.
#pragma once

#include "runtime/sched/sched.h"

// What the kernel says of a thread, from the least active to the most.
enum activity {
    ACTIVITY_DORMANT, // on a private futex with no timeout, so only a thread of its process can wake it
    ACTIVITY_ASLEEP,
    ACTIVITY_AWAKE,
};

// The kernel's letter for it, as `ps` shows, or 0 if it is gone.
char outside_state_of(pid_t process, pid_t tid);
bool outside_finds_asleep(pid_t process, pid_t tid);
// The futex that the thread is dormant on, or 0.
uintptr_t outside_dormant_futex(pid_t process, pid_t tid);
// Of the most active thread of another process.
enum activity outside_process_activity(pid_t process);
// Of the most active thread that is away or a stray. Needs the scheduler's lock.
enum activity outside_thread_activity(void);
// Whether a child process or the kernel may end some wait. Needs the scheduler's lock.
bool outside_processes_may_act(void);
// A child that has ended may have left its descriptors to a child of its own.
bool outside_had_children(void);
// Reads the start of /proc/PROCESS/task/TID/NAME, as a text that is empty on failure.
void outside_read_proc(pid_t process, pid_t tid, const char *name, char *text, size_t size);
