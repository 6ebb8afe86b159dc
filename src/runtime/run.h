// The life of a driver and of its runs.
#pragma once

#include "runtime/base.h"

// Attaches to the supervisor's channel, if the environment names one, and makes the caller thread 0.
// Later calls do nothing.
void runtime_start(void);
// The same for a host that makes its own channel and runs in its own process.
void runtime_start_with(struct channel *channel);
// Reports a set-up problem, which is never a finding, and exits.
_Noreturn void runtime_give_up(const char *problem);
// In a child of the target: leaves the scheduler and the channel.
void runtime_detach_child(void);

// Forks a run for each request, and returns only in a run.
void runtime_serve(void);
// From here the tape applies and steps count.
void run_begin(void);
// The target is done: applies the checks that wait for the end.
void run_end(void);
// Has a child of the target detach before any fork handler that is registered later runs in it.
void runtime_watch_forks(void);
