// The life of a driver and of its runs.
#pragma once

#include "runtime/base/base.h"

// Attaches to the supervisor's channel, if the environment names one, and makes the caller thread 0.
// Later calls do nothing.
void runtime_start(void);
// The same for a host that makes its own channel and runs in its own process.
void runtime_start_with(struct channel *channel);
// As python_prepare(), for a driver.
void runtime_prepare_python(void *library);
// In a child of the target: leaves the scheduler and the channel.
void runtime_detach_child(void);

// Forks a run for each request, and returns only in a run.
void runtime_serve(void);
// From here the tape applies and steps count.
void run_begin(void);
// The target is done: applies the checks that wait for the end.
void run_end(void);
// Whether the caller is a run that a driver forked, and not the driver or a child of the target.
bool runtime_is_forked_run(void);
// Between two runs in one process.
void run_forget(void);
// Has a child of the target detach before any fork handler that is registered later runs in it.
void runtime_watch_forks(void);
