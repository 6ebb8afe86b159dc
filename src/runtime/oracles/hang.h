// What the oracles for hangs share. All need the scheduler's lock.
#pragma once

#include "runtime/record/failure.h"

// Ends the run. The threads marked `is_stuck` are those that the finding is about.
_Noreturn void hang_report(enum kind kind, const char *message);
// Reports the cycle that wait_graph_find_cycle() found.
_Noreturn void hang_report_cycle(struct thread *member);
// Whether the judge would make a note of such a hang, so that proving it is a waste of time.
bool hang_would_be_excused(enum kind kind);
// How long a run waits in real time for an outside world that is silent.
int64_t hang_patience(void);

// A thread that has waited for the GIL since its holder, who waits for something in this process, took it.
struct thread *hang_starved_of_gil(void);
// Python's own threads wait for the GIL during any long call that keeps it, so their waiting proves nothing.
// A library's thread that wants it is most likely doing what the holder waits for.
bool hang_is_bystander(const struct thread *waiter);
_Noreturn void hang_report_gil(void);

// A forked child that only a thread of its own could wake, and that has none left to do so. 0 if none.
pid_t forked_child_stranded(void);
// Whether nothing but that child could end the main thread's wait.
bool forked_child_is_sole_hope(void);
_Noreturn void forked_child_report(void);
