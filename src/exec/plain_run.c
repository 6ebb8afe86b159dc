#include "exec/plain_run.h"

#include "exec/driver.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char plain_run_script[], plain_run_loader[]; // python/boot/plain.py and loading.py

enum { POLL_MICROSECONDS = 2000 };

static void make_command(struct words *command, const struct target *target) {
    if (target->form != FORM_PROGRAM) {
        words_add(command, target->python);
        words_add(command, "-B"); // Stored cases were found with the bytecode files as they are.
    }
    if (target->function) {
        words_add(command, "-c");
        words_add(command, plain_run_script);
        words_add(command, plain_run_loader);
        VEC_PUSH(command, text_format("%d", target->form));
    } else if (target->form == FORM_MODULE) {
        words_add(command, "-m");
    }
    words_add(command, target->path);
    if (target->function)
        words_add(command, target->function);
    words_extend(command, &target->args);
    VEC_PUSH(command, NULL);
}

static void prepare(const void *context) {
    (void)context;
    setpgid(0, 0); // so that the target's signals to its own group miss the keeper
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static enum plain_ending await(const struct target *target, pid_t keeper, double seconds) {
    int status = 0;
    for (double deadline = clock_seconds() + seconds; waitpid(keeper, &status, WNOHANG) == 0;) {
        if (drivers_interrupted || clock_seconds() > deadline) {
            kill(keeper, SIGTERM);
            child_wait(keeper);
            return drivers_interrupted ? PLAIN_UNKNOWN : PLAIN_TIMED_OUT;
        }
        usleep(POLL_MICROSECONDS);
    }
    return status == 0 || status == W_EXITCODE(target->usual.status, 0) ? PLAIN_PASSED : PLAIN_FAILED;
}

// An exception in another thread leaves the exit status at 0.
static enum plain_ending with_output(enum plain_ending ending, int output) {
    char *text = driver_output(&(struct driver){.output = output});
    if (strstr(text, "No module named 'jostle'") || strstr(text, "No module named '_jostle'"))
        ending = PLAIN_UNKNOWN;
    else if (ending == PLAIN_PASSED && strstr(text, "Exception in thread "))
        ending = PLAIN_FAILED;
    free(text);
    return ending;
}

static enum plain_ending run_under_keeper(const struct target *target, const struct launch *launch,
                                          double seconds) {
    struct words command = {0}, settings = {0};
    make_command(&command, target);
    words_extend(&settings, &target->env);
    VEC_PUSH(&settings, text_format("TMPDIR=%s", launch->scratch));
    fflush(NULL);
    pid_t keeper = keeper_fork(target, launch);
    if (keeper == 0)
        child_become(&(struct child){command.items, settings.items, settings.count, target->folder,
                                     .out = launch->output, .err = launch->output, .prepare = prepare});
    words_free(&command);
    words_free(&settings);
    return keeper < 0 ? PLAIN_UNKNOWN : with_output(await(target, keeper, seconds), launch->output);
}

enum plain_ending plain_run(const struct target *target, double seconds) {
    if (target->sanitizer != SANITIZER_NONE || (target->form != FORM_PROGRAM && !target->python))
        return PLAIN_UNKNOWN;
    char *scratch = text_format("%s/jostle-XXXXXX", keeper_temporary_folder());
    struct breach breach = {0}; // Only the keeper's own copy is used: a run that it ends has failed.
    struct launch launch = {.memory = -1,
                            .socket = -1,
                            .output = memfd_create("jostle-output", MFD_CLOEXEC),
                            .scratch = scratch,
                            .breach = &breach};
    enum plain_ending ending = PLAIN_UNKNOWN;
    if (launch.output >= 0 && fcntl(launch.output, F_SETFL, O_APPEND) == 0 && mkdtemp(scratch)) {
        ending = run_under_keeper(target, &launch, seconds);
        path_remove(scratch);
    }
    close(launch.output);
    free(scratch);
    return ending;
}
