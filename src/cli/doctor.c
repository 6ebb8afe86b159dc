#include "cli/clang.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "exec/launch.h"
#include "finding/runner.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

static void print_check(bool is_ok, const char *what, const char *detail) {
    printf("%-8s %-28s ", is_ok ? "ok" : "missing", what);
    text_print_inert(stdout, detail);
    putchar('\n');
}

// Every check is a real run of a module that does nothing much.
static bool try_run(const char *python, enum sanitizer sanitizer, struct target *target,
                    struct abilities *abilities, struct error *error) {
    struct driver driver = {0};
    struct outcome outcome = {0};
    *target = (struct target){.form = FORM_MODULE,
                              .label = xstrdup("a trial run"),
                              .path = xstrdup("colorsys"),
                              .python = xstrdup(python),
                              .sanitizer = sanitizer,
                              .levers = ALL_LEVERS,
                              .run_timeout = 60};
    struct runner runner = {target, &driver, symbols_create(), 1, MODE_PLAIN};
    bool works = target_check(target, error) &&
                 runner_run(&runner, &(struct plan){0}, (struct request){.mode = MODE_TRACE_INSTRUCTIONS},
                            &outcome, error);
    if (works && outcome.verdict != VERDICT_PASSED)
        works = fail(error, "a trial run failed: %s", outcome.report.message);
    if (works) {
        *abilities = driver.channel->abilities;
        abilities->can_preempt &= driver.channel->result.instruction_count > 0;
    }
    outcome_free(&outcome);
    driver_stop(&driver);
    symbols_free(runner.symbols);
    return works;
}

static void check_sanitizer(const char *python, enum sanitizer sanitizer) {
    struct target target = {0};
    struct abilities abilities;
    struct error error;
    char *what = text_format("--sanitizer %s", sanitizer_name(sanitizer)),
         *name = text_format("lib/jostle/jostle-driver-%s", sanitizer_name(sanitizer)),
         *driver = path_installed(name);
    bool works =
        access(driver, X_OK) == 0
            ? try_run(python, sanitizer, &target, &abilities, &error)
            : fail(&error, "Jostle was built without clang. Install clang 15 or later with compiler-rt "
                           "(Debian: clang-19 libclang-rt-19-dev), then install Jostle again");
    print_check(works, what, works ? target.libpython : error.text);
    target_free(&target);
    free(what);
    free(name);
    free(driver);
}

static void check_program(const char *what, const char *name, const char *advice) {
    char *path = name ? path_of_program(name) : NULL;
    print_check(path, what, path ? path : advice);
    free(path);
}

static void print_abilities(const struct target *target, const struct abilities *abilities) {
    char *about = text_format("%s: CPython %.31s%s", target->python, abilities->version,
                              abilities->free_threaded ? ", free-threaded" : "");
    print_check(true, "interpreter", about);
    free(about);
    print_check(
        abilities->python_stacks, "Python stacks",
        abilities->python_stacks ? "" : "this interpreter's frames have a layout that Jostle cannot follow");
    if (!abilities->free_threaded)
        print_check(abilities->gil_checks, "GIL hand-over at every check",
                    abilities->gil_checks
                        ? ""
                        : "the GIL was not found, so it changes hands only near allocations and locks");
    print_check(abilities->can_preempt, "stops between instructions",
                abilities->can_preempt
                    ? ""
                    : "they need writable code, and on x86-64 Zydis at build time (Debian: libzydis-dev)");
    print_check(abilities->can_hold_stores, "store buffers",
                abilities->can_hold_stores ? "" : "they are modelled only on x86-64, with Zydis");
    print_check(abilities->own_heap, "checking heap",
                abilities->own_heap ? "" : "another malloc is preloaded, and is left in charge");
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++) {
        const char *obstacle = lever_obstacle(lever, target, abilities);
        char *what = text_format("--faults %s", lever_name(lever));
        print_check(!obstacle, what, obstacle ? obstacle : "");
        free(what);
    }
}

int command_doctor(int argc, char **argv) {
    const char *python = NULL;
    const struct option table[] = {
        {"--python", "PATH", "the interpreter to check (default: as for jostle run)", .text = &python}, {0}};
    const struct usage usage = {
        "doctor [OPTIONS]",
        "Tries each part of Jostle with this machine and interpreter. Exits 2 if not even a plain run works.",
        table};
    struct operands operands;
    struct target target;
    struct abilities abilities;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (operands.count || operands.rest_count)
        return usage_error("doctor takes no operand; name an interpreter with --python");
    drivers_catch_signals();
    bool works = try_run(python, SANITIZER_NONE, &target, &abilities, &error);
    if (works) {
        print_abilities(&target, &abilities);
        for (enum sanitizer sanitizer = SANITIZER_NONE + 1; sanitizer < SANITIZER_COUNT; sanitizer++)
            check_sanitizer(target.python, sanitizer);
        print_check(launch_can_fix_addresses(), "fixed addresses",
                    launch_can_fix_addresses()
                        ? ""
                        : "personality() is refused, as Docker's default does; replays may be less reliable");
        char *suffix = clang_find_suffix(), *clang = suffix ? text_format("clang%s", suffix) : NULL;
        check_program("instrumented builds", clang,
                      "`jostle flags` needs clang 15 or later (Debian: clang-19 libclang-rt-19-dev)");
        free(clang);
        free(suffix);
        check_program("replay --gdb", "gdb", "install gdb");
    }
    target_free(&target);
    return works ? EXIT_CLEAN : usage_error("%s", error.text);
}
