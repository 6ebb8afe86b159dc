// One driver process, as the supervisor sees it: it starts the target once, then forks a run on each request.
#pragma once

#include "exec/keeper.h"
#include "exec/plan.h"

#include <signal.h>

enum driver_state { DRIVER_STOPPED, DRIVER_STARTING, DRIVER_IDLE, DRIVER_RUNNING };

// All zeros is a stopped driver.
struct driver {
    enum driver_state state;
    struct target *target; // borrowed; the driver may move its fork point
    const char *selection; // borrowed: the test that runs call, if the target has loaded many; or NULL
    struct channel *channel;
    enum run_ending ending; // of the latest run
    double began, seconds;  // of the latest run

    pid_t pid; // the keeper's, or gdb's
    struct breach *breach;
    int socket, output;
    uint64_t watch;
    char *scratch;
    struct words kept; // what the imports put in the scratch folder
};

// Set by Ctrl-C and SIGTERM once drivers_catch_signals() has been called. Every wait then ends early.
extern volatile sig_atomic_t drivers_interrupted;
void drivers_catch_signals(void);

extern const char driver_gcc_advice[];

// `watch`: see struct settings.
bool driver_start(struct driver *driver, struct target *target, uint64_t watch, struct error *error);
bool driver_await_ready(struct driver *driver, struct error *error);
// Ends the driver and all that it started.
void driver_stop(struct driver *driver);

void driver_begin_run(struct driver *driver, const struct plan *plan, struct request request);
// Waits for a run of any of them to end, or a driver to get ready, for at most `seconds`. NULL if none did.
// Afterwards the driver is idle, stopped if it died, or still starting for driver_await_ready() to finish.
struct driver *drivers_wait(struct driver *drivers, size_t count, double seconds);
// Takes back drivers that a campaign has borrowed. Those that it started again have its target loaded and no
// selection, so they are stopped.
void drivers_take_back(struct driver *drivers, size_t count, struct target *target);
// The start and end of what the latest run printed. The caller frees it.
char *driver_output(const struct driver *driver);

// Runs the tape once under gdb, on the user's terminal. Afterwards the channel holds the result.
bool driver_debug(struct driver *driver, struct target *target, const struct plan *plan, struct error *error);
