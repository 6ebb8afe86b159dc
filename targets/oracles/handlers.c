// A handler for SIGUSR1 that logs.
#include "flawed.h"

#include <signal.h>
#include <unistd.h>

static void log_signal(int number) {
    static const char line[] = "got a signal\n";
    if (!IS_FIXED) {
        fprintf(stderr, "got signal %d\n", number); // NOLINT(bugprone-signal-handler)
        return;
    }
    int saved = errno;
    if (write(STDERR_FILENO, line, sizeof line - 1) < 0)
        errno = saved;
}

FUNCTION(log_signals) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = log_signal, .sa_flags = SA_RESTART}, NULL);
    Py_RETURN_NONE;
}

PyMethodDef handler_functions[] = {NO_ARGUMENT(log_signals), {0}};
