// Runs an exported script as its reader would, with nothing of Jostle's in the process.
#include "export/export.h"
#include "util/child.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { SCRIPT_PASSED, SCRIPT_FAILED, SHOWN_OUTPUT = 1500 };

static void join_error_to_output(const void *unused) {
    (void)unused;
    dup2(STDOUT_FILENO, STDERR_FILENO);
}

// Returns the status, and all that was printed.
static int run(const struct target *target, char **argv, char **output) {
    struct error error;
    // A script that is asked to end takes its own children with it.
    const struct child child = {argv,           target->env.items,        target->env.count,
                                target->folder, .orphan_signal = SIGTERM, .prepare = join_error_to_output};
    size_t size;
    char *bytes;
    int status = child_capture(&child, &bytes, &size, &error);
    *output = status < 0 ? xstrdup(error.text) : text_valid_utf8(bytes, size);
    free(bytes);
    return status;
}

static char *python_of(const struct target *target) {
    return target->python ? target->python : "python3";
}

static int by_number(const void *first, const void *second) {
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

// Reads the script's last line: "FAILED: crashed with SIGSEGV after 0.4 s".
static bool read_failure(const char *output, struct measurement *measured, double *seconds) {
    const char *failure = NULL;
    for (const char *at = output; (at = text_after(at, "\nFAILED: "));)
        failure = at;
    const char *time = failure ? strstr(failure, " after ") : NULL;
    if (!time)
        return false;
    if (!measured->failure)
        measured->failure = text_between(failure, time);
    *seconds = strtod(time + strlen(" after "), NULL);
    return true;
}

void export_measure(const struct target *target, const char *script, long tries, double seconds,
                    struct measurement *measured) {
    *measured = (struct measurement){.seconds_allowed = seconds};
    char *limit = text_format("%g", seconds),
         *argv[] = {python_of(target), (char *)script, "--seconds", limit, NULL};
    VEC(double) times = {0};
    for (double spent = 0; measured->tried < tries && spent < seconds && !measured->problem;) {
        char *output;
        int status = run(target, argv, &output);
        double took = seconds;
        const char *versions = strstr(output, "Python ");
        if (!measured->versions && versions && (versions == output || versions[-1] == '\n'))
            measured->versions = text_between(versions, strchrnul(versions, '\n'));
        if (status == SCRIPT_FAILED && read_failure(output, measured, &took))
            VEC_PUSH(&times, took);
        else if (status != SCRIPT_PASSED)
            measured->problem =
                xstrdup(output + (strlen(output) > SHOWN_OUTPUT ? strlen(output) - SHOWN_OUTPUT : 0));
        measured->tried += !measured->problem;
        spent += took;
        free(output);
    }
    measured->failed = (long)times.count;
    if (times.count) {
        qsort(times.items, times.count, sizeof *times.items, by_number);
        measured->median_seconds = times.items[times.count / 2];
    }
    VEC_FREE(&times);
    free(limit);
}

void export_measure_gdb(const struct target *target, const char *script, const char *commands,
                        struct measurement *measured) {
    char *gdb = path_of_program("gdb"), *limit = text_format("%g", measured->seconds_allowed), *output = NULL;
    // A hang would keep gdb waiting for ever.
    char *deadline = text_format("%g", measured->seconds_allowed + 15);
    const char *opening[] = {"timeout", "-k",     "5",      deadline, gdb,
                             "-nx",     "-q",     "-batch", "-iex",   "set debuginfod enabled off",
                             "-x",      commands, "--args"};
    const char *python[] = {python_of(target), script, "--under-gdb", "--seconds", limit};
    struct words command = {0};
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        words_add(&command, opening[i]);
    if (target->form == FORM_PROGRAM) {
        words_add(&command, target->path);
        words_extend(&command, &target->args);
    }
    for (size_t i = 0; target->form != FORM_PROGRAM && i < COUNT_OF(python); i++)
        words_add(&command, python[i]);
    VEC_PUSH(&command, NULL);
    if (gdb) {
        run(target, command.items, &output);
        bool crashed = false;
        for (const char *at = output; (at = text_after(at, "received signal "));)
            crashed |= !text_starts_with(at, "SIGTRAP") && !text_starts_with(at, "SIGTERM");
        measured->under_gdb = crashed ? GDB_FAILED : GDB_PASSED;
    }
    words_free(&command);
    free(output);
    free(deadline);
    free(limit);
    free(gdb);
}

char *measurement_text(const struct measurement *measured) {
    const char *tries = measured->tried == 1 ? "try" : "tries";
    char *text;
    if (measured->failed)
        text = text_format("Measured: %s in %ld of %ld %s, after %.1f s (median).", measured->failure,
                           measured->failed, measured->tried, tries, measured->median_seconds);
    else if (measured->problem)
        text = xstrdup("Measured: it could NOT run where it was written.");
    else
        text = text_format("Measured: it did NOT fail in %ld %s of %g s, so a pass proves nothing.",
                           measured->tried, tries, measured->seconds_allowed);
    if (measured->under_gdb)
        text_append(&text, " With the gdb script beside it, it %s.",
                    measured->under_gdb == GDB_FAILED ? "crashed" : "did not crash either");
    return text;
}

void measurement_free(struct measurement *measured) {
    free(measured->versions);
    free(measured->failure);
    free(measured->problem);
}
